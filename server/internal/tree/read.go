package tree

import (
	"cmp"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
)

// MaxMultiReadBytes bounds the reply to a multiRead, which can name one large
// node many thousands of times. Past it the whole request gets ErrBadArguments.
const MaxMultiReadBytes = 16 << 20

// AppendReadReply answers a request for whose op IsRead holds. It appends the
// whole reply frame to b, and returns the code that the frame carries.
func (t *Tree) AppendReadReply(b []byte, c *Caller, req *wire.Request) ([]byte, wire.Code) {
	start := len(b)
	b, code := t.appendRead(wire.AppendReplyHeader(wire.BeginFrame(b), req.Xid, t.zxid, wire.OK), c, req)
	if code != wire.OK {
		return wire.AppendReplyFrame(b[:start], req.Xid, t.zxid, code, nil), code
	}
	return wire.EndFrame(b, start), code
}

// appendRead appends the body of a reply. If it fails, what it appended is void.
func (t *Tree) appendRead(b []byte, c *Caller, req *wire.Request) ([]byte, wire.Code) {
	perm := wire.PermRead
	switch req.Op {
	case wire.OpMultiRead:
		return t.appendMultiRead(b, c, req.Ops)
	case wire.OpGetEphemerals:
		return wire.AppendStrings(b, t.ephemeralPaths(c.Session, req.Path)), wire.OK
	case wire.OpGetACL:
		perm |= wire.PermAdmin
	case wire.OpExists:
		if strings.Contains(req.Path, "\x00") {
			return b, wire.ErrBadArguments
		}
	}
	r, code := t.access(c, cmp.Or(req.Path, "/"), perm)
	if code != wire.OK {
		return b, code
	}
	n := t.nodes.at(r)
	switch req.Op {
	case wire.OpExists:
	case wire.OpGetData:
		b = n.appendData(b)
	case wire.OpGetACL:
		b = n.acl.appendFor(b, c)
	case wire.OpGetChildren2:
		b = t.appendChildren(b, n)
	case wire.OpGetChildren:
		return t.appendChildren(b, n), wire.OK
	case wire.OpGetAllChildrenNumber:
		return wire.AppendInt32(b, n.descendants), wire.OK
	default:
		return b, wire.ErrUnimplemented
	}
	return wire.AppendStat(b, n.stat()), wire.OK
}

func (t *Tree) appendChildren(b []byte, n *node) []byte {
	b = wire.AppendInt32(b, n.children)
	nameStart := len(strings.TrimSuffix(n.path(), "/")) + 1
	r := n.firstChild
	for range n.children {
		child := t.nodes.at(r)
		b, r = wire.AppendString(b, child.path()[nameStart:]), child.next
	}
	return b
}

func (t *Tree) appendMultiRead(b []byte, c *Caller, ops []wire.Request) ([]byte, wire.Code) {
	start := len(b)
	for i := range ops {
		entry := len(b)
		var code wire.Code
		if b, code = t.appendRead(wire.AppendMultiEntry(b, ops[i].Op), c, &ops[i]); code != wire.OK {
			b = wire.AppendMultiError(b[:entry], code)
		}
		if len(b)-start > MaxMultiReadBytes {
			return b, wire.ErrBadArguments
		}
	}
	return wire.AppendMultiEnd(b), wire.OK
}

// ephemeralPaths returns, sorted, the session's ephemerals whose path starts with prefix.
func (t *Tree) ephemeralPaths(session int64, prefix string) []string {
	l := t.live[session]
	if l == nil {
		return nil
	}
	if trimmed := strings.TrimSpace(prefix); trimmed == "" || trimmed == "/" {
		prefix = ""
	}
	var paths []string
	for r := range l.ephemerals {
		if path := t.nodes.at(r).path(); strings.HasPrefix(path, prefix) {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}

// Stat returns the Stat of the node at path, whatever its ACL.
func (t *Tree) Stat(path string) (wire.Stat, bool) {
	if r := t.find(cmp.Or(path, "/")); r != 0 {
		return t.nodes.at(r).stat(), true
	}
	return wire.Stat{}, false
}
