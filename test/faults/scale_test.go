package faults

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

var full = flag.Bool("full", false, "run the tests of scale at full size, and those of the limits on totals")

// scaled returns n under -full, and otherwise a fiftieth of it.
func scaled(n int) int {
	if *full {
		return n
	}
	return n / 50
}

// A cost is what a job took from the servers, all members together.
type cost struct{ cpuSeconds, peakMiB float64 }

func spent(t *testing.T, c *cluster.Cluster) (total cost) {
	t.Helper()
	for _, m := range c.Members {
		total.cpuSeconds += metrics(t, m)[cpuSeconds]
		total.peakMiB += peakMemory(t, m)
	}
	return total
}

// scale runs a job at a fiftieth of its size. With -full it runs a tenth and
// then the whole, which may cost twice as much for each item. The job returns
// what the servers have spent since they started.
func scale(t *testing.T, members, memoryCap, size int, job func(t *testing.T, c *cluster.Cluster, n int) cost) {
	run := func(n int) (took cost) {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			c := startCapped(t, members, memoryCap, nil)
			before := spent(t, c)
			after := job(t, c, n)
			took = cost{after.cpuSeconds - before.cpuSeconds, after.peakMiB - before.peakMiB}
			t.Logf("%.2f s of CPU, %.0f MiB", took.cpuSeconds, took.peakMiB)
		})
		return took
	}
	if !*full {
		run(scaled(size))
	} else if tenth, whole := run(size/10), run(size); whole.cpuSeconds > 20*tenth.cpuSeconds || whole.peakMiB > 20*tenth.peakMiB {
		t.Errorf("the cost is not linear: %+v for a tenth, and %+v for the whole", tenth, whole)
	}
}

// each calls f with 0 to n-1, a hundred at a time.
func each(n int, f func(i int) error) error {
	var g errgroup.Group
	g.SetLimit(100)
	for i := range n {
		g.Go(func() error { return f(i) })
	}
	return g.Wait()
}

// idle has each connection probe as an idle SDK client does by default, and
// returns the servers' CPU time.
func idle(t *testing.T, c *cluster.Cluster, conns []*raw.Conn) float64 {
	const interval = client.DefaultSessionTimeout / 8
	probes := 1
	if *full {
		probes = 16
	}
	before, entries := spent(t, c), metrics(t, c.Members[0])["paddock_applied_index"]
	var g errgroup.Group
	for _, conn := range conns {
		g.Go(func() (err error) {
			for i, wait := 0, rand.N(interval); i < probes && err == nil && sleep(t.Context(), wait); i, wait = i+1, interval {
				_, err = conn.Do(wire.IdleProbe)
			}
			return err
		})
	}
	testkit.Must(t, g.Wait())
	took := spent(t, c).cpuSeconds - before.cpuSeconds
	t.Logf("the probes of %v: %.2f s of CPU, %.0f log entries", time.Duration(probes)*interval, took, metrics(t, c.Members[0])["paddock_applied_index"]-entries)
	return took
}

// Each session makes a node, idles, and is closed.
func TestScaleOfSessions(t *testing.T) {
	scale(t, 3, 1024*mib, 10_000, func(t *testing.T, c *cluster.Cluster, n int) cost {
		conns, ctx := make([]*raw.Conn, n), testkit.Bounded(t)
		testkit.Must(t, each(n, func(i int) (err error) {
			if conns[i], err = raw.Dial(ctx, c.Members[i%3].Addr, raw.Session{Timeout: time.Hour}); err == nil {
				_, err = conns[i].Do(raw.Create(fmt.Sprint("/session-", i), nil, wire.ModeEphemeral))
			}
			return err
		}))
		awaitMetric(t, c.Members[0], "paddock_ephemeral_nodes", n)
		idling := idle(t, c, conns)
		testkit.Must(t, each(n, func(i int) error { return conns[i].End() }))
		awaitMetric(t, c.Members[0], "paddock_sessions", 0)
		took := spent(t, c)
		took.cpuSeconds -= idling
		return took
	})
}

// Ten connections watch each node, and every watch fires.
func TestScaleOfWatches(t *testing.T) {
	scale(t, 1, 1024*mib, 1_000_000, func(t *testing.T, c *cluster.Cluster, n int) cost {
		m, nodes := c.Members[0], n/10
		writer, path := dial(t, m), func(i int) string { return fmt.Sprint("/watched-", i) }
		testkit.Must(t, pipeline(writer, nodes, func(i int) wire.Request { return raw.Create(path(i), nil, wire.ModePersistent) }))
		var watchers errgroup.Group
		for range 10 {
			conn := dial(t, m)
			testkit.Must(t, pipeline(conn, nodes, func(i int) wire.Request { return wire.Request{Op: wire.OpGetData, Path: path(i), Watch: true} }))
			watchers.Go(func() error {
				for i := range nodes {
					if event, err := conn.NextEvent(); err != nil || event.Path != path(i) {
						return errors.Join(fmt.Errorf("event %d is %+v", i, event), err)
					}
				}
				return nil
			})
		}
		awaitMetric(t, m, "paddock_watches", n)
		testkit.Must(t, pipeline(writer, nodes, func(i int) wire.Request { return raw.Set(path(i), nil) }))
		testkit.Must(t, watchers.Wait())
		awaitMetric(t, m, "paddock_watches", 0)
		return spent(t, c)
	})
}

// The nodes have 100 bytes each and one parent. They must all be there after a kill.
func TestScaleOfNodes(t *testing.T) {
	scale(t, 1, 3072*mib, 3_000_000, func(t *testing.T, c *cluster.Cluster, n int) cost {
		m, data := c.Members[0], make([]byte, 100)
		conn := dial(t, m)
		do(t, conn, raw.Create("/parent", nil, wire.ModePersistent))
		testkit.Must(t, pipeline(conn, n, func(int) wire.Request { return raw.Create("/parent/n-", data, wire.ModeSequential) }))
		took := spent(t, c)
		m.Kill()
		testkit.Must(t, c.Start(testkit.Bounded(t)))
		t.Logf("the restart: %+v", spent(t, c))
		if got := do(t, dial(t, m), raw.Get("/parent")).Stat.NumChildren; int(got) != n {
			t.Errorf("%d of %d nodes are left", got, n)
		}
		return took
	})
}

// Each waiter has a session of its own. All stand in line before the first holder lets go.
func TestScaleOfWaiters(t *testing.T) {
	scale(t, 3, 512*mib, 1000, func(t *testing.T, c *cluster.Cluster, n int) cost {
		// Probes are rare, so that the cost does not depend on how long the job takes.
		patient, ctx := client.WithSessionTimeout(time.Hour), testkit.Bounded(t)
		hold := acquire(t, connect(t, c.ConnectString(), patient), "/line")
		var waiters errgroup.Group
		var holder atomic.Pointer[lock.Hold]
		holder.Store(hold)
		for range n {
			waiters.Go(func() error {
				waiter, err := client.Connect(ctx, c.ConnectString(), patient)
				if err != nil {
					return err
				}
				defer waiter.Close()
				h, err := lock.New(waiter, "/line").Lock(ctx)
				if err != nil {
					return err
				}
				if last := holder.Swap(h); last.Context().Err() == nil || last.Token() >= h.Token() {
					t.Errorf("token %d holds, and the context of token %d says %v", h.Token(), last.Token(), last.Context().Err())
				}
				return h.Unlock(ctx)
			})
		}
		awaitMetric(t, c.Members[0], "paddock_ephemeral_nodes", n+1)
		testkit.Must(t, hold.Unlock(ctx))
		testkit.Must(t, waiters.Wait())
		var events float64
		for _, m := range c.Members {
			events += metrics(t, m)["paddock_watch_events_total"]
		}
		if events > 3*float64(n) {
			t.Errorf("%v events woke %d waiters", events, n)
		}
		return spent(t, c)
	})
}
