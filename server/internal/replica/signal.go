package replica

import (
	"context"
	"time"
)

// A signal wakes one waiter. Raising it many times counts as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await waits until s is raised, and returns false if ctx ended first.
func (s signal) await(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

// wait returns when s is raised or d has passed, and false if ctx ended first.
// A nil signal only waits.
func (s signal) wait(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-s:
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// pause waits for d, and returns false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool { return signal(nil).wait(ctx, d) }

// A semaphore admits as many as its capacity.
type semaphore chan struct{}

func (s semaphore) enter(ctx context.Context) bool {
	select {
	case s <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (s semaphore) try() bool {
	select {
	case s <- struct{}{}:
		return true
	default:
		return false
	}
}

func (s semaphore) leave() { <-s }

// A redial paces attempts to reach a peer: quick at first, since a member
// that restarts is back in milliseconds, and never slower than five a second.
type redial struct{ last time.Duration }

func (d *redial) next() time.Duration {
	d.last = min(max(2*d.last, 2*time.Millisecond), 200*time.Millisecond)
	return d.last
}

// await waits up to d for a condition that nothing signals.
func await(ctx context.Context, d time.Duration, met func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	for delay := (redial{}); !met(); {
		if !pause(ctx, delay.next()) {
			return false
		}
	}
	return true
}
