package client

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/wire"
)

// A Node is the state of a znode at one moment.
type Node struct {
	Exists bool
	Data   []byte
	Stat   Stat
}

// WatchData yields a node's state now and after each change, through any outage
// or change of session. A slow reader skips to the latest state. The sequence
// ends with an error: that of ctx, of a closed client, or a refusal.
func (c *Client) WatchData(ctx context.Context, path string) iter.Seq2[Node, error] {
	return follow(ctx, c, GetOp(path),
		func(r Result) Node { return Node{r.Err == nil, r.Data, r.Stat} },
		func(a, b Node) bool { return a.Exists == b.Exists && a.Stat.Mzxid == b.Stat.Mzxid })
}

// WatchChildren is like [Client.WatchData] for the sorted names of a node's
// children. A missing node has none.
func (c *Client) WatchChildren(ctx context.Context, path string) iter.Seq2[[]string, error] {
	type listing struct {
		names []string
		pzxid int64
	}
	listings := follow(ctx, c, ChildrenOp(path),
		func(r Result) listing { return listing{r.Children, r.Stat.Pzxid} },
		func(a, b listing) bool { return a.pzxid == b.pzxid || len(a.names)+len(b.names) == 0 })
	return func(yield func([]string, error) bool) {
		for l, err := range listings {
			if slices.Sort(l.names); !yield(l.names, err) {
				return
			}
		}
	}
}

// follow repeats a read whenever its watch fires, and yields each new value.
func follow[T any](ctx context.Context, c *Client, read Op, value func(Result) T, same func(a, b T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var last, zero T
		var r Result
		defer func() { r.Watch.Stop() }()
		for first := true; ; first = false {
			err := c.Run(ctx, func(s *Session) (err error) {
				r, err = s.readOrAwait(ctx, read)
				return err
			})
			if err == nil {
				if v := value(r); first || !same(last, v) {
					if last = v; !yield(v, nil) {
						return
					}
				}
				_, err = r.Watch.Wait(ctx)
			}
			if err != nil {
				yield(zero, err)
				return
			}
		}
	}
}

// readOrAwait does a watched read. If the node is missing, the result says so
// and has a watch for its creation.
func (s *Session) readOrAwait(ctx context.Context, read Op) (Result, error) {
	for {
		r := s.do(ctx, read.Watched())
		if !errors.Is(r.Err, ErrNoNode) {
			return r, r.Err
		}
		if r = s.do(ctx, StatOp(read.path).Watched()); errors.Is(r.Err, ErrNoNode) {
			return r, nil
		} else if r.Err != nil {
			return r, r.Err
		}
		r.Watch.Stop()
	}
}

// treeBacklog is how many events a reader of WatchTree may fall behind.
const treeBacklog = 1 << 17

// WatchTree yields the creations, changes and deletions of the node at path and
// all below it that the client may read, in order and as many at a time as have
// arrived. It needs ZooKeeper 3.6 or later, and ends as [Client.WatchData] does.
//
// A slice that starts with an [EventReset] asks the reader to read the tree anew:
// every change from then on is reported. That comes first, after each reconnect,
// and when the reader has fallen 131,072 events behind.
func (c *Client) WatchTree(ctx context.Context, path string) iter.Seq2[[]Event, error] {
	return func(yield func([]Event, error) bool) {
		op := Op{kind: wire.OpAddWatch, path: path}
		req, err := c.request(&op, 0)
		for more := true; err == nil; {
			err = c.Run(ctx, func(s *Session) (err error) {
				w := &treeWatch{root: req.Path, reset: Event{Path: path}, wake: make(chan struct{}, 1), broken: make(chan struct{})}
				defer s.removeTree(w)
				if more, err = s.streamTree(ctx, w, yield); err != nil {
					return op.fail(0, err)
				}
				return nil
			})
			if !more {
				return
			}
		}
		yield(nil, err)
	}
}

// A treeWatch is one reader's recursive watch on one connection.
type treeWatch struct {
	root   string
	reset  Event
	wake   chan struct{}
	broken chan struct{}

	// The session's mutex guards the rest.
	events []Event
	err    error
}

func (w *treeWatch) push(e Event) {
	switch len(w.events) {
	case treeBacklog:
		w.events = []Event{w.reset}
	default:
		w.events = append(w.events, e)
	}
	signal(w.wake)
}

// streamTree yields w's events until the connection breaks or the reader wants no more.
func (s *Session) streamTree(ctx context.Context, w *treeWatch, yield func([]Event, error) bool) (more bool, err error) {
	added := make(chan struct{}, 1)
	if err := s.client.await(ctx, s.ctx, nil, func() bool { return s.addTree(w, added) }); err != nil {
		return true, err
	}
	for wake := added; ; wake = w.wake {
		select {
		case <-wake:
		case <-w.broken:
			return true, nil
		case <-ctx.Done():
			return true, cause.Of(ctx)
		}
		s.mu.Lock()
		events, err := w.events, w.err
		w.events = nil
		s.mu.Unlock()
		if err != nil {
			return true, err
		}
		if len(events) > 0 && !yield(events, nil) {
			return false, nil
		}
	}
}

func (s *Session) addTree(w *treeWatch, added chan<- struct{}) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.accepts() {
		return false
	}
	s.watches.reset(w.root)
	s.watches.trees[w.root] = append(s.watches.trees[w.root], w)
	k := newCall(wire.Request{Op: wire.OpAddWatch, Path: w.root, WatchType: wire.AddWatchRecursive})
	k.done = added
	k.handler = func(frame []byte) {
		var reply wire.Response
		w.events, w.err = []Event{w.reset}, errors.Join(reply.Decode(frame, wire.OpAddWatch), reply.Err.Err())
	}
	s.conn.send(k)
	return true
}

func (s *Session) removeTree(w *treeWatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	watches := s.watches.trees[w.root]
	switch i := slices.Index(watches, w); {
	case i < 0:
	case len(watches) > 1:
		s.watches.trees[w.root] = slices.Delete(watches, i, i+1)
	default:
		delete(s.watches.trees, w.root)
		s.watches.reset(w.root)
		s.conn.send(newCall(wire.Request{Op: wire.OpRemoveWatches, Path: w.root, WatchType: wire.WatchAny}))
	}
}
