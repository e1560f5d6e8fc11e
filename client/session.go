package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A Session is one session with the ensemble: the owner of ephemeral nodes and
// watches. It moves between servers, but once it has ended it stays ended.
//
// Its calls ignore the retry policy. They wait for a connection until their
// context or the session ends, which it does after a whole timeout without one.
type Session struct {
	Nodes

	ctx         context.Context
	cancel      context.CancelCauseFunc
	established atomic.Bool // a connection has been ready

	mu      sync.Mutex           // guards the rest, and the queues of every conn; never held across I/O
	granted wire.ConnectResponse // id, password and timeout
	conn    *conn                // nil unless one is ready for requests
	zxid    int64                // the latest change whose watch events have all arrived
	giveUp  *time.Timer          // runs while there is no connection
	lease   lease
	watches watchTable
	litter  litter
}

func newSession(c *Client) *Session {
	s := &Session{watches: watchTable{once: map[watchKey][]*Watch{}, trees: map[string][]*treeWatch{}}}
	s.Nodes = Nodes{client: c, session: s}
	s.ctx, s.cancel = context.WithCancelCause(c.ctx)
	s.granted.TimeoutMillis = int32(c.timeout.Milliseconds())
	return s
}

// ID returns the id that the session's ephemeral nodes show as their owner.
func (s *Session) ID() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.granted.SessionID
}

// Timeout returns the timeout that the server granted.
func (s *Session) Timeout() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.timeout()
}

func (s *Session) timeout() time.Duration {
	return time.Duration(s.granted.TimeoutMillis) * time.Millisecond
}

// Client returns the client that the session belongs to.
func (s *Session) Client() *Client { return s.client }

// Done is closed when the client learns that the session has ended. That can be
// long after the fact, so guard work with [Session.Lease] instead.
func (s *Session) Done() <-chan struct{} { return s.ctx.Done() }

// Err returns nil until Done is closed, and then an error that matches
// [ErrSessionLost], [ErrClosed] or [ErrAuthFailed].
func (s *Session) Err() error { return context.Cause(s.ctx) }

func (s *Session) endLocked(cause error) {
	if s.ctx.Err() == nil && s.established.Load() {
		s.client.publish(Lost)
	}
	s.cancel(cause)
}

func (s *Session) connected() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.conn != nil && s.ctx.Err() == nil
}

// attach opens c to requests. The caller holds s.mu.
func (s *Session) attach(c *conn) {
	if s.ctx.Err() != nil {
		return
	}
	s.conn = c
	s.freeStopped()
	s.tidy()
	if s.established.Swap(true) {
		s.giveUp.Stop()
		s.client.publish(Reconnected)
	} else {
		s.client.publish(Connected)
	}
}

// detach notes that the ready connection has broken. The caller holds s.mu.
func (s *Session) detach() {
	heard := s.conn.heard
	s.conn = nil
	s.watches.resetTrees()
	if s.ctx.Err() != nil {
		return
	}
	if s.client.strict {
		s.lease.end(ErrNoConnection)
	}
	s.client.publish(Suspended)
	var timer *time.Timer
	timer = time.AfterFunc(time.Until(heard.Add(s.timeout())), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.conn == nil && s.giveUp == timer {
			s.endLocked(errGivenUp)
		}
	})
	s.giveUp = timer
}

// run keeps the session connected until it ends, and then frees all that it has.
func (s *Session) run() {
	t := startTransport(s)
	<-s.ctx.Done()
	s.mu.Lock()
	s.lease.end(s.Err())
	s.watches.resetAll()
	if s.giveUp != nil {
		s.giveUp.Stop()
	}
	s.mu.Unlock()
	t.close()
}

// bury closes a session that was given up, once s has found a server. The old
// one may live on there, and rivals would wait for its nodes to time out.
func (s *Session) bury(old *Session) {
	var addr string
	err := s.client.await(s.ctx, s.ctx, nil, func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.conn != nil {
			addr = s.conn.addr
		}
		return addr != ""
	})
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(s.client.ctx, old.timeout())
	defer cancel()
	socket, err := s.client.open(ctx, addr)
	if err == nil {
		context.AfterFunc(ctx, func() { abort(socket) })
		err = wire.EndSession(socket, old.granted)
	}
	if err != nil {
		s.client.log.Debug("left the previous session to time out", "error", err)
	}
}
