// Package latest hands the newest value of something to any number of readers.
package latest

import (
	"context"
	"iter"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/cause"
)

// A Cell holds the latest of a series of values. Store and End must not run at
// the same time as each other; readers need no lock and never hold up a writer.
type Cell[T any] struct{ current atomic.Pointer[state[T]] }

type state[T any] struct {
	value    T
	stored   bool
	err      error // why the series has ended
	replaced chan struct{}
}

// New returns a cell that holds initial until the first Store.
func New[T any](initial T) *Cell[T] {
	c := new(Cell[T])
	c.current.Store(&state[T]{value: initial, replaced: make(chan struct{})})
	return c
}

// Store replaces the value, unless the series has ended.
func (c *Cell[T]) Store(value T) { c.replace(value, true, nil) }

// End ends the series for this reason. The last value stays.
func (c *Cell[T]) End(err error) {
	s := c.current.Load()
	c.replace(s.value, s.stored, err)
}

func (c *Cell[T]) replace(value T, stored bool, err error) {
	if old := c.current.Load(); old.err == nil {
		c.current.Store(&state[T]{value, stored, err, make(chan struct{})})
		close(old.replaced)
	}
}

// Load returns the value, and why the series has ended, if it has.
func (c *Cell[T]) Load() (T, error) {
	s := c.current.Load()
	return s.value, s.err
}

// Wait is Load, once there has been a Store or an End.
func (c *Cell[T]) Wait(ctx context.Context) (T, error) {
	if s := c.current.Load(); !s.stored && s.err == nil {
		select {
		case <-s.replaced:
		case <-ctx.Done():
			return s.value, cause.Of(ctx)
		}
	}
	return c.Load()
}

// All yields what Wait returns, and again after each change, up to the first
// error. A slow reader skips to the latest value.
func (c *Cell[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			s := c.current.Load()
			if (s.stored || s.err != nil) && (!yield(s.value, s.err) || s.err != nil) {
				return
			}
			select {
			case <-s.replaced:
			case <-ctx.Done():
			}
			if err := cause.Of(ctx); err != nil {
				yield(s.value, err)
				return
			}
		}
	}
}
