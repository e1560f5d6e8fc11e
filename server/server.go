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
		s.serving.Go(s.serveHTTP)
	}
	s.serving.Go(func() {
		<-s.Done() // after a fault too, clients must go elsewhere
		s.front.Close()
	})
	return s, nil
}

func (s *Server) listen() (err error) {
	if s.clients, err = s.cfg.listen("clients", s.cfg.Addr); err != nil {
		return err
	}
	if s.secure, err = s.cfg.listen("TLS clients", s.cfg.SecureAddr); err != nil {
		return err
	} else if s.secure != nil {
		s.secure = tls.NewListener(s.secure, s.cfg.TLS)
	}
	if err := s.listenHTTP(); err != nil {
		return err
	}
	if self, ok := s.cfg.self(); ok {
		if s.cfg.ListenOnAllIPs {
			self.Host = ""
		}
		s.peers, err = s.cfg.listen("the other members", self.PeerAddr())
	}
	return err
}

// listen returns nil for an address that is Off.
func (c Config) listen(whom, addr string) (net.Listener, error) {
	if addr == Off {
		return nil, nil
	}
	l, err := c.Host.Listen(addr)
	if err != nil {
		return nil, fmt.Errorf("open the port for %s: %w", whom, err)
	}
	return l, nil
}

func (s *Server) replicaConfig() replica.Config {
	c := s.cfg
	return replica.Config{
		FS: c.Host.FS, Dir: c.DataDir, LogDir: c.LogDir,
		ID: c.ID, Members: c.Members, FormWithMajority: c.FormWithMajority,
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

// Status is a server's view of itself and its ensemble. Among its fields are ID;
// Role, which is standalone, leader, follower, observer or looking; Leader, an ID
// or 0; Members; and Zxid and Digest, which are equal on members that agree.
type Status = replica.Status

// Status returns the server's role, its leader and how far its data has come.
func (s *Server) Status() Status { return s.replica.Status() }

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
