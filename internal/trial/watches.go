package trial

import (
	"context"

	"github.com/paddock-zk/paddock/client"
)

// watches checks that a one-time watch fires before its client can read the
// change, even across a reconnect, and never without a change.
type watches struct{ path string }

func newWatches(path string) workload { return &watches{path} }

func (o *watches) join(ctx context.Context, w *worker) (func() error, error) {
	var watch *client.Watch
	var session *client.Session // that set the watch
	var watched int32           // the version that it was set at
	return func() error {
		if w.rng.IntN(3) == 0 {
			_, err := w.Set(ctx, o.path, nil, client.AnyVersion)
			return err
		}
		if watch == nil || session.Err() != nil {
			s, err := w.Session(ctx)
			if err != nil {
				return err
			}
			var stat client.Stat
			_, stat, watch, err = s.GetW(ctx, o.path)
			session, watched = s, stat.Version
			return err
		}
		early := fired(watch)
		stat, _, err := session.Exists(ctx, o.path)
		switch {
		case err != nil:
			return err
		case stat.Version == watched && early:
			w.violate("a watch fired though version %d still stands", watched)
		case stat.Version == watched:
			return nil
		case !fired(watch):
			w.violate("a watch was lost or late: it was set at version %d, and %d can be read", watched, stat.Version)
		}
		watch.Stop()
		watch = nil
		return nil
	}, nil
}

func fired(w *client.Watch) bool {
	select {
	case <-w.Done():
		return true
	default:
		return false
	}
}

func (o *watches) settle(context.Context, *worker) error { return nil }
