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

func (s signal) clear() {
	select {
	case <-s:
	default:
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

// A gate is a lock that may be held across I/O: a wait for it can be
// abandoned, and does not stop the clock of testing/synctest.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context) bool {
	if g.try() {
		return true
	}
	select {
	case g <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (g gate) try() bool {
	select {
	case g <- struct{}{}:
		return true
	default:
		return false
	}
}

func (g gate) leave() { <-g }

// A redial paces attempts to reach a peer: quick at first, since a member
// that restarts is back in milliseconds, and never slower than five a second.
type redial struct{ last time.Duration }

func (d *redial) next() time.Duration {
	d.last = min(max(2*d.last, 2*time.Millisecond), 200*time.Millisecond)
	return d.last
}
