package sdktest

import (
	"errors"
	"testing"
	"time"
)

// Must is used as Must(f())(t). It returns f's value, or stops the test with f's error.
func Must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		Is(t, err, nil)
		return v
	}
}

// Is stops the test unless err matches want, which may be nil.
func Is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// A Call is a function that runs in the background.
type Call[T any] struct {
	done  chan struct{}
	value T
	err   error
}

// Go starts f.
func Go[T any](f func() (T, error)) *Call[T] {
	c := &Call[T]{done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.value, c.err = f()
	}()
	return c
}

// Wait returns what the function did, or an error if that takes a minute.
func (c *Call[T]) Wait() (zero T, err error) {
	select {
	case <-c.done:
		return c.value, c.err
	case <-time.After(patience):
		return zero, errors.New("the call has not returned")
	}
}

// Blocked stops the test if the function returns once given the chance. That is
// a second of fake time or, on real servers, a few round trips.
func (c *Call[T]) Blocked(e *Env) {
	e.t.Helper()
	if e.Server != nil {
		time.Sleep(time.Second)
	}
	for range 5 {
		e.must(e.observer.Sync(e.t.Context()))
	}
	select {
	case <-c.done:
		e.t.Fatalf("a call that should wait has returned, with the error %v", c.err)
	default:
	}
}
