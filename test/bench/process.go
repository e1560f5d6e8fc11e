package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

// The measures of this file kill, start and look into server processes.

// firstWrite connects until a write succeeds, and returns that connection.
func firstWrite(ctx context.Context, addr string, session raw.Session) (*raw.Conn, error) {
	for tick := time.Tick(time.Millisecond); ctx.Err() == nil; <-tick {
		// A ZooKeeper that is starting may accept a connection and never answer.
		soon, cancel := context.WithTimeout(ctx, 250*time.Millisecond)
		c, err := raw.Dial(soon, addr, session)
		cancel()
		if err != nil {
			continue
		}
		if _, err = c.Do(raw.Create("/first-", nil, wire.ModeEphemeralSequential)); err == nil {
			return c, nil
		}
		c.Close()
	}
	return nil, context.Cause(ctx)
}

// failover times from kill -9 of the leader to the next write of a follower's client.
func failover(ctx context.Context, s *site) (float64, error) {
	leader, err := s.cluster.Leader(ctx)
	if err != nil {
		return 0, err
	}
	c, err := firstWrite(ctx, s.addr(s.sites%2), raw.Session{}) // each follower in turn
	if err != nil {
		return 0, err
	}
	start := time.Now()
	leader.Kill()
	if _, err = c.Do(raw.Create("/next-", nil, wire.ModeEphemeralSequential)); err != nil {
		c.Close()
		if c, err = firstWrite(ctx, s.addr(s.sites%2), c.Session); err != nil {
			return 0, err
		}
	}
	took := millisSince(start)
	return took, errors.Join(c.End(), s.cluster.Start(ctx))
}

// onOwnServer makes a measure that has a server to itself, holding the given
// number of nodes. One that is to be empty has not been started.
func onOwnServer(nodes int, f func(context.Context, *site, *cluster.Member) (float64, error)) measure {
	return func(ctx context.Context, s *site) (_ float64, err error) {
		if _, err := cluster.Binary(); err != nil {
			return 0, err
		}
		if s.cluster, err = cluster.New(shape{members: 1}.options(s.kind)); err != nil {
			return 0, err
		}
		defer s.cluster.Close()
		if s.addrs = s.cluster.Addrs(); nodes > 0 {
			if err := errors.Join(s.cluster.Start(ctx), fill(ctx, s, "/nodes", s.size(nodes))); err != nil {
				return 0, err
			}
		}
		return f(ctx, s, s.cluster.Members[0])
	}
}

// startUp kills the server, and times from starting it to its first write.
func startUp(ctx context.Context, _ *site, m *cluster.Member) (float64, error) {
	m.Kill()
	start := time.Now()
	if err := m.Start(); err != nil {
		return 0, err
	}
	c, err := firstWrite(ctx, m.Addr, raw.Session{})
	if err != nil {
		return 0, err
	}
	return millisSince(start), c.Close()
}

func residentMemory(_ context.Context, _ *site, m *cluster.Member) (float64, error) {
	process, err := procfs.NewProc(m.Pid())
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return float64(stat.ResidentMemory()) / (1 << 20), err
}

// duringSnapshot writes until the server starts a snapshot, and returns the p99
// of one client's writes for as long as the snapshot's file grows.
func duringSnapshot(ctx context.Context, s *site, m *cluster.Member) (float64, error) {
	c, err := s.dial(ctx, 0)
	if err != nil {
		return 0, err
	}
	defer c.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var grew atomic.Int64 // when a snapshot last did, in Unix nanoseconds
	grew.Store(time.Now().UnixNano())
	go watchSnapshots(ctx, m.DataDir, &grew)
	growing := func() bool { return time.Since(time.Unix(0, grew.Load())) < 300*time.Millisecond }
	for growing() { // one that the filling began
		<-time.After(10 * time.Millisecond)
	}

	value := noise(1000)
	p := &pipe{Conn: c, depth: 100, next: func() wire.Request { return raw.Set("/nodes", value) }}
	for err == nil && !growing() {
		err = errors.Join(p.step(ctx), ctx.Err())
	}
	if err := errors.Join(err, p.drain()); err != nil {
		return 0, fmt.Errorf("wait for a snapshot: %w", err)
	}
	writes, during, seen := 0, 1, grew.Load()
	took, err := timings(ctx, do(c, raw.Set("/nodes", value[:100])), func() bool {
		if writes++; grew.Load() != seen {
			during, seen = writes, grew.Load()
		}
		return growing()
	})
	return quantile(took[:min(during, len(took))], 0.99), err
}

func watchSnapshots(ctx context.Context, dir string, grew *atomic.Int64) {
	var last int64
	for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
		var size int64
		_ = filepath.Walk(dir, func(_ string, file fs.FileInfo, err error) error {
			if err == nil && strings.HasPrefix(file.Name(), "snapshot") { // files come and go
				size += file.Size()
			}
			return nil
		})
		if size > last {
			grew.Store(time.Now().UnixNano())
		}
		last = size
	}
}
