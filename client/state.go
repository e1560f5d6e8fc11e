package client

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
)

// A State is the condition of a client's connection. It is for logs and health
// checks: what tells a holder to stop is its hold's context.
type State int

// The states.
const (
	Connected   State = iota + 1 // a new session has begun
	Suspended                    // the connection is gone, and the session may live
	Reconnected                  // the same session goes on
	Lost                         // the session has ended, and another is being sought
	Closed                       // for good
)

func (s State) String() string {
	names := [...]string{"connecting", "connected", "suspended", "reconnected", "lost", "closed"}
	if s < 0 || int(s) >= len(names) {
		return fmt.Sprintf("State(%d)", int(s))
	}
	return names[s]
}

// stateBacklog is how many changes a reader of States may fall behind.
const stateBacklog = 64

// A stateLog holds the latest states. The zero value holds the zero State, which
// lasts only until the first session.
type stateLog struct {
	ring [stateBacklog]State
	last int
}

func (l *stateLog) at(i int) State { return l.ring[i%stateBacklog] }

// State returns the current state.
func (c *Client) State() State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.states.at(c.states.last)
}

// States yields the state at the time of the call and then each change, until
// ctx ends or after Closed. A reader that falls 64 changes behind misses the oldest.
func (c *Client) States(ctx context.Context) iter.Seq[State] {
	c.mu.Lock()
	first := c.states.last
	c.mu.Unlock()
	return func(yield func(State) bool) {
		next := first
		var state State
		take := func() bool {
			c.mu.Lock()
			defer c.mu.Unlock()
			next = max(next, c.states.last-stateBacklog+1)
			state = c.states.at(next)
			return next <= c.states.last
		}
		for c.await(ctx, context.Background(), nil, take) == nil && yield(state) && state != Closed {
			next++
		}
	}
}

func (c *Client) publish(s State) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.publishLocked(s)
}

func (c *Client) publishLocked(s State) {
	if c.states.at(c.states.last) != Closed {
		c.states.last++
		c.states.ring[c.states.last%stateBacklog] = s
		c.notifyLocked()
	}
}

// logStates keeps the user's log handler off the connection's goroutines.
func (c *Client) logStates(states iter.Seq[State]) {
	troubled := false
	for state := range states {
		level, attrs := slog.LevelDebug, []slog.Attr{slog.String("state", state.String())}
		switch {
		case state == Suspended || state == Lost:
			level, troubled = slog.LevelWarn, true
			c.mu.Lock()
			attrs = append(attrs, slog.Any("cause", c.dialErr))
			c.mu.Unlock()
		case troubled:
			level, troubled = slog.LevelInfo, false
		}
		c.log.LogAttrs(context.Background(), level, "connection state", attrs...)
	}
}
