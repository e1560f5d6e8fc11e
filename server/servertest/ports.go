package servertest

import (
	"context"
	"io"
	"net"
	"strings"
	"sync"
)

// Addr returns a connection string of real loopback ports, one per member, for
// clients in other processes or languages. The ports open on the first call,
// which must not be inside testing/synctest: real sockets stop its clock.
func (s *Server) Addr() string { return s.proxy() }

func (s *Server) openPorts() string {
	ctx, cancel := context.WithCancel(context.Background())
	var relays sync.WaitGroup
	s.t.Cleanup(func() { cancel(); relays.Wait() })
	var addrs []string
	for _, id := range s.all() {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			s.t.Fatalf("servertest: %v", err)
		}
		addrs = append(addrs, l.Addr().String())
		context.AfterFunc(ctx, func() { l.Close() })
		relays.Go(func() {
			for outer, err := l.Accept(); err == nil; outer, err = l.Accept() {
				relays.Go(func() { s.relay(ctx, outer, id) })
			}
		})
	}
	return strings.Join(addrs, ",")
}

// relay joins a real connection to a member until the member closes its side.
func (s *Server) relay(ctx context.Context, outer net.Conn, id int) {
	defer outer.Close()
	inner, err := s.Dial(ctx, clientAddr(id))
	if err != nil {
		return
	}
	defer context.AfterFunc(ctx, func() { outer.Close(); inner.Close() })()
	var inward sync.WaitGroup
	inward.Go(func() {
		_, _ = io.Copy(inner, outer) // either side's failure ends the connection
		inner.Close()
	})
	_, _ = io.Copy(outer, inner)
	outer.Close()
	inward.Wait()
}
