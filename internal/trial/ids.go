package trial

import (
	"context"
	"sync"

	"github.com/paddock-zk/paddock/naming"
)

// ids checks that a sequence never repeats an id, and that each is greater than
// all that were drawn before the call.
type ids struct {
	path string

	mu       sync.Mutex
	drawn    map[int64]bool
	greatest int64
}

func newIDs(path string) workload { return &ids{path: path, drawn: map[int64]bool{}} }

func (s *ids) join(ctx context.Context, w *worker) (func() error, error) {
	sequence := naming.NewSequence(w.Client, s.path)
	return func() error {
		s.mu.Lock()
		before := s.greatest
		s.mu.Unlock()
		id, err := sequence.Next(ctx)
		if err != nil {
			return err
		}
		w.note("drew %d", id)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.drawn[id] || id <= before {
			w.violate("an id repeats or falls: %d, after %d", id, before)
		}
		s.drawn[id], s.greatest = true, max(s.greatest, id)
		return nil
	}, nil
}

func (s *ids) settle(context.Context, *worker) error { return nil }
