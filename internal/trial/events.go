package trial

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/recipes"
)

// events checks that a recursive watch loses, doubles and reorders nothing
// between resets. Workers create and delete sequential nodes, whose numbers
// show every gap.
type events struct {
	path      string
	listeners []*listener
}

// A listener follows one client's watch.
type listener struct {
	*worker
	told atomic.Int64 // how many creations it knows of, by events or by reading

	next, latest int64          // the range that the next creation's number must be in
	live         map[int64]bool // the nodes that it heard of since the reset, and whether they still stand
}

func newEvents(path string) workload { return &events{path: path} }

func (e *events) join(ctx context.Context, w *worker) (func() error, error) {
	l := &listener{worker: w}
	e.listeners = append(e.listeners, l)
	w.trial.tasks.Go(func() {
		for batch, err := range w.WatchTree(ctx, e.path) {
			if err != nil && ctx.Err() == nil {
				w.violate("the watch has ended: %v", err)
			}
			for _, event := range batch {
				if event.Type == client.EventReset {
					l.reset(ctx, e.path)
				} else {
					l.hear(event)
				}
			}
		}
	})
	return func() error {
		path, err := w.Create(ctx, e.path+"/e-", nil, client.Sequential)
		if err != nil {
			return err
		}
		return w.Delete(ctx, path, client.AnyVersion)
	}, nil
}

// creations returns how many children a node has ever had. Its Cversion counts
// their deletions too.
func creations(parent client.Stat) int64 { return int64(parent.Cversion+parent.NumChildren) / 2 }

func (l *listener) reset(ctx context.Context, path string) {
	stat, _, err := l.Exists(ctx, path)
	for err != nil && ctx.Err() == nil {
		stat, _, err = l.Exists(ctx, path)
	}
	l.live, l.latest = map[int64]bool{}, creations(stat)
	if err != nil {
		l.latest = 1 << 62
	}
	l.told.Store(l.latest)
}

func (l *listener) hear(event client.Event) {
	_, n, _ := recipes.SplitSequence(event.Path)
	stands, known := l.live[n]
	switch {
	case event.Type == client.EventCreated && l.next <= n && n <= l.latest:
		l.next, l.latest, l.live[n] = n+1, n+1, true
		l.told.Store(max(l.told.Load(), n+1))
	case event.Type == client.EventDeleted && (stands || !known && n < l.latest):
		l.live[n] = false
	default:
		l.violate("an event was lost, doubled or out of order: %v %s, with creation %d to %d due", event.Type, event.Path, l.next, l.latest)
		l.next, l.latest = 0, 1<<62
	}
}

func (e *events) settle(ctx context.Context, w *worker) error {
	r, err := w.synced(ctx, client.StatOp(e.path))
	for _, l := range e.listeners {
		if told := l.told.Load(); told < creations(r.Stat) {
			return fmt.Errorf("an event was lost: %s knows of %d creations of %d", l.worker, told, creations(r.Stat))
		}
	}
	return err
}
