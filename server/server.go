// Package server runs a paddock server inside a Go program. The server speaks
// the ZooKeeper protocol, keeps its data on disk, and with others like it forms
// an ensemble that works while a majority is up.
//
// For tests, package servertest runs the same server in memory.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"

	"github.com/paddock-zk/paddock/internal/version"
	"github.com/paddock-zk/paddock/server/internal/front"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/replica"
	"github.com/paddock-zk/paddock/server/internal/web"
)

// ErrClosed is the Err of a server that was closed.
var ErrClosed = replica.ErrClosed

// A Server is a running server. It is safe for concurrent use.
type Server struct {
	cfg       Config
	replica   *replica.Replica
	front     *front.Front
	syncTimes web.SyncTimes

	clients, secure, peers, http net.Listener // nil if off
	serving                      sync.WaitGroup
	close                        func() error
}

// Start opens the data directory and the ports, and returns. The server turns
// clients away until it is Ready, which for a member of an ensemble takes the
// others; clients try again by themselves.
func Start(cfg Config) (_ *Server, err error) {
	if cfg, err = cfg.resolve(); err != nil {
		return nil, err
	}
	s := &Server{cfg: cfg, syncTimes: web.NewSyncTimes()}
	s.close = sync.OnceValue(s.shutDown)
	defer func() {
		if err != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if err := s.listen(); err != nil {
		return nil, err
	}
	// Only now is it safe to advise an import: ZooKeeper has left its ports.
	if err := cfg.checkNotZooKeeper(); err != nil {
		return nil, err
	}
	if s.replica, err = replica.New(s.replicaConfig()); err != nil {
		return nil, err
	}
	if err := s.cfg.keepSecret(); err != nil { // now that the directory is locked
		return nil, err
	}
	s.front = front.New(s.replica, s.frontConfig())
	s.replica.Start(s.front)
	for _, l := range []net.Listener{s.clients, s.secure} {
		if l != nil {
			s.serving.Go(func() { s.front.Serve(l) })
		}
	}
	if s.http != nil {
		s.serving.Go(func() { web.New(s.webConfig()).Serve(s.http) })
	}
	s.serving.Go(func() {
		<-s.Done() // after a fault too, clients must go elsewhere
		s.front.Close()
	})
	return s, nil
}

func (s *Server) listen() (err error) {
	c := s.cfg
	if s.clients, err = c.listen("clients", c.Addr, nil); err != nil {
		return err
	}
	if s.secure, err = c.listen("TLS clients", c.SecureAddr, c.TLS); err != nil {
		return err
	}
	if s.http, err = c.listen("HTTP", c.HTTPAddr, c.HTTPTLS); err != nil {
		return fmt.Errorf("%w; HTTPAddr (--http-addr, or admin.serverPort in zoo.cfg) picks another", err)
	}
	if self, ok := c.self(); ok {
		if c.ListenOnAllIPs {
			self.Host = ""
		}
		s.peers, err = c.listen("the other members", self.PeerAddr(), nil)
	}
	return err
}

// listen returns nil for an address that is Off. Without secure, the port is plain.
func (c Config) listen(whom, addr string, secure *tls.Config) (net.Listener, error) {
	if addr == Off {
		return nil, nil
	}
	l, err := c.Host.Listen(addr)
	if err != nil {
		return nil, fmt.Errorf("open the port for %s: %w", whom, err)
	}
	if secure != nil {
		l = tls.NewListener(l, secure)
	}
	return l, nil
}

func (s *Server) replicaConfig() replica.Config {
	c := s.cfg
	return replica.Config{
		FS: c.Host.FS, Dir: c.DataDir, LogDir: c.LogDir,
		ID: c.ID, Members: convert[member.Member](c.Members), FormWithMajority: c.FormWithMajority,
		Peers: s.peers, Dial: c.Host.Dial, TLS: c.secret.TLS(),
		SnapshotBytes: c.SnapshotBytes, SweepInterval: c.ContainerCheckInterval, Logger: c.Logger, OnSync: s.syncTimes.Observe,
	}
}

func (s *Server) frontConfig() front.Config {
	c := s.cfg
	return front.Config{
		Logger: c.Logger, MinSessionTimeout: c.MinSessionTimeout, MaxSessionTimeout: c.MaxSessionTimeout,
		MaxFrame: c.MaxFrame, MaxConnections: c.MaxConnections, MaxConnectionsPerIP: c.MaxConnectionsPerIP,
		DisableTTL: c.DisableTTL, Reconfig: c.Reconfig,
		X509: s.secure != nil, SASLUsers: c.SASLUsers, RequireAuth: c.RequireAuth, SkipACL: c.SkipACL,
		SuperDigest: c.SuperDigest, SuperSASLUsers: c.SuperSASLUsers, SuperX509: c.SuperX509, Secret: c.secret,
		FourLetterWords: c.FourLetterWords, Version: version.String(), DirSizes: s.replica.DiskUse,
		Settings: []string{
			"clientPort=" + port(s.clients),
			"secureClientPort=" + port(s.secure),
			"dataDir=" + c.DataDir,
			"dataLogDir=" + c.LogDir,
			fmt.Sprint("tickTime=", c.Tick.Milliseconds()),
			fmt.Sprint("maxClientCnxns=", c.MaxConnectionsPerIP),
			fmt.Sprint("minSessionTimeout=", c.MinSessionTimeout.Milliseconds()),
			fmt.Sprint("maxSessionTimeout=", c.MaxSessionTimeout.Milliseconds()),
			fmt.Sprint("serverId=", c.ID),
		},
	}
}

func (s *Server) webConfig() web.Config {
	c := s.cfg
	return web.Config{
		Front: s.front, Replica: s.replica, SyncTimes: s.syncTimes, Logger: c.Logger, Hosts: c.HTTPHosts, Pprof: c.Pprof,
		MaxFrame: c.MaxFrame, MaxConnections: c.MaxConnections, MaxConnectionsPerIP: c.MaxConnectionsPerIP,
	}
}

func port(l net.Listener) string {
	if l == nil {
		return "-1"
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func address(l net.Listener) string {
	if l == nil {
		return ""
	}
	return l.Addr().String()
}

// Addr returns the address that clients connect to, or "" if that port is off.
func (s *Server) Addr() string { return address(s.clients) }

// SecureAddr returns the address for clients over TLS, or "" if that port is off.
func (s *Server) SecureAddr() string { return address(s.secure) }

// HTTPAddr returns the address of REST, metrics and the dashboard, or "" if that port is off.
func (s *Server) HTTPAddr() string { return address(s.http) }

// Ready waits until the server first serves clients. It fails if the server
// stops first, as it does when its data turns out to be damaged.
func (s *Server) Ready(ctx context.Context) error {
	select {
	case <-s.replica.Ready():
		return nil
	case <-s.Done():
		return s.Err()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Status is a server's view of itself and its ensemble.
type Status struct {
	ID      int
	Role    string   // standalone, leader, follower, observer, or looking while not serving
	Leader  int      // an ID, or 0 if there is none
	Term    uint64   // Raft's, which rises with each election
	Members []Member // empty for a server that stands alone
	Applied uint64   // the index of the last log entry applied
	Zxid    int64    // of the last write applied
	Digest  uint64   // of the tree, equal on members that agree at the same Zxid
}

// Status returns the server's role, its leader and how far its data has come.
func (s *Server) Status() Status {
	r := s.replica.Status()
	return Status{
		ID: r.ID, Role: r.Role, Leader: r.Leader, Term: r.Term, Members: convert[Member](r.Members),
		Applied: r.Applied, Zxid: r.Zxid, Digest: r.Digest,
	}
}

// Done is closed when the server stops serving for good: at Close, or on a
// fault such as a failed write to its disk. Close must still be called.
func (s *Server) Done() <-chan struct{} { return s.replica.Context().Done() }

// Err returns nil until Done is closed, and then ErrClosed or the fault.
func (s *Server) Err() error { return context.Cause(s.replica.Context()) }

// Close stops the server, handing over leadership if it leads, and waits for
// its goroutines. Sessions live on, on other members or after a restart. Close
// may be called twice.
func (s *Server) Close() error { return s.close() }

func (s *Server) shutDown() (err error) {
	if s.replica != nil {
		err = s.replica.Close()
	}
	for _, l := range []net.Listener{s.clients, s.secure, s.peers, s.http} {
		if l != nil {
			l.Close()
		}
	}
	s.serving.Wait()
	return err
}
