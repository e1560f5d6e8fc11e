package tree

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/wire"
)

// An Outcome says what a command did to its session.
type Outcome uint8

// The outcomes.
const (
	Answered Outcome = iota // nothing, beyond renewing it
	Opened
	Resumed
	Ended // by closeSession or expiry
	Moved // the request came from an older generation: close its connection with no reply
)

// A Result is what one command did.
type Result struct {
	Zxid       int64 // the command's own, or the latest if it took none
	Session    int64 // that the command opened, renewed or ended, or else 0
	Generation int64 // of that session
	Outcome    Outcome
	Err        wire.Code // for the reply's header, so OK for a failed multi
	Reply      []byte    // the reply's body
	Events     []Event   // in the order in which watches fire
}

// An Event is a change that watches may be waiting for. It must reach only
// those to whom ACL grants READ.
type Event struct {
	wire.Event
	ACL *ACL
}

// A txn is the working state of the command being applied. Its storage is reused.
type txn struct {
	Result
	now      int64
	aclBytes int
	ops      [4]wire.Request // room to decode a short multi
	inMulti  bool
	undo     []undo // kept only in a multi
}

// An undo restores one node.
type undo struct {
	node   ref   // 0 if it was deleted
	before znode // zero if it was created
	parent ref   // of a deleted node
}

func (x *txn) report(outcome Outcome, s *Session) {
	x.Outcome, x.Session, x.Generation = outcome, s.ID, s.Generation
}

func (x *txn) record(u undo) {
	if x.inMulti {
		x.undo = append(x.undo, u)
	}
}

// reuse empties s, and lets go of storage that one large command has left behind.
func reuse[T any](s []T) []T {
	if cap(s) > 1024 {
		return nil
	}
	clear(s)
	return s[:0]
}

func (t *Tree) begin(now int64) {
	x := &t.txn
	x.Result = Result{Reply: reuse(x.Reply), Events: reuse(x.Events)}
	x.now, x.aclBytes = now, 0
}

func (t *Tree) finish() *Result {
	clear(t.txn.ops[:]) // they alias the command
	t.txn.Zxid = t.zxid
	return &t.txn.Result
}

func (t *Tree) notify(typ wire.EventType, z *znode) {
	t.txn.Events = append(t.txn.Events, Event{wire.Event{Type: typ, Path: z.path()}, z.acl})
}

// change, createNode and deleteNode are the only ways in which a command alters
// nodes. Each can be rolled back.
func (t *Tree) change(r ref, z znode) {
	t.txn.record(undo{node: r, before: t.nodes.at(r).znode})
	t.replace(r, z)
}

func (t *Tree) createNode(z znode, parent ref) ref {
	r := t.insert(z)
	t.link(r, parent)
	t.txn.record(undo{node: r})
	t.notify(wire.EventCreated, &z)
	t.childrenChanged(parent, 1)
	return r
}

func (t *Tree) deleteNode(r ref) {
	n := *t.nodes.at(r)
	t.remove(r)
	t.txn.record(undo{before: n.znode, parent: n.parent})
	t.notify(wire.EventDeleted, &n.znode)
	t.childrenChanged(n.parent, 0)
}

func (t *Tree) childrenChanged(parent ref, creates int64) {
	p := t.nodes.at(parent).znode
	p.pzxid = t.zxid
	p.creates += creates
	t.change(parent, p)
	t.notify(wire.EventChildrenChanged, &p)
}

// rollBack takes back all that the multi under way has done. The table hands out
// the slot freed last, so in reverse order each deleted node gets its old ref.
func (t *Tree) rollBack() {
	for _, u := range slices.Backward(t.txn.undo) {
		switch {
		case u.node == 0:
			t.link(t.insert(u.before), u.parent)
		case u.before.acl == nil:
			t.remove(u.node)
		default:
			t.replace(u.node, u.before)
		}
	}
	t.txn.Reply, t.txn.Events = t.txn.Reply[:0], reuse(t.txn.Events)
}

// multi applies all of ops or none.
func (t *Tree) multi(c *Caller, ops []wire.Request) {
	x := &t.txn
	x.inMulti = true
	for i := range ops {
		op := &ops[i]
		op.Op = opInMulti(op)
		entry := op.Op
		if entry == wire.OpCreateContainer || entry == wire.OpCreateTTL {
			entry = wire.OpCreate2
		}
		x.Reply = wire.AppendMultiEntry(x.Reply, entry)
		if code := t.write(c, op, c.czxidFor(i)); code != wire.OK {
			t.rollBack()
			x.Reply = appendFailedMulti(x.Reply, len(ops), i, code)
			break
		}
	}
	x.Reply = wire.AppendMultiEnd(x.Reply)
	x.inMulti, x.undo = false, reuse(x.undo)
}

// opInMulti returns the op that req amounts to inside a multi, where the mode
// decides what kind of node a create makes. Outside, the opcode does.
func opInMulti(req *wire.Request) wire.Op {
	switch {
	case req.Op.IsCreate() && req.Mode == wire.ModeContainer:
		return wire.OpCreateContainer
	case req.Op == wire.OpCreateContainer, req.Op == wire.OpCreateTTL && !req.Mode.IsTTL():
		return wire.OpCreate
	}
	return req.Op
}

// appendFailedMulti appends the entries for n ops, of which the one at index failed with code.
func appendFailedMulti(b []byte, n, index int, code wire.Code) []byte {
	for range index {
		b = wire.AppendMultiError(b, wire.OK)
	}
	b = wire.AppendMultiError(b, code)
	for range n - index - 1 {
		b = wire.AppendMultiError(b, wire.ErrRuntimeInconsistency)
	}
	return b
}
