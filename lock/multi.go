package lock

import (
	"context"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/recipes"
)

// A Multi takes several mutexes together. It takes them in the order of their
// paths, so two that overlap cannot deadlock. If it loses one while it waits
// for the next, it starts again. What [Mutex] says of goroutines, disconnects and
// expiry holds for each, and the loss of one ends the context of all.
type Multi struct{ mutexes []*Mutex }

// NewMulti returns a lock on the mutexes at all of paths, of which there must be
// at least one. It does no I/O.
func NewMulti(c *client.Client, paths []string, opts ...Option) *Multi {
	m := new(Multi)
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		m.mutexes = append(m.mutexes, New(c, path, opts...))
	}
	return m
}

// A MultiHold is one acquisition of a Multi.
type MultiHold struct {
	holds  recipes.Holds
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// Lock waits for all the locks. After an error it holds none.
func (m *Multi) Lock(ctx context.Context) (*MultiHold, error) { return m.acquire(ctx, (*Mutex).Lock) }

// TryLock is like Lock, but fails with [ErrLocked] if any of them is not free.
func (m *Multi) TryLock(ctx context.Context) (*MultiHold, error) {
	return m.acquire(ctx, (*Mutex).TryLock)
}

// Do is [Mutex.Do] with all the locks.
func (m *Multi) Do(ctx context.Context, f func(ctx context.Context, h *MultiHold) error) error {
	h, err := m.Lock(ctx)
	if err != nil {
		return err
	}
	defer h.cancel(recipes.ErrReleased)
	return h.holds.Do(ctx, func(ctx context.Context) error { return f(ctx, h) })
}

func (m *Multi) acquire(ctx context.Context, take func(*Mutex, context.Context) (*Hold, error)) (*MultiHold, error) {
	if len(m.mutexes) == 0 { // such a hold would exclude nobody, and never end
		return nil, fmt.Errorf("%w: a lock on no paths", client.ErrBadArguments)
	}
	for {
		h := new(MultiHold)
		h.ctx, h.cancel = context.WithCancelCause(context.Background())
		err := h.gather(ctx, m.mutexes, take)
		lost := h.Context().Err() != nil
		if err == nil && !lost {
			return h, nil
		}
		_ = h.Unlock(ctx) // it goes on in the background
		if !lost || err != nil && ctx.Err() != nil {
			return nil, err
		}
	}
}

// gather takes the locks in turn, and stops waiting if one of them is lost.
func (h *MultiHold) gather(ctx context.Context, mutexes []*Mutex, take func(*Mutex, context.Context) (*Hold, error)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(h.ctx, cancel)()
	for _, m := range mutexes {
		one, err := take(m, ctx)
		if err != nil {
			return err
		}
		h.holds = append(h.holds, one)
		context.AfterFunc(one.Context(), func() { h.cancel(context.Cause(one.Context())) })
	}
	return nil
}

// Context returns a context that ends as soon as that of any of the holds does.
func (h *MultiHold) Context() context.Context { return allHeld{h.ctx, h} }

// allHeld has an Err as prompt as the holds' own, which read the clock.
type allHeld struct {
	context.Context
	h *MultiHold
}

func (a allHeld) Err() error {
	for _, one := range a.h.holds {
		if cause := context.Cause(one.Context()); cause != nil {
			a.h.cancel(cause)
		}
	}
	return a.Context.Err()
}

// Value lets Reenter find each of the holds.
func (a allHeld) Value(key any) any {
	v := a.Context.Value(key)
	for i := 0; v == nil && i < len(a.h.holds); i++ {
		v = a.h.holds[i].Context().Value(key)
	}
	return v
}

// Holds returns the hold on each lock, in the order of their paths. Each has its own token.
func (h *MultiHold) Holds() []*Hold { return slices.Clone(h.holds) }

// Guards returns the ops that make a transaction fail with [client.ErrGuardFailed]
// unless every hold still stands.
func (h *MultiHold) Guards() []client.Op {
	guards := make([]client.Op, len(h.holds))
	for i, one := range h.holds {
		guards[i] = one.Guard()
	}
	return guards
}

// Unlock releases every lock, as Hold.Unlock does one.
func (h *MultiHold) Unlock(ctx context.Context) error {
	h.cancel(recipes.ErrReleased)
	return h.holds.Unlock(ctx)
}
