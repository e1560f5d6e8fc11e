package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

var control = flag.Bool("control", false, "give the bystander a server of its own, to show what sharing the machine costs it")

const maxFrame = mib - 1

// startCapped starts servers that die if they map more than limit bytes of memory.
func startCapped(t *testing.T, size, limit int, extra keys) *cluster.Cluster {
	t.Helper()
	all := keys{"maxSessionTimeout": "3600000"}
	maps.Copy(all, extra)
	return cluster.StartT(t, cluster.Options{Size: size, HTTP: true, Keys: all, Wrap: func(_ int, argv []string) []string {
		// Each thread's stack counts towards the limit, so those are kept few and small.
		return append([]string{"env", "GOMAXPROCS=2", "prlimit", "--stack=1048576", fmt.Sprint("--data=", limit)}, argv...)
	}})
}

// peakMemory returns the most resident memory that a member has had, in MiB.
func peakMemory(t *testing.T, m *cluster.Member) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.Pid()))
	testkit.Must(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var peak float64
	_, err = fmt.Sscan(rest, &peak)
	testkit.Must(t, err)
	return peak / kib
}

// strain runs abuse against a capped server, while a bystander holds a lock and
// writes. It must lose nothing.
func strain(t *testing.T, limit int, extra keys, abuse func(m *cluster.Member)) {
	t.Helper()
	m := startCapped(t, 1, limit, extra).Members[0]
	timeout := 40 * time.Second // room for a machine that is busy with other work
	if *full {
		timeout = client.DefaultSessionTimeout
	}
	home := m
	if *control {
		home = startCapped(t, 1, limit, extra).Members[0]
		acquire(t, connect(t, m.Addr, client.WithSessionTimeout(timeout)), "/bystander/lock") // the tests count its connection and its watch
	}
	bystander := connect(t, home.Addr, client.WithSessionTimeout(timeout))
	hold := acquire(t, bystander, "/bystander/lock")
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var waits []time.Duration
	var writer errgroup.Group
	writer.Go(func() error {
		for more := true; more; {
			more = sleep(ctx, 5*time.Millisecond)
			start := time.Now()
			if _, err := bystander.Txn(t.Context(), hold.Guard()); err != nil {
				return fmt.Errorf("the bystander: %w", err)
			}
			waits = append(waits, time.Since(start).Round(10*time.Microsecond))
		}
		return context.Cause(hold.Context())
	})
	abuse(m)
	stop()
	testkit.Must(t, writer.Wait())
	slices.Sort(waits)
	t.Logf("peak %.0f MiB; the bystander's %d writes: median %v, p99 %v, worst %v",
		peakMemory(t, m), len(waits), waits[len(waits)/2], waits[len(waits)*99/100], slices.Max(waits))
}

// socket opens a connection and sends nothing.
func socket(t *testing.T, m *cluster.Member) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", m.Addr)
	testkit.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// startFrame opens a session and sends the first bytes of a frame that claims size.
func startFrame(t *testing.T, m *cluster.Member, size int32, sent int) net.Conn {
	t.Helper()
	conn := socket(t, m)
	_, err := raw.Handshake(testkit.Bounded(t), conn, raw.Session{Timeout: time.Hour})
	testkit.Must(t, err)
	_, _ = conn.Write(append(wire.AppendInt32(nil, size), make([]byte, sent)...)) // the server may hang up
	return conn
}

func awaitHangUp(t *testing.T, conn net.Conn) {
	t.Helper()
	testkit.Must(t, conn.SetReadDeadline(time.Now().Add(testkit.Patience)))
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the server keeps the connection open")
	}
}

func wantCode(t *testing.T, c *raw.Conn, req wire.Request, want wire.Code) {
	t.Helper()
	if _, err := c.Do(req); !errors.Is(err, want) {
		t.Fatalf("%s %.60s: %v, want %v", req.Op, req.Path, err, want)
	}
}

func TestLimitOnFrameSize(t *testing.T) {
	strain(t, 256*mib, nil, func(m *cluster.Member) {
		largest := raw.Create("/largest", []byte{}, wire.ModePersistent)
		largest.Data = make([]byte, maxFrame+4-len(largest.AppendFrame(nil)))
		do(t, dial(t, m), largest)
		for _, size := range []int32{maxFrame + 1, 1<<31 - 1, -1} {
			awaitHangUp(t, startFrame(t, m, size, 0))
		}
		for range 400 { // more than the cap, if a claim took memory
			startFrame(t, m, maxFrame, kib)
		}
	})
}

func TestLimitOnPathDepth(t *testing.T) {
	strain(t, 256*mib, nil, func(m *cluster.Member) {
		conn := dial(t, m)
		create := func(i int) wire.Request { return raw.Create(strings.Repeat("/a", i+1), nil, wire.ModePersistent) }
		testkit.Must(t, pipeline(conn, 4096, create))
		wantCode(t, conn, create(4096), wire.ErrBadArguments)
		if _, err := conn.Do(create(500_000)); !errors.Is(err, wire.ErrBadArguments) && !errors.Is(err, wire.ErrNoNode) {
			t.Fatalf("a path as long as a frame: %v", err)
		}
	})
}

func TestLimitOnRequestsInFlight(t *testing.T) {
	type flood struct{ writes, size, inFlight int }
	small, large := flood{1_000_000, 0, 1024}, flood{2000, 512 * kib, 2}
	for name, floods := range map[string][]flood{"small": {small}, "large": {large}, "both": {small, large}, "eight": slices.Repeat([]flood{{250_000, 0, 1024}}, 8)} {
		t.Run(name, func(t *testing.T) {
			strain(t, 384*mib, nil, func(m *cluster.Member) {
				do(t, dial(t, m), raw.Create("/flooded", nil, wire.ModePersistent))
				group, ctx := errgroup.WithContext(t.Context())
				limit := 2 // the bystander's write and probe
				for _, f := range floods {
					conn, data := dial(t, m), make([]byte, f.size)
					limit += f.inFlight
					group.Go(func() error {
						return pipeline(conn, scaled(f.writes), func(int) wire.Request { return raw.Set("/flooded", data) })
					})
				}
				done := make(chan error, 1)
				go func() { done <- group.Wait() }()
				for sleep(ctx, 20*time.Millisecond) {
					if n := metrics(t, m)["paddock_requests_outstanding"]; int(n) > limit {
						t.Errorf("%v requests are in flight", n)
					}
				}
				testkit.Must(t, <-done)
			})
		})
	}
}

func TestLimitOnUnsentRepliesPausesTheClient(t *testing.T) {
	strain(t, 256*mib, nil, func(m *cluster.Member) {
		const reads = 500
		conn := dial(t, m)
		do(t, conn, raw.Create("/large", make([]byte, 512*kib), wire.ModePersistent))
		for range 40 { // 10 GiB of replies in all
			conn = dial(t, m)
			testkit.Must(t, send(conn, reads, func(int) wire.Request { return raw.Get("/large") }))
		}
		for i := range reads {
			var resp wire.Response
			if testkit.Must(t, conn.Recv(&resp)); len(resp.Data) != 512*kib {
				t.Fatalf("after the pause, reply %d has %d bytes", i, len(resp.Data))
			}
		}
	})
}

func TestLimitOnUnsentEventsDropsTheClient(t *testing.T) {
	strain(t, 512*mib, nil, func(m *cluster.Member) {
		writer, deaf, path := dial(t, m), dial(t, m), "/"+strings.Repeat("x", 64*kib)
		do(t, writer, raw.Create(path, nil, wire.ModePersistent))
		do(t, deaf, wire.Request{Op: wire.OpAddWatch, Path: path})
		testkit.Must(t, pipeline(writer, 2000, func(int) wire.Request { return raw.Set(path, nil) }))
		awaitMetric(t, m, "paddock_connections_dropped_total", 1)
		resumed, err := raw.Dial(testkit.Bounded(t), m.Addr, deaf.Session)
		testkit.Must(t, err)
		testkit.Must(t, resumed.End())
	})
}

func TestLimitOnWatches(t *testing.T) {
	strain(t, 1024*mib, nil, func(m *cluster.Member) {
		// Each of these counts as 256 watches.
		conn, long := dial(t, m), strings.Repeat("x", 255*256)
		watch := func(i int) wire.Request { return wire.Request{Op: wire.OpAddWatch, Path: fmt.Sprint("/", i, long)} }
		testkit.Must(t, pipeline(conn, 4096, watch))
		wantCode(t, conn, wire.Request{Op: wire.OpAddWatch, Path: "/"}, wire.ErrQuotaExceeded)
		do(t, dial(t, m), watch(0))
		testkit.Must(t, conn.End())
		awaitMetric(t, m, "paddock_watches", 1+1) // the bystander watches its own node
	})
}

func TestLimitsOnConnectionsAndHandshakes(t *testing.T) {
	t.Parallel() // it waits for most of the time
	const limit = 200
	strain(t, 256*mib, keys{"maxCnxns": fmt.Sprint(limit)}, func(m *cluster.Member) {
		var silent []net.Conn
		for range 2 * limit {
			silent = append(silent, socket(t, m))
		}
		for _, conn := range silent {
			awaitHangUp(t, conn)
		}
		// The bystander has one place, and the probe that found the server ready may have had another.
		if n := metrics(t, m)["paddock_connections_refused_total"]; n < limit+1 || n > limit+2 {
			t.Errorf("%v of %d connections were refused at a limit of %d", n, len(silent), limit)
		}
		do(t, dial(t, m), raw.Sync())
	})
}

// Many clients, each within its own limits, together pass the totals.
func TestLimitsOnTotals(t *testing.T) {
	if !*full {
		t.Skip("needs -full")
	}
	wantDrops := func(t *testing.T, m *cluster.Member) {
		eventually(t, func() error {
			if metrics(t, m)["paddock_connections_dropped_total"] == 0 {
				return errors.New("no connection was dropped")
			}
			return nil
		})
	}
	t.Run("unfinished requests", func(t *testing.T) {
		strain(t, 512*mib, nil, func(m *cluster.Member) {
			most := make([]byte, maxFrame-1)
			for range 3000 {
				conn := startFrame(t, m, maxFrame, 0)
				testkit.Must(t, conn.(*net.TCPConn).SetWriteBuffer(32*kib)) // or the kernel would hold what the server does not take
				go func() { _, _ = conn.Write(most) }()                     // until either end hangs up
			}
			wantDrops(t, m)
			do(t, dial(t, m), raw.Create("/large", make([]byte, 1000*kib), wire.ModePersistent))
		})
	})
	for length, writes := range map[int]int{100: 250_000, 64 * kib: 2000} {
		t.Run(fmt.Sprint("unsent events of ", length), func(t *testing.T) {
			strain(t, 768*mib, nil, func(m *cluster.Member) {
				writer, path := dial(t, m), "/"+strings.Repeat("x", length)
				do(t, writer, raw.Create(path, nil, wire.ModePersistent))
				for range 200 {
					do(t, dial(t, m), wire.Request{Op: wire.OpAddWatch, Path: path})
				}
				testkit.Must(t, pipeline(writer, writes, func(int) wire.Request { return raw.Set(path, nil) }))
				wantDrops(t, m)
			})
		})
	}
	t.Run("unsent replies", func(t *testing.T) {
		strain(t, 512*mib, nil, func(m *cluster.Member) {
			do(t, dial(t, m), raw.Create("/large", make([]byte, 1000*kib), wire.ModePersistent))
			for range 1500 {
				testkit.Must(t, send(dial(t, m), 20, func(int) wire.Request { return raw.Get("/large") }))
			}
			wantDrops(t, m)
			do(t, dial(t, m), raw.Get("/large"))
		})
	})
}

func TestLimitsSpareWatchersThatRead(t *testing.T) {
	strain(t, 384*mib, nil, func(m *cluster.Member) {
		writer, path, writes := dial(t, m), "/"+strings.Repeat("x", 64*kib), scaled(2000)
		do(t, writer, raw.Create(path, nil, wire.ModePersistent))
		var watchers errgroup.Group
		for range 20 {
			conn := dial(t, m)
			do(t, conn, wire.Request{Op: wire.OpAddWatch, Path: path})
			watchers.Go(func() error {
				for i := range writes {
					if _, err := conn.RecvFrame(); err != nil {
						return fmt.Errorf("event %d: %w", i, err)
					}
				}
				return nil
			})
		}
		testkit.Must(t, pipeline(writer, writes, func(int) wire.Request { return raw.Set(path, nil) }))
		testkit.Must(t, watchers.Wait())
	})
}
