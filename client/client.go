// Package client talks to a paddock or Apache ZooKeeper ensemble.
//
// A [Client] keeps one [Session] alive and starts another when that one is
// lost. Both have the methods of [Nodes]. A call on the Client follows it from
// session to session under a retry policy; a call on a Session runs on that
// session or not at all, which is what a recipe needs.
//
// Only what is safe is repeated. A write whose reply was lost fails with
// [ErrUnknownOutcome]; after any other error it did not happen.
//
// All types are safe for concurrent use.
package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/cause"
)

// A Client is a connection to an ensemble that outlives servers and sessions.
type Client struct {
	Nodes
	config

	ctx     context.Context // ends at Close, or when the credentials are refused
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
	current atomic.Pointer[Session] // may not be established yet, or may just have ended
	turn    atomic.Uint32           // counts dials, to take the servers in turn

	mu      sync.Mutex // taken after a Session's
	states  stateLog
	changed chan struct{} // closed and replaced by notify
	dialErr error         // why the latest connection failed
}

// Connect starts a session with one of the servers, which are given as
// "host:port,host:port/chroot". The port defaults to 2181. With a chroot, every
// path is taken to lie below it.
//
// Connect gives up when ctx ends, or with [ErrNoConnection] when the session
// timeout has passed. Once it has returned, ctx has no effect on the client.
func Connect(ctx context.Context, servers string, opts ...Option) (*Client, error) {
	cfg, err := newConfig(servers, opts)
	if err != nil {
		return nil, &Error{Op: "connect", Path: servers, Err: err}
	}
	c := &Client{config: cfg, changed: make(chan struct{})}
	c.Nodes = Nodes{client: c}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.turn.Store(rand.Uint32())
	c.current.Store(newSession(c))
	states := c.States(context.Background())
	c.workers.Go(func() { c.logStates(states) })
	c.workers.Go(c.keepSession)

	if _, err := c.awaitSession(ctx, time.After(c.timeout)); err != nil {
		c.mu.Lock()
		if c.dialErr != nil && c.ctx.Err() == nil {
			err = fmt.Errorf("%w: %w", err, c.dialErr)
		}
		c.mu.Unlock()
		if errors.Is(err, io.EOF) {
			err = fmt.Errorf("%w: the server hung up, as one does that has no leader or too many connections", err)
		}
		c.Close()
		return nil, &Error{Op: "connect", Path: servers, Err: err}
	}
	return c, nil
}

// Close ends every hold, then the session, which deletes its ephemeral nodes.
// If there is no connection, or no answer within a second, they stay until the
// session times out. Close waits for the client's goroutines, may be called
// again, and returns nil.
func (c *Client) Close() error {
	c.stop(ErrClosed)
	c.workers.Wait()
	return nil
}

func (c *Client) stop(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cancel(cause)
	c.publishLocked(Closed)
}

// Session returns the current session, and waits for one if the last was lost.
// The session may be between connections.
func (c *Client) Session(ctx context.Context) (*Session, error) { return c.awaitSession(ctx, nil) }

func (c *Client) awaitSession(ctx context.Context, limit <-chan time.Time) (*Session, error) {
	var s *Session
	err := c.await(ctx, c.ctx, limit, func() bool {
		s = c.current.Load()
		return s.established.Load() && s.ctx.Err() == nil
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Run calls f with the current session, and again with the next each time that
// f fails with [ErrSessionLost] because that session has ended. It does not
// repeat an f that fails with [ErrUnknownOutcome].
func (c *Client) Run(ctx context.Context, f func(*Session) error) error {
	for {
		s, err := c.Session(ctx)
		if err != nil {
			return err
		}
		err = f(s)
		if !errors.Is(err, ErrSessionLost) || errors.Is(err, ErrUnknownOutcome) || s.Err() == nil {
			return err
		}
	}
}

// Go runs a recipe's background work in a goroutine that Close waits for. The
// context ends at Close. On a closed client Go does nothing and returns false.
func (c *Client) Go(f func(ctx context.Context)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.ctx.Err() != nil {
		return false
	}
	c.workers.Go(func() { f(c.ctx) })
	return true
}

// keepSession runs one session after another until the client is closed.
func (c *Client) keepSession() {
	for s := c.current.Load(); ; {
		s.run()
		if c.ctx.Err() != nil {
			return
		}
		next := newSession(c)
		c.current.Store(next)
		c.notify()
		if errors.Is(s.Err(), errGivenUp) {
			old := s
			c.Go(func(context.Context) { next.bury(old) })
		}
		s = next
	}
}

// await returns nil once ready reports true, which it asks after each notify.
// It fails if ctx or life ends first, and with ErrNoConnection if limit fires.
func (c *Client) await(ctx, life context.Context, limit <-chan time.Time, ready func() bool) error {
	if ready() {
		return nil
	}
	for {
		c.mu.Lock()
		changed := c.changed
		c.mu.Unlock()
		if ready() {
			return nil
		}
		select {
		case <-changed:
		case <-limit:
			return ErrNoConnection
		case <-life.Done():
			return context.Cause(life)
		case <-ctx.Done():
			return cause.Of(ctx)
		}
	}
}

// notify wakes the callers of await.
func (c *Client) notify() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.notifyLocked()
}

func (c *Client) notifyLocked() {
	close(c.changed)
	c.changed = make(chan struct{})
}
