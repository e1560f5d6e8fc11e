package trial

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/queue"
)

// items checks that a queue loses no item and stores none twice, that one whose
// Put failed is never delivered, and that an item has one consumer at a time.
type items struct {
	path    string
	drained bool

	mu    sync.Mutex
	fates map[string]*fate // by the item's data
}

// A fate is what became of one item.
type fate struct {
	stored, refused bool // neither, if the outcome of Put is unknown
	claim           context.Context
	acked, mayBe    int // how many Acks succeeded, and how many may have
}

func newItems(path string) workload { return &items{path: path, fates: map[string]*fate{}} }

func (s *items) update(data string, change func(*fate)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fates[data] == nil {
		s.fates[data] = new(fate)
	}
	change(s.fates[data])
}

// A worker takes only after it has put, so Take has no right to wait for ever.
func (s *items) join(ctx context.Context, w *worker) (func() error, error) {
	q, n := queue.New(w.Client, s.path), 0
	return func() error {
		n++
		data := fmt.Sprint("item-", w.id, "-", n)
		err := q.Put(ctx, []byte(data))
		w.note("put %s: %v", data, err)
		s.update(data, func(f *fate) {
			f.stored, f.refused = err == nil, err != nil && !errors.Is(err, client.ErrUnknownOutcome)
		})
		if err != nil {
			return err
		}
		item, err := q.Take(ctx)
		if err != nil {
			return err
		}
		return s.consume(ctx, w, item)
	}, nil
}

func (s *items) consume(ctx context.Context, w *worker, item *queue.Item) error {
	data := string(item.Data)
	w.note("took %s", data)
	s.update(data, func(f *fate) {
		if f.claim != nil && f.claim.Err() == nil && item.Context().Err() == nil {
			w.violate("two consumers have %s at once", data)
		}
		f.claim = item.Context()
	})
	w.pause(ctx)
	err := item.Ack(ctx)
	w.note("acknowledged %s: %v", data, err)
	s.update(data, func(f *fate) {
		if err == nil {
			f.acked++
		} else if errors.Is(err, client.ErrUnknownOutcome) {
			f.mayBe++
		}
	})
	return err
}

// settle drains the queue.
func (s *items) settle(ctx context.Context, w *worker) error {
	for q := queue.New(w.Client, s.path); ; {
		if n, err := q.Len(ctx); n == 0 || err != nil {
			s.drained = err == nil
			return err
		}
		item, err := q.TryTake(ctx)
		if err == nil {
			err = s.consume(ctx, w, item)
		}
		if err != nil {
			return fmt.Errorf("items are left over: %w", err)
		}
	}
}

func (s *items) judge() (err error) {
	for data, f := range s.fates {
		switch {
		case f.acked > 1:
			err = errors.Join(err, fmt.Errorf("%s was stored twice: %d Acks succeeded", data, f.acked))
		case f.refused && f.claim != nil:
			err = errors.Join(err, fmt.Errorf("%s was delivered though its Put failed", data))
		case s.drained && f.stored && f.acked+f.mayBe == 0:
			err = errors.Join(err, fmt.Errorf("%s was lost", data))
		}
	}
	return err
}
