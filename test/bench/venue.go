package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

// A shape describes the servers of a table.
type shape struct {
	members  int // 0 if each measure starts its own
	slowDisk bool
	secure   bool
	http     bool
}

// options gives both kinds of server the same zoo.cfg, and ZooKeeper the JVM's defaults.
func (sh shape) options(kind cluster.Kind) cluster.Options {
	return cluster.Options{
		Kind: kind, Size: sh.members, Secure: sh.secure, HTTP: sh.http && kind == cluster.Paddock, JVM: []string{},
		Keys: map[string]string{"maxSessionTimeout": "600000"},
	}
}

// A venue is the running servers of one table.
type venue struct {
	settings
	java     *jvm
	clusters map[cluster.Kind]*cluster.Cluster
	etcd     *etcdCluster
	tls      *tls.Config
	prepared map[string]bool
	sites    int
	cleanUps []func()
}

func (s settings) openVenue(ctx context.Context, t table, java *jvm) (_ *venue, err error) {
	v := &venue{settings: s, java: java, clusters: map[cluster.Kind]*cluster.Cluster{}, prepared: map[string]bool{}}
	defer func() {
		if err != nil {
			v.close()
		}
	}()
	var keys map[string]string
	if t.shape.secure {
		if keys, err = v.makeCertificate(); err != nil {
			return nil, err
		}
	}
	for _, e := range s.entrants {
		switch {
		case t.shape.members == 0 || !t.has(e) || e == sdkOnZooKeeper:
		case e == etcd:
			v.etcd, err = startEtcd(ctx, t.shape.members)
			v.cleanUps = append(v.cleanUps, v.etcd.close)
		default:
			err = errors.Join(v.start(ctx, t.shape, e.kind(), keys), v.warmUp(ctx, e, t))
		}
		if err != nil {
			return nil, fmt.Errorf("start %s: %w", e, err)
		}
	}
	return v, nil
}

func (e entrant) kind() cluster.Kind {
	if e == paddock {
		return cluster.Paddock
	}
	return cluster.ZooKeeper
}

func (v *venue) start(ctx context.Context, sh shape, kind cluster.Kind, keys map[string]string) error {
	opts := sh.options(kind)
	maps.Copy(opts.Keys, keys)
	if sh.slowDisk {
		program, err := slowDisk()
		if err != nil {
			return err
		}
		opts.Wrap = func(_ int, argv []string) []string { return slices.Insert(argv, 0, program) }
	}
	c, err := cluster.Start(ctx, opts)
	if err != nil {
		return err
	}
	v.clusters[opts.Kind] = c
	ctx, cancel := context.WithCancel(ctx)
	var nudging sync.WaitGroup
	for _, m := range c.Members {
		nudging.Go(func() { nudge(ctx, m.Addr) })
	}
	v.cleanUps = append(v.cleanUps, func() { cancel(); nudging.Wait(); c.Close() })
	return nil
}

// nudge pings a member ten times a second. Without some other traffic, a member
// of ZooKeeper 3.8.0 now and then leaves a lone client's request unanswered.
func nudge(ctx context.Context, addr string) {
	var conn *raw.Conn
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
		if conn == nil {
			conn, _ = raw.Dial(ctx, addr, raw.Session{}) // a member may be down
		} else if _, err := conn.Do(wire.Request{Op: wire.OpPing}); err != nil {
			conn.Close()
			conn = nil
		}
	}
	if conn != nil {
		conn.Close()
	}
}

// warmUp gives the JIT compiler every kind of request to work on.
func (v *venue) warmUp(ctx context.Context, e entrant, t table) error {
	if e != zooKeeper || v.clusters[e.kind()] == nil {
		return nil
	}
	loads := []measure{pipelined(24, 32, 50, 100), pipelined(64, 1, 0, 100), textbookLock(9)}
	if t.has(sdkOnZooKeeper) {
		loads = append(loads, curator("lock", 9, 9), curator("own-lock", 9, 64))
	}
	for i, end := 0, time.Now().Add(v.warm); time.Now().Before(end); i++ {
		if _, err := loads[i%len(loads)](ctx, v.site(ctx, e)); err != nil {
			return err
		}
	}
	return nil
}

func (v *venue) close() {
	for _, cleanUp := range slices.Backward(v.cleanUps) {
		cleanUp()
	}
}

// A site is what one measurement runs on.
type site struct {
	*venue
	kind    cluster.Kind
	cluster *cluster.Cluster
	addrs   []string // the leader's is last, so that a lone client has a follower
	root    string   // a path that nothing has used
}

func (v *venue) site(ctx context.Context, e entrant) *site {
	v.sites++
	s := &site{venue: v, kind: e.kind(), cluster: v.clusters[e.kind()], root: fmt.Sprint("/bench", v.sites)}
	if s.cluster == nil || e == etcd {
		return s
	}
	leader, _ := s.cluster.Leader(ctx) // without one, the measure fails
	for _, leads := range []bool{false, true} {
		for _, m := range s.cluster.Members {
			if (m == leader) == leads {
				s.addrs = append(s.addrs, m.Addr)
				if v.tls != nil {
					s.addrs[len(s.addrs)-1] = m.SecureAddr
				}
			}
		}
	}
	return s
}

// addr spreads clients over the members.
func (s *site) addr(client int) string { return s.addrs[client%len(s.addrs)] }

// size is n, or less in a trial run.
func (s *site) size(n int) int { return max(n/s.shrink, 1) }

// fixture returns a path with n children of 100 bytes, which all rounds share.
func (s *site) fixture(ctx context.Context, n int) (string, error) {
	path := fmt.Sprint("/fixture", n)
	if key := string(s.kind) + path; !s.prepared[key] {
		s.prepared[key] = true
		return path, fill(ctx, s, path, n)
	}
	return path, nil
}
