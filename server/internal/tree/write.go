package tree

import (
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
)

// write applies one op and appends its reply. An op that fails has changed
// nothing. The order of each op's checks is ZooKeeper's, since the first to
// fail decides the code.
func (t *Tree) write(c *Caller, req *wire.Request, czxid int64) wire.Code {
	switch {
	case req.Op.IsCreate():
		return t.create(c, req)
	case req.Op == wire.OpDelete:
		return t.delete(c, req, czxid)
	case wire.ValidatePath(req.Path) != nil:
		return wire.ErrBadArguments
	case req.Op == wire.OpSetACL:
		return t.setACL(c, req, czxid)
	case req.Op == wire.OpSetData:
		return t.setData(c, req, czxid)
	}
	_, code := t.target(c, req, wire.PermRead, czxid) // a check
	return code
}

// access finds the node at path, on which c must have one of the permissions in perm.
func (t *Tree) access(c *Caller, path string, perm wire.Perm) (ref, wire.Code) {
	r := t.find(path)
	if r == 0 {
		return 0, wire.ErrNoNode
	}
	if !t.nodes.at(r).acl.Allows(c, perm) {
		return 0, wire.ErrNoAuth
	}
	return r, wire.OK
}

// accessParent is access for the node above path.
func (t *Tree) accessParent(c *Caller, path string, perm wire.Perm) (ref, wire.Code) {
	parent, _ := wire.SplitPath(path)
	return t.access(c, parent, perm)
}

// hasParentPart is all that is asked of a path before its parent is looked up.
func hasParentPart(path string) bool {
	return strings.Contains(path, "/") && !strings.Contains(path, "\x00")
}

// target is access for the node of req, which must also be as req expects.
func (t *Tree) target(c *Caller, req *wire.Request, perm wire.Perm, czxid int64) (ref, wire.Code) {
	r, code := t.access(c, req.Path, perm)
	if code == wire.OK && !t.nodes.at(r).matches(req, czxid) {
		return 0, wire.ErrBadVersion
	}
	return r, code
}

// matches reports whether z has the czxid and the version that are expected of it.
func (z *znode) matches(req *wire.Request, czxid int64) bool {
	version := z.version
	if req.Op == wire.OpSetACL {
		version = z.aversion
	}
	return (req.Version == wire.AnyVersion || req.Version == version) && (czxid == AnyCzxid || czxid == z.czxid)
}

// nextVersion wraps around, and skips the one value that no request could expect.
func nextVersion(v int32) int32 {
	if v+1 == wire.AnyVersion {
		return 0
	}
	return v + 1
}

// lifetime returns the kind and bound of the node that req asks for.
func lifetime(c *Caller, req *wire.Request) (kind, int64, wire.Code) {
	switch mode := req.Mode; {
	case mode < wire.ModePersistent || mode > wire.ModeTTLSequential:
		return 0, 0, wire.ErrBadArguments
	case mode.IsTTL() && !c.TTL:
		return 0, 0, wire.ErrUnimplemented
	case mode.IsTTL() || req.Op == wire.OpCreateTTL:
		if !mode.IsTTL() || req.TTL < 1 || req.TTL > wire.MaxTTL {
			return 0, 0, wire.ErrBadArguments
		}
		return timed, req.TTL, wire.OK
	case req.Op == wire.OpCreateContainer:
		return container, 0, wire.OK
	case mode.IsEphemeral():
		if c.Session == 0 {
			return 0, 0, wire.ErrBadArguments
		}
		return ephemeral, c.Session, wire.OK
	}
	return persistent, 0, wire.OK
}

func (t *Tree) create(c *Caller, req *wire.Request) wire.Code {
	kind, bound, code := lifetime(c, req)
	if code != wire.OK {
		return code
	}
	if !hasParentPart(req.Path) {
		return wire.ErrBadArguments
	}
	acl := t.resolveACL(c, req.ACL)
	if acl == nil {
		return wire.ErrInvalidACL
	}
	parent, code := t.accessParent(c, req.Path, wire.PermCreate)
	if code != wire.OK {
		return code
	}
	path := req.Path
	if req.Mode.IsSequential() {
		const padding = "0000000000"
		digits := strconv.FormatInt(t.nodes.at(parent).creates, 10)
		path += padding[min(len(digits), len(padding)):] + digits
	}
	switch {
	case wire.ValidatePath(path) != nil || tooDeep(path):
		return wire.ErrBadArguments
	case t.find(path) != 0:
		return wire.ErrNodeExists
	case t.nodes.at(parent).kind == ephemeral:
		return wire.ErrNoChildrenForEphemerals
	}
	z := znode{acl: acl, kind: kind, bound: bound, czxid: t.zxid, mzxid: t.zxid, pzxid: t.zxid, ctime: t.txn.now, mtime: t.txn.now}
	z.setContent(path, req.Data)
	r := t.createNode(z, parent)
	t.txn.Reply = wire.AppendString(t.txn.Reply, path)
	if req.Op != wire.OpCreate {
		t.replyStat(r)
	}
	return wire.OK
}

func (t *Tree) delete(c *Caller, req *wire.Request, czxid int64) wire.Code {
	if !hasParentPart(req.Path) || slices.Contains(builtins, req.Path) {
		return wire.ErrBadArguments
	}
	if _, code := t.accessParent(c, req.Path, wire.PermDelete); code != wire.OK {
		return code
	}
	r := t.find(req.Path)
	switch {
	case r == 0:
		return wire.ErrNoNode
	case !t.nodes.at(r).matches(req, czxid):
		return wire.ErrBadVersion
	case t.nodes.at(r).children > 0:
		return wire.ErrNotEmpty
	}
	t.deleteNode(r)
	return wire.OK
}

func (t *Tree) setData(c *Caller, req *wire.Request, czxid int64) wire.Code {
	r, code := t.target(c, req, wire.PermWrite, czxid)
	if code != wire.OK {
		return code
	}
	z := t.nodes.at(r).znode
	z.setContent(req.Path, req.Data)
	z.mzxid, z.mtime, z.version = t.zxid, t.txn.now, nextVersion(z.version)
	t.change(r, z)
	t.notify(wire.EventDataChanged, &z)
	t.replyStat(r)
	return wire.OK
}

func (t *Tree) setACL(c *Caller, req *wire.Request, czxid int64) wire.Code {
	acl := t.resolveACL(c, req.ACL)
	if acl == nil {
		return wire.ErrInvalidACL
	}
	r, code := t.target(c, req, wire.PermAdmin, czxid)
	if code != wire.OK {
		return code
	}
	z := t.nodes.at(r).znode
	z.acl, z.aversion = acl, nextVersion(z.aversion)
	t.change(r, z)
	t.replyStat(r)
	return wire.OK
}

func (t *Tree) replyStat(r ref) { t.txn.Reply = wire.AppendStat(t.txn.Reply, t.nodes.at(r).stat()) }
