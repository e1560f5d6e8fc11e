package faults

import (
	"errors"
	"flag"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

var full = flag.Bool("full", false, "run the tests of scale at full size, and those of the limits on totals")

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
		run(size / 50)
	} else if tenth, whole := run(size/10), run(size); whole.cpuSeconds > 20*tenth.cpuSeconds || whole.peakMiB > 20*tenth.peakMiB {
		t.Errorf("the cost is not linear: %+v for a tenth, and %+v for the whole", tenth, whole)
	}
}

// crowd connects n SDK clients and calls each with every one, a hundred at a time.
func crowd(t *testing.T, c *cluster.Cluster, n int, each func(i int, c *client.Client) error) []*client.Client {
	t.Helper()
	clients, ctx := make([]*client.Client, n), bounded(t)
	t.Cleanup(func() { closeAll(clients) })
	var g errgroup.Group
	g.SetLimit(100)
	for i := range clients {
		g.Go(func() (err error) {
			if clients[i], err = client.Connect(ctx, c.ConnectString()); err != nil {
				return err
			}
			return each(i, clients[i])
		})
	}
	must(t, g.Wait())
	return clients
}

func closeAll(clients []*client.Client) {
	var g errgroup.Group
	g.SetLimit(100)
	for _, c := range clients {
		if c != nil {
			g.Go(c.Close)
		}
	}
	_ = g.Wait() // a session that was not closed expires
}

// Each session makes a node, and all are then left idle with the SDK's defaults.
func TestScaleOfSessions(t *testing.T) {
	scale(t, 3, 1024*mib, 10_000, func(t *testing.T, c *cluster.Cluster, n int) cost {
		clients := crowd(t, c, n, func(i int, c *client.Client) error {
			_, err := c.Create(t.Context(), fmt.Sprint("/session-", i), nil, client.Ephemeral)
			return err
		})
		if *full {
			const idle = 30 * time.Second
			before, entries := spent(t, c), metrics(t, c.Members[0])["paddock_applied_index"]
			sleep(t.Context(), idle)
			t.Logf("idle for %v: %.2f s of CPU, %.0f log entries", idle, spent(t, c).cpuSeconds-before.cpuSeconds,
				metrics(t, c.Members[0])["paddock_applied_index"]-entries)
		}
		awaitMetric(t, c.Members[0], "paddock_ephemeral_nodes", n)
		closeAll(clients)
		awaitMetric(t, c.Members[0], "paddock_sessions", 0)
		return spent(t, c)
	})
}

// Ten connections watch each node, and every watch fires.
func TestScaleOfWatches(t *testing.T) {
	scale(t, 1, 1024*mib, 1_000_000, func(t *testing.T, c *cluster.Cluster, n int) cost {
		m, nodes := c.Members[0], n/10
		writer, path := dial(t, m), func(i int) string { return fmt.Sprint("/watched-", i) }
		must(t, pipeline(writer, nodes, func(i int) wire.Request { return raw.Create(path(i), nil, wire.ModePersistent) }))
		var watchers errgroup.Group
		for range 10 {
			conn := dial(t, m)
			must(t, pipeline(conn, nodes, func(i int) wire.Request { return wire.Request{Op: wire.OpGetData, Path: path(i), Watch: true} }))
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
		must(t, pipeline(writer, nodes, func(i int) wire.Request { return raw.Set(path(i), nil) }))
		must(t, watchers.Wait())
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
		must(t, pipeline(conn, n, func(int) wire.Request { return raw.Create("/parent/n-", data, wire.ModeSequential) }))
		took := spent(t, c)
		m.Kill()
		must(t, c.Start(bounded(t)))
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
		first, ctx := connect(t, c.ConnectString()), bounded(t)
		hold := acquire(t, first, "/line")
		var waiters errgroup.Group
		var holder atomic.Pointer[lock.Hold]
		holder.Store(hold)
		crowd(t, c, n, func(_ int, c *client.Client) error {
			waiters.Go(func() error {
				h, err := lock.New(c, "/line").Lock(ctx)
				if err != nil {
					return err
				}
				if last := holder.Swap(h); last.Context().Err() == nil || last.Token() >= h.Token() {
					t.Errorf("token %d holds, and the context of token %d says %v", h.Token(), last.Token(), last.Context().Err())
				}
				return h.Unlock(ctx)
			})
			return nil
		})
		awaitMetric(t, c.Members[0], "paddock_ephemeral_nodes", n+1)
		must(t, hold.Unlock(ctx))
		must(t, waiters.Wait())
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
