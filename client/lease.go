package client

import (
	"context"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A lease is the time for which no server can have expired the session. The
// session's mutex guards it.
type lease struct {
	deadline time.Time
	keepers  int
	ctx      context.Context // parent of the contexts handed out; nil if there are none
	cancel   context.CancelCauseFunc
	timer    *time.Timer // set with ctx
}

func (l *lease) end(cause error) {
	l.deadline = time.Time{}
	if l.ctx != nil {
		l.timer.Stop()
		l.cancel(cause)
		l.ctx = nil
	}
}

// leaseFrom returns the end of a lease whose session the leader renewed no
// earlier than t. A twentieth is kept back for clocks that run apart.
func (s *Session) leaseFrom(t time.Time) time.Time { return t.Add(s.timeout() - s.timeout()/20) }

func (s *Session) extendLease(renewed time.Time) {
	if deadline := s.leaseFrom(renewed); deadline.After(s.lease.deadline) {
		s.moveDeadline(deadline)
		s.client.notify()
	}
}

// shortenLease follows a server that has granted less time than the one before.
func (s *Session) shortenLease(renewed time.Time) {
	if deadline := s.leaseFrom(renewed); deadline.Before(s.lease.deadline) {
		s.moveDeadline(deadline)
	}
}

func (s *Session) moveDeadline(deadline time.Time) {
	if s.lease.deadline = deadline; s.lease.ctx != nil {
		s.lease.timer.Reset(time.Until(deadline))
	}
}

func (s *Session) checkLease() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Until(s.lease.deadline) <= 0 {
		s.lease.end(ErrLeaseExpired)
	}
}

// Keep makes the session renew its lease until release is called, at the cost
// of a small write about eight times per timeout. Call it while anything is held
// or waited for. Release may be called more than once.
func (s *Session) Keep() (release func()) {
	add := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.lease.keepers += n
	}
	add(1)
	return sync.OnceFunc(func() { add(-1) })
}

// Lease waits until the session is certainly alive, and returns a context that
// ends before any server can expire it. The cause is then [ErrLeaseExpired],
// [ErrSessionLost] or [ErrClosed], or [ErrNoConnection] under [WithStrictLease].
// Its Err method reads the clock, so it is right even just after a pause of the process.
//
// The lease is renewed only during a [Session.Keep]. Call cancel when done with it.
func (s *Session) Lease(ctx context.Context) (lease context.Context, cancel context.CancelCauseFunc, err error) {
	asked := false
	take := func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		l, left := &s.lease, time.Until(s.lease.deadline)
		if left <= 0 || s.ctx.Err() != nil {
			if s.conn != nil && !asked {
				s.conn.send(newCall(wire.WriteProbe))
				asked = true
			}
			return false
		}
		if l.ctx == nil {
			l.ctx, l.cancel = context.WithCancelCause(s.ctx)
			l.timer = time.AfterFunc(left, s.checkLease)
		}
		lease, cancel = context.WithCancelCause(l.ctx)
		return true
	}
	if !take() {
		defer s.Keep()()
		if err := s.client.await(ctx, s.ctx, nil, take); err != nil {
			return nil, nil, err
		}
	}
	return &leaseContext{lease, s}, cancel, nil
}

// LeaseLeft returns for how long the session is certainly alive if its lease is
// not renewed. Work that cannot watch a context can take it as a time limit.
func (s *Session) LeaseLeft() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return max(time.Until(s.lease.deadline), 0)
}

type leaseContext struct {
	context.Context
	session *Session
}

func (l *leaseContext) Err() error {
	l.session.checkLease()
	return l.Context.Err()
}

// A probeChain works out when the leader last renewed the session, at the latest.
//
// A reply alone proves nothing: a follower that is cut off still answers, and a
// ZooKeeper follower reports its clients' activity only when the leader pings it,
// every half tick, which is at most a quarter of the timeout. So take a probe that
// was answered that long before another was sent. The report of the first reached
// the leader ahead of the second, and a write that commits after the second shows
// that this leader was still in office. A handshake goes to the leader itself.
type probeChain struct {
	proves  time.Time // the renewal that a write sent now will prove by committing
	recent  []probeTimes
	pending *call
	unsent  bool // the writer has yet to take pending
}

type probeTimes struct{ sent, answered time.Time }

func (p *probeChain) add(probe probeTimes, timeout time.Duration) {
	for len(p.recent) > 0 && probe.sent.Sub(p.recent[0].answered) >= timeout/4 {
		p.proves, p.recent = p.recent[0].sent, p.recent[1:]
	}
	p.recent = append(p.recent, probe)
}

// probeLoop sends probes one at a time while the connection lasts, and drops it
// if the server leaves one unanswered.
func (c *conn) probeLoop() {
	s := c.session
	timeout := s.Timeout()
	answered := make(chan struct{}, 1)
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	for c.sendProbe(answered) {
		// Replies come in order, so any reply or progress shows that the probe's turn is nearer.
		for patience := timeout / 6; patience > 0; {
			timer.Reset(patience)
			select {
			case <-answered:
				patience = 0
			case <-timer.C:
				s.mu.Lock()
				if patience = time.Until(c.moved.Add(timeout / 6)); patience <= 0 {
					c.dropLocked(errSilent)
				}
				s.mu.Unlock()
			}
		}
		timer.Reset(timeout / 8)
		select {
		case <-timer.C:
		case <-c.dropped:
		}
	}
}

func (c *conn) sendProbe(answered chan<- struct{}) bool {
	s := c.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if c.broken {
		return false
	}
	// A write also opens each connection. Once it is answered, this server has
	// applied all that will ever be applied of the previous connection's writes.
	req := wire.IdleProbe
	if s.lease.keepers > 0 || !c.ready {
		req = wire.WriteProbe
	}
	k, sent := newCall(req), time.Now()
	k.done = answered
	k.handler = func([]byte) {
		c.probes.add(probeTimes{sent, c.heard}, s.timeout())
		if !c.ready {
			c.ready = true
			s.attach(c)
		}
	}
	c.probes.pending, c.probes.unsent = k, true
	c.send(k)
	return true
}
