package peer

import (
	"net"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/server/internal/tcp"
)

// A socket is a connection whose writes never block, and whose reads give up
// on a peer that stays silent. It lies beneath TLS, which then never blocks either.
type socket struct {
	net.Conn
	patience time.Duration // for one read
	deadline time.Time

	mu       sync.Mutex
	drained  sync.Cond
	draining bool
	backlog  []byte
}

func newSocket(raw net.Conn) *socket {
	s := &socket{Conn: raw, patience: Timeout}
	s.drained.L = &s.mu
	return s
}

// Read moves the deadline only now and then, since that can wake another thread.
func (s *socket) Read(p []byte) (int, error) {
	if due := time.Now().Add(s.patience); due.After(s.deadline) {
		s.deadline = due.Add(Timeout / 8)
		_ = s.SetReadDeadline(s.deadline) // fails only when closed, which the read reports
	}
	return s.Conn.Read(p)
}

// Write sends what the kernel takes at once, and leaves the rest to drain.
func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sent := 0
	if eager, ok := s.Conn.(tcp.EagerWriter); ok && !s.draining {
		sent = eager.WriteNow(p)
	}
	if s.backlog = append(s.backlog, p[sent:]...); len(s.backlog) > 0 && !s.draining {
		s.draining = true
		go s.drain()
	}
	return len(p), nil
}

// drain sends the backlog. It closes the connection if the peer does not keep up.
func (s *socket) drain() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.backlog) > 0 {
		p := s.backlog
		s.backlog = nil
		s.mu.Unlock()
		_ = s.SetWriteDeadline(time.Now().Add(Timeout + time.Duration(len(p))*time.Microsecond))
		if _, err := s.Conn.Write(p); err != nil {
			s.Close()
		}
		_ = s.SetWriteDeadline(time.Time{})
		s.mu.Lock()
	}
	s.draining = false
	s.drained.Broadcast()
}

// wait returns when the backlog is gone, and fails if the connection is too.
func (s *socket) wait() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.draining {
		s.drained.Wait()
	}
	return s.SetWriteDeadline(time.Time{})
}
