package client

import (
	"context"
	"slices"

	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/wire"
)

// An Event says what happened to the node at Path.
type Event struct {
	Type EventType
	Path string
}

// An EventType is the kind of an Event.
type EventType int32

// The event types.
const (
	// EventReset means that changes can no longer be followed, as when the
	// session has ended. Read the node again.
	EventReset EventType = iota
	EventCreated
	EventDeleted
	EventDataChanged
	EventChildrenChanged
)

func (t EventType) String() string {
	if t == EventReset {
		return "reset"
	}
	return wire.EventType(t).String()
}

// A Watch fires once, at the first change after the read that set it. It
// survives disconnects, and reports a change made during one. Watches on the
// same node share one watch on the server.
type Watch struct {
	session *Session
	key     watchKey
	done    chan struct{}
	event   Event // set before done is closed

	// The session's mutex guards the rest.
	armed   bool // the read has been answered, so the next event is for this watch
	missing bool // and it found no node
}

func newWatch(s *Session, key watchKey) *Watch {
	return &Watch{session: s, key: key, done: make(chan struct{})}
}

// Done is closed when the watch has fired.
func (w *Watch) Done() <-chan struct{} { return w.done }

// Wait returns the event. If ctx ends first, it stops the watch.
func (w *Watch) Wait(ctx context.Context) (Event, error) {
	select {
	case <-w.done:
		return w.event, nil
	case <-ctx.Done():
		w.Stop()
		return Event{}, cause.Of(ctx)
	}
}

// Stop frees a watch that has not fired, here and on the server. It does nothing
// to a nil Watch, or to one that has fired or been stopped.
func (w *Watch) Stop() {
	if w != nil {
		w.session.mu.Lock()
		defer w.session.mu.Unlock()
		w.session.unwatch(w)
	}
}

func (w *Watch) fire(t EventType) {
	w.event = Event{Type: t, Path: w.session.client.userPath(w.key.path)}
	close(w.done)
}

// GetW is Get with a watch for the node's next change or deletion.
func (n *Nodes) GetW(ctx context.Context, path string) ([]byte, Stat, *Watch, error) {
	r := n.do(ctx, GetOp(path).Watched())
	return r.Data, r.Stat, r.Watch, r.Err
}

// ExistsW is Exists with a watch for the node's next creation, change or deletion.
func (n *Nodes) ExistsW(ctx context.Context, path string) (Stat, bool, *Watch, error) {
	r := n.do(ctx, StatOp(path).Watched())
	stat, exists, err := existence(r)
	return stat, exists, r.Watch, err
}

// ChildrenW is Children with a watch for the next change of the list, or the node's deletion.
func (n *Nodes) ChildrenW(ctx context.Context, path string) ([]string, Stat, *Watch, error) {
	r := n.do(ctx, ChildrenOp(path).Watched())
	slices.Sort(r.Children)
	return r.Children, r.Stat, r.Watch, r.Err
}

type watchKey struct {
	path     string // as the server knows it
	children bool
}

// A watchTable holds a session's watches, under its mutex. A Watch enters when
// its read is sent, so that another's Stop cannot remove the server's watch behind that read.
//
// ZooKeeper 3.8 keeps one kind of watch per connection and path. So while a
// recursive watch stands, data watches on the same path rely on it, and when it
// comes or goes, the watches on that path are reset.
type watchTable struct {
	once  map[watchKey][]*Watch
	trees map[string][]*treeWatch

	// stopped is the watches that were stopped with no connection ready. One that
	// is on its way may have restored them already.
	stopped []watchKey
}

// add enters w and returns the watch flag for its request.
func (t *watchTable) add(w *Watch) byte {
	t.once[w.key] = append(t.once[w.key], w)
	if t.covered(w.key) {
		return 0
	}
	return 1
}

func (t *watchTable) covered(key watchKey) bool { return !key.children && len(t.trees[key.path]) > 0 }

func setsWatch(op wire.Op, code wire.Code) bool {
	return code == wire.OK || code == wire.ErrNoNode && op == wire.OpExists
}

// arm notes the reply to w's read.
func (t *watchTable) arm(w *Watch, op wire.Op, code wire.Code) {
	if w.armed, w.missing = setsWatch(op, code), code != wire.OK; !w.armed {
		t.remove(w)
	}
}

// remove reports whether w was the last watch with its key.
func (t *watchTable) remove(w *Watch) bool {
	had := len(t.once[w.key]) > 0
	return t.sweep(w.key, func(other *Watch) bool { return other == w }) && had
}

// sweep removes the watches that match, and reports whether none is left.
func (t *watchTable) sweep(key watchKey, match func(*Watch) bool) bool {
	if left := slices.DeleteFunc(t.once[key], match); len(left) > 0 {
		t.once[key] = left
		return false
	}
	delete(t.once, key)
	return true
}

func (s *Session) unwatch(w *Watch) {
	if s.watches.remove(w) && !s.watches.covered(w.key) {
		s.watches.stopped = append(s.watches.stopped, w.key)
		s.freeStopped()
	}
}

// freeStopped removes the stopped watches from the server, if there is a connection.
func (s *Session) freeStopped() {
	if s.conn == nil {
		return
	}
	for _, key := range s.watches.stopped {
		req := wire.Request{Op: wire.OpRemoveWatches, Path: key.path, WatchType: wire.WatchData}
		if key.children {
			req.WatchType = wire.WatchChildren
		}
		s.conn.send(newCall(req))
	}
	s.watches.stopped = nil
}

func (t *watchTable) fire(key watchKey, event EventType) {
	t.sweep(key, func(w *Watch) bool {
		due := w.armed || event == EventReset
		if due {
			w.fire(event)
		}
		return due
	})
}

// deliver hands on an event from the server.
func (s *Session) deliver(e Event) {
	if e.Type == EventChildrenChanged || e.Type == EventDeleted {
		s.watches.fire(watchKey{e.Path, true}, e.Type)
	}
	if e.Type == EventChildrenChanged {
		return
	}
	s.watches.fire(watchKey{e.Path, false}, e.Type)
	for path := e.Path; len(s.watches.trees) > 0; path, _ = wire.SplitPath(path) {
		for _, w := range s.watches.trees[path] {
			w.push(Event{Type: e.Type, Path: s.client.userPath(e.Path)})
		}
		if path == "/" {
			break
		}
	}
}

func (t *watchTable) reset(path string) {
	t.fire(watchKey{path, false}, EventReset)
	t.fire(watchKey{path, true}, EventReset)
}

// resetTrees ends the recursive watches, whose missed events no server replays.
func (t *watchTable) resetTrees() {
	for path, watches := range t.trees {
		for _, w := range watches {
			close(w.broken)
		}
		t.reset(path)
	}
	clear(t.trees)
}

func (t *watchTable) resetAll() {
	t.resetTrees()
	for key := range t.once {
		t.fire(key, EventReset)
	}
}

// restore returns requests of at most limit bytes that set the watches on a new
// connection. The server fires those whose nodes changed after since.
//
// Watches on missing nodes come last. One that fires for a node that came and
// went then shows that the others' earlier events have arrived.
func (t *watchTable) restore(since int64, limit int) (requests []wire.Request) {
	const overhead = 28
	t.stopped = nil // the new connection will never have those
	var lists *wire.Watches
	size := limit
	var present, missing []watchKey
	for key, watches := range t.once {
		if watches[0].missing {
			missing = append(missing, key)
		} else {
			present = append(present, key)
		}
	}
	for i, key := range append(present, missing...) {
		if size += 4 + len(key.path); size > limit {
			lists, size = &wire.Watches{SinceZxid: since}, overhead+4+len(key.path)
			requests = append(requests, wire.Request{Op: wire.OpSetWatches, Watches: lists})
		}
		list := &lists.Data
		if key.children {
			list = &lists.Child
		} else if i >= len(present) {
			list = &lists.Exist
		}
		*list = append(*list, key.path)
	}
	return requests
}
