package servertest

import (
	"context"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/link"
)

// Client returns a connected client, which is closed when t ends. Its connections
// are in memory and can be given faults, so it takes no dialer and no TLS.
func (s *Server) Client(t testing.TB, opts ...client.Option) *client.Client {
	t.Helper()
	return s.ClientOn(t, nil, opts...)
}

// ClientOn is like Client for a client that knows only the given members.
func (s *Server) ClientOn(t testing.TB, ids []int, opts ...client.Option) *client.Client {
	t.Helper()
	l, err := link.Connect(context.Background(), s.Dial, s.Servers(ids...), opts...)
	if err != nil {
		t.Fatalf("servertest: %v", err)
	}
	t.Cleanup(l.Close)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.links[l.Client] = l
	return l.Client
}

func (s *Server) link(c *client.Client) *link.Link {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.links[c] == nil {
		s.t.Fatal("servertest: the client is not from this server's Client or ClientOn")
	}
	return s.links[c]
}

// Expire ends c's session on the server, and waits until c has noticed, unless
// it is partitioned. The client then starts another session.
//
// No lease can foresee this, so a rival may hold a lock a moment before c's hold
// ends. To see a session time out as it would in production, use Partition.
func (s *Server) Expire(c *client.Client) {
	s.t.Helper()
	if err := s.link(c).Expire(); err != nil {
		s.t.Fatalf("servertest: expire: %v", err)
	}
}

// Partition silently cuts c off from every member until Heal. No socket closes.
func (s *Server) Partition(c *client.Client) { s.link(c).Partition() }

// Heal ends what Partition began.
func (s *Server) Heal(c *client.Client) { s.link(c).Heal() }

// DropNextReply lets c's next request take effect, and breaks the connection in
// place of its reply. Requests that only keep the session alive, or that delete
// the receipt of an earlier write, do not count.
func (s *Server) DropNextReply(c *client.Client) { s.link(c).DropNextReply() }
