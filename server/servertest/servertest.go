// Package servertest runs paddock in memory, for tests.
//
// The servers are the production code over an in-memory disk and network. They
// start in a few milliseconds and work inside testing/synctest, where a session
// timeout of half a minute passes in no real time. Everything is stopped when
// the test ends.
package servertest

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/link"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/memnet"
)

// patience bounds the waits for a server to start or to be elected.
const patience = time.Minute

// A Server is one in-memory server, or an ensemble whose members are numbered
// from 1. Its methods may be called concurrently, but those that can fail the
// test belong on the test's goroutine.
type Server struct {
	t       testing.TB
	network *memnet.Network
	proxy   func() string

	mu      sync.Mutex
	members []*member
	links   map[*client.Client]*link.Link
}

type member struct {
	cfg     server.Config
	disk    *memfs.FS
	running *server.Server // nil while stopped
}

// An Option changes the settings of each member before it starts. Members,
// addresses and Host are already set, and only a member's Observer may be changed.
type Option func(*server.Config)

// Start starts one server. Its settings are the defaults, except that sessions
// may be as short as 100 ms or as long as an hour, and every four-letter word
// is allowed.
func Start(t testing.TB, opts ...Option) *Server {
	t.Helper()
	return start(t, 1, nil, opts)
}

// StartEnsemble starts n members, set up as by Start, and waits until all serve.
func StartEnsemble(t testing.TB, n int, opts ...Option) *Server {
	t.Helper()
	if n < 1 {
		t.Fatalf("servertest: an ensemble of %d members", n)
	}
	members := make([]server.Member, n)
	for i := range members {
		members[i] = server.Member{ID: i + 1, Host: hostName(i + 1), PeerPort: 2888, ElectionPort: 3888}
	}
	return start(t, n, members, opts)
}

func hostName(id int) string   { return fmt.Sprint("member", id) }
func clientAddr(id int) string { return hostName(id) + ":2181" }

func start(t testing.TB, n int, members []server.Member, opts []Option) *Server {
	t.Helper()
	s := &Server{t: t, network: memnet.New(), links: map[*client.Client]*link.Link{}}
	s.proxy = sync.OnceValue(s.openPorts)
	for id := 1; id <= n; id++ {
		m := &member{disk: memfs.New(), cfg: server.Config{
			DataDir: "/data", ID: id, Members: members, Addr: clientAddr(id), HTTPAddr: server.Off,
			MinSessionTimeout: 100 * time.Millisecond, MaxSessionTimeout: time.Hour, FourLetterWords: []string{"*"},
		}}
		for _, opt := range opts {
			opt(&m.cfg)
		}
		s.members = append(s.members, m)
	}
	t.Cleanup(func() { s.Stop(s.all()...) })
	s.Restart()
	return s
}

func (s *Server) all() (ids []int) {
	for i := range s.members {
		ids = append(ids, i+1)
	}
	return ids
}

func (s *Server) member(id int) *member {
	if id < 1 || id > len(s.members) {
		s.t.Fatalf("servertest: there is no member %d", id)
	}
	return s.members[id-1]
}

// Stop cuts the power of the given members, or of all if none is given. Their
// connections are reset, and their data stays for Restart.
func (s *Server) Stop(ids ...int) {
	if len(ids) == 0 {
		ids = s.all()
	}
	var stopped []*server.Server
	for _, id := range ids {
		m := s.member(id)
		s.mu.Lock()
		if m.running != nil {
			s.network.Host(hostName(id)).Kill()
			stopped, m.running, m.disk = append(stopped, m.running), nil, m.disk.Crash(nil)
		}
		s.mu.Unlock()
	}
	for _, srv := range stopped {
		_ = srv.Close() // it finds its disk gone
	}
}

// Restart stops the given members, or all if none is given, and starts them on
// their data. Nodes and sessions survive. If a majority is then running, Restart
// waits until the members serve, so they must not be isolated.
func (s *Server) Restart(ids ...int) {
	s.t.Helper()
	if len(ids) == 0 {
		ids = s.all()
	}
	s.Stop(ids...)
	var started []*server.Server
	for _, id := range ids {
		m, host := s.member(id), s.network.Host(hostName(id))
		cfg := m.cfg
		cfg.Host.FS, cfg.Host.Listen, cfg.Host.Dial = m.disk, host.Listen, host.Dial
		srv, err := server.Start(cfg)
		if err != nil {
			s.t.Fatalf("servertest: start member %d: %v", id, err)
		}
		s.mu.Lock()
		m.running, started = srv, append(started, srv)
		s.mu.Unlock()
	}
	if len(s.statuses()) <= len(s.members)/2 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for i, srv := range started {
		if err := srv.Ready(ctx); err != nil {
			s.t.Fatalf("servertest: member %d does not serve: %v", ids[i], err)
		}
	}
}

func (s *Server) statuses() (running []server.Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.members {
		if m.running != nil {
			running = append(running, m.running.Status())
		}
	}
	return running
}

// Leader waits until a majority follows one running member, and returns that
// member. For a moment after Isolate that may still be the isolated one.
func (s *Server) Leader() int {
	s.t.Helper()
	poll := time.NewTicker(5 * time.Millisecond)
	defer poll.Stop()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); <-poll.C {
		statuses, followers := s.statuses(), map[int]int{}
		for _, st := range statuses {
			followers[st.Leader]++
		}
		for _, st := range statuses {
			if st.Leader == st.ID && st.Role != "looking" && followers[st.ID] > len(s.members)/2 {
				return st.ID
			}
		}
	}
	s.t.Fatal("servertest: no member leads")
	return 0
}

// Isolate silently cuts a member off from the other members. Its clients still
// reach it, which is the case that makes a lock hard to get right.
func (s *Server) Isolate(id int) { s.toOthers(id, s.network.Partition) }

// Rejoin ends what Isolate began.
func (s *Server) Rejoin(id int) { s.toOthers(id, s.network.Heal) }

func (s *Server) toOthers(id int, change func(a, b string)) {
	s.member(id)
	for _, other := range s.all() {
		if other != id {
			change(hostName(id), hostName(other))
		}
	}
}

// Servers returns a connection string for Dial, which names the given members,
// or all if none is given.
func (s *Server) Servers(ids ...int) string {
	if len(ids) == 0 {
		ids = s.all()
	}
	addrs := make([]string, len(ids))
	for i, id := range ids {
		addrs[i] = clientAddr(id)
	}
	return strings.Join(addrs, ",")
}

// Dial opens an in-memory connection to an address that Servers gave. With
// client.WithDialer, it serves code under test that connects by itself.
func (s *Server) Dial(ctx context.Context, addr string) (net.Conn, error) {
	return s.network.Host("client").Dial(ctx, addr)
}
