package front

import (
	"errors"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

var errWatches = errors.New("too many watches to restore")

// The kinds of watch that each value of a request's type field means, and that each event fires.
var (
	addedKinds = map[int32]watch.Kind{wire.AddWatchPersistent: watch.Persistent, wire.AddWatchRecursive: watch.Recursive}
	namedKinds = map[int32]watch.Kind{
		wire.WatchChildren: watch.Child, wire.WatchData: watch.Data, wire.WatchAny: watch.Any,
		wire.WatchPersistent: watch.Persistent, wire.WatchRecursive: watch.Recursive,
	}
	firedKinds = [...]watch.Kind{
		wire.EventCreated:         watch.Any &^ watch.Child,
		wire.EventDeleted:         watch.Any,
		wire.EventDataChanged:     watch.Any &^ watch.Child,
		wire.EventChildrenChanged: watch.Child | watch.Persistent,
	}
)

// codeOf returns the code that err wraps. Any other error leaves the outcome unknown.
func codeOf(err error) wire.Code {
	if code, ok := errors.AsType[wire.Code](err); ok || err == nil {
		return code
	}
	return wire.ErrConnectionLoss
}

// answer queues the reply to a request that is no proposal. The tree and c are locked.
func (c *conn) answer(t *tree.Tree, p *pending) {
	zxid := t.Zxid()
	switch {
	case p.code == wire.ErrUnimplemented && p.op != wire.OpReconfig:
		zxid = -1
	case p.op == wire.OpAuth || p.op == wire.OpSASL:
		zxid = 0
	case p.read == nil:
	case p.op.IsRead():
		c.read(t, p.caller, p.read)
		return
	case p.op == wire.OpWhoAmI:
		p.body = wire.AppendIdentities(nil, whoAmI(p.caller))
	case p.op == wire.OpSetWatches || p.op == wire.OpSetWatches2:
		// Clients ignore an error here, and would wait for events that never come.
		if !c.restoreWatches(t, p.read.Watches) {
			c.dropLocked(errWatches)
			return
		}
	default:
		p.body, p.code = c.editWatches(p.read)
	}
	c.reply(p.xid, zxid, p.code, p.body)
}

// read answers from the tree and sets the watch that the request asks for.
func (c *conn) read(t *tree.Tree, caller *tree.Caller, req *wire.Request) {
	out := c.buffer()
	start, kind := len(out.b), watch.Data
	var code wire.Code
	out.b, code = t.AppendReadReply(out.b, caller, req)
	c.traffic.zxid = t.Zxid()
	if len(out.b)-start > largeFrame && c.socket != nil {
		c.owes = true
		c.front.replies.set(c, min(c.unsent(), maxReplyLoan))
	}
	if req.Op == wire.OpGetChildren || req.Op == wire.OpGetChildren2 {
		kind = watch.Child
	}
	watches := req.Watch && (code == wire.OK || code == wire.ErrNoNode && req.Op == wire.OpExists)
	if watches && !c.front.watches.Add(&c.watcher, req.Path, kind) {
		out.b = out.b[:start]
		c.reply(req.Xid, t.Zxid(), wire.ErrQuotaExceeded, nil)
	}
}

// borrowForReply waits for the memory to answer req, if that is a read with a large reply.
func (c *conn) borrowForReply(req *wire.Request) {
	if !req.Op.IsRead() || c.socket == nil {
		return
	}
	trial := newBuffer()
	trial.b, _ = c.lock().AppendReadReply(trial.b, c.caller, req)
	c.unlock()
	size := len(trial.b)
	trial.recycle()
	// A borrower must hold no loan, and be about to get none.
	if size > largeFrame && c.await(func() bool { return len(c.queue) == 0 && !c.owes }) {
		c.front.replies.borrow(c, min(size, maxReplyLoan))
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.owes = true; c.closed {
			c.charge()
		}
	}
}

// editWatches carries out addWatch, checkWatches or removeWatches.
func (c *conn) editWatches(req *wire.Request) ([]byte, wire.Code) {
	table, kinds := &c.front.watches, namedKinds[req.WatchType]
	if req.Op == wire.OpAddWatch {
		kinds = addedKinds[req.WatchType]
	}
	switch {
	case kinds == 0:
		return nil, wire.ErrMarshalling
	case req.Op == wire.OpAddWatch && table.Add(&c.watcher, req.Path, kinds):
		return wire.AppendInt32(nil, 0), wire.OK
	case req.Op == wire.OpAddWatch:
		return nil, wire.ErrQuotaExceeded
	case req.Op == wire.OpCheckWatches && table.Has(&c.watcher, req.Path, kinds),
		req.Op == wire.OpRemoveWatches && table.Remove(&c.watcher, req.Path, kinds):
		return nil, wire.OK
	}
	return nil, wire.ErrNoWatcher
}

// restoreWatches sets the watches of a client that has reconnected, or sends
// the events that they missed. It reports false if there is no room for them.
func (c *conn) restoreWatches(t *tree.Tree, w *wire.Watches) bool {
	ok := true
	set := func(path string, kind watch.Kind) { ok = ok && c.front.watches.Add(&c.watcher, path, kind) }
	missed := func(typ wire.EventType, path string) {
		c.event(eventFrame(-1, wire.Event{Type: typ, Path: path}), false)
	}
	for _, path := range w.Data {
		if stat, exists := t.Stat(path); !exists {
			missed(wire.EventDeleted, path)
		} else if stat.Mzxid > w.SinceZxid {
			missed(wire.EventDataChanged, path)
		} else {
			set(path, watch.Data)
		}
	}
	for _, path := range w.Exist {
		if _, exists := t.Stat(path); exists {
			missed(wire.EventCreated, path)
		} else {
			set(path, watch.Data)
		}
	}
	for _, path := range w.Child {
		if stat, exists := t.Stat(path); !exists {
			missed(wire.EventDeleted, path)
		} else if stat.Pzxid > w.SinceZxid {
			missed(wire.EventChildrenChanged, path)
		} else {
			set(path, watch.Child)
		}
	}
	for _, path := range w.Persistent {
		set(path, watch.Persistent)
	}
	for _, path := range w.Recursive {
		set(path, watch.Recursive)
	}
	return ok
}

// notify queues e for each connection that watches its node and may read it.
func (f *Front) notify(zxid int64, e *tree.Event) {
	f.watchers = f.watches.Fire(f.watchers[:0], e.Path, firedKinds[e.Type])
	if len(f.watchers) == 0 {
		return
	}
	frame := eventFrame(zxid, e.Event)
	for _, c := range f.watchers {
		c.mu.Lock()
		if e.ACL.Allows(c.caller, wire.PermRead) && (!c.finished || len(c.queue) > 0) && c.canSend() {
			c.event(frame, len(f.watchers) > 1)
			f.flushLater(c)
			f.fanOut += eventCost + time.Duration(len(frame.b))*eventByteCost
		}
		c.mu.Unlock()
	}
	clear(f.watchers)
}

func eventFrame(zxid int64, e wire.Event) *buffer {
	const header = 32
	return &buffer{b: wire.AppendEventFrame(make([]byte, 0, header+len(e.Path)), zxid, e)}
}

// event queues a notification, which may be common to several connections. c.mu is held.
func (c *conn) event(frame *buffer, common bool) {
	// Copying a short one is quicker, until the copies would fill memory.
	if len(frame.b) > shortEvent || common && c.unsent() > pauseUnsent {
		c.share(frame)
	} else {
		out := c.buffer()
		out.b = append(out.b, frame.b...)
	}
	c.traffic.sent++
	c.front.stats.events.Add(1)
}
