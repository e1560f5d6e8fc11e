package faults

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

var busy = flag.Duration("busy", 0, "run TestFullCPULoadCausesNoElection for this long")

// A load is a set of connections that write and read without pause. They never
// reconnect or retry, so any request that fails shows.
type load struct {
	t       *testing.T
	rounds  []*atomic.Int64
	stopped atomic.Bool
	writers errgroup.Group
}

var loadNodes atomic.Int64

func startLoad(t *testing.T, members ...*cluster.Member) *load {
	l := &load{t: t}
	for _, m := range members {
		conn, path, rounds := dial(t, m), fmt.Sprint("/load-", loadNodes.Add(1)), new(atomic.Int64)
		do(t, conn, raw.Create(path, nil, wire.ModeEphemeral))
		l.rounds = append(l.rounds, rounds)
		l.writers.Go(func() error {
			defer l.stopped.Store(true)
			for !l.stopped.Load() {
				if err := writeAndRead(conn, path, rounds.Add(1)); err != nil {
					return fmt.Errorf("a request to %v failed: %w", m, err)
				}
			}
			return conn.End()
		})
	}
	return l
}

// writeAndRead makes the nth write to a node.
func writeAndRead(conn *raw.Conn, path string, n int64) error {
	value := strconv.FormatInt(n, 10)
	if _, err := conn.Do(raw.Set(path, []byte(value))); err != nil {
		return err
	}
	got, err := conn.Do(raw.Get(path))
	if err == nil && (string(got.Data) != value || int64(got.Stat.Version) != n) {
		return fmt.Errorf("read %q at version %d after write %d", got.Data, got.Stat.Version, n)
	}
	return err
}

// advance waits until each connection has made some more rounds, or one has failed.
func (l *load) advance() {
	l.t.Helper()
	for _, rounds := range l.rounds {
		want := rounds.Load() + 20
		eventually(l.t, func() error {
			if n := rounds.Load(); n < want && !l.stopped.Load() {
				return fmt.Errorf("a writer is stuck in round %d", n)
			}
			return nil
		})
	}
}

// finish fails the test if any request has failed, and returns the number of rounds.
func (l *load) finish() (total int64) {
	l.t.Helper()
	l.advance()
	l.stopped.Store(true)
	testkit.Must(l.t, l.writers.Wait())
	for _, rounds := range l.rounds {
		total += rounds.Load()
	}
	return total
}

func TestRollingRestartOfProcessesUnderLoad(t *testing.T) {
	c := cluster.StartT(t, cluster.Options{Size: 3, HTTP: true})
	// Whichever member this holder is on, its turn comes.
	hold := acquire(t, connect(t, c.ConnectString(), client.WithSessionTimeout(30*time.Second)), "/held")
	before := metrics(t, c.Members[0])["paddock_term"]
	for i, m := range c.Members {
		l := startLoad(t, c.Members[(i+1)%3], c.Members[(i+2)%3])
		l.advance()
		testkit.Must(t, m.Stop(testkit.Bounded(t)))
		l.advance()
		testkit.Must(t, c.Start(testkit.Bounded(t)))
		l.finish()
	}
	if after := metrics(t, c.Members[0])["paddock_term"]; after == before {
		t.Errorf("the term is still %v, so the leader was never restarted", after)
	}
	testkit.Must(t, context.Cause(hold.Context()))
	_, err := connect(t, c.ConnectString()).Txn(testkit.Bounded(t), hold.Guard())
	testkit.Must(t, err)
	awaitAgreement(t, c)
}

// Other programs could starve a member outright, so this needs a machine of its own.
func TestFullCPULoadCausesNoElection(t *testing.T) {
	if *busy == 0 {
		t.Skip("needs -busy")
	}
	c := cluster.StartT(t, cluster.Options{Size: 3, HTTP: true})
	before := metrics(t, c.Members[0])["paddock_term"]
	ctx, cancel := context.WithTimeout(t.Context(), *busy)
	defer cancel()
	var floods errgroup.Group
	for i := range 6 * runtime.NumCPU() {
		conn, path := dial(t, c.Members[i%3]), fmt.Sprint("/busy-", i)
		do(t, conn, raw.Create(path, nil, wire.ModePersistent))
		floods.Go(func() error {
			for ctx.Err() == nil {
				if err := pipeline(conn, 2000, func(int) wire.Request { return raw.Set(path, make([]byte, 100)) }); err != nil {
					return err
				}
			}
			return nil
		})
	}
	for range runtime.NumCPU() {
		floods.Go(func() error {
			for ctx.Err() == nil {
				continue
			}
			return nil
		})
	}
	testkit.Must(t, floods.Wait())
	for _, m := range c.Members {
		now := metrics(t, m)
		t.Logf("%v: %.0f log entries, %.1f s of CPU", m, now["paddock_applied_index"], now[cpuSeconds])
		if now["paddock_term"] != before {
			t.Errorf("%v went from term %v to %v", m, before, now["paddock_term"])
		}
	}
}
