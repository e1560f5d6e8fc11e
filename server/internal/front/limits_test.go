package front

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

var megabyte = strings.Repeat("x", 1_000_000)

func TestConnectionsAreLimitedPerAddressAndInAll(t *testing.T) {
	lone(t, Config{MaxConnections: 3, MaxConnectionsPerIP: 2}, func(t *testing.T, n *node) {
		first := n.connect()
		n.connect()
		n.dial().expectClose()
		n.dialFrom("10.1.0.2").open()
		n.dialFrom("10.1.0.3").expectClose()
		_, err := n.Connect(t.Context(), Credentials{})
		equal(t, "in process", err, error(wire.ErrThrottled))
		equal(t, "refused", n.Stats().Refused, 3)
		first.Close()
		synctest.Wait()
		n.connect()
	})
}

func TestAHandshakeMustBePromptAndSmall(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		silent, partial, huge := n.dial(), n.dial(), n.dial()
		must(partial.Write([]byte{0, 0, 0, 45, 0}))
		must(huge.Write(wire.AppendInt32(nil, maxHandshake+1)))
		huge.expectClose()
		time.Sleep(handshakeTime - time.Millisecond)
		equal(t, "connections", n.Stats().Connections, 2)
		silent.expectClose()
		partial.expectClose()
	})
}

func TestAFloodOfWritesIsPaused(t *testing.T) {
	for _, tc := range []struct {
		value      string
		sent, want int
	}{{"", 3 * maxRequests, maxRequests}, {megabyte, 8, 2}} {
		lone(t, Config{}, func(t *testing.T, n *node) {
			flood, other := n.connect(), n.connect()
			other.do(create("/a"))
			resume := n.stallDisk()
			flood.pour(flood.encode(slices.Repeat([]wire.Request{set("/a", tc.value)}, tc.sent)...))
			synctest.Wait()
			equal(t, "requests in flight", n.Stats().Outstanding, tc.want)
			other.do(get("/a"))
			resume()
			flood.expect(slices.Repeat([]string{"setData"}, tc.sent)...)
		})
	}
}

func TestFloodsShareOneWindow(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		floods, writes := []*client{n.connect(), n.connect(), n.connect()}, 2*maxRequests
		resume := n.stallDisk()
		for _, c := range floods {
			c.pour(c.encode(slices.Repeat([]wire.Request{set("/", "")}, writes)...))
			time.Sleep(sharedTime) // for any rests
		}
		equal(t, "requests in flight", n.Stats().Outstanding, maxRequests+2*fairWrites)
		resume()
		for _, c := range floods {
			for range writes {
				c.expect("setData")
			}
		}
	})
}

func TestAtTheTotalLimitEachConnectionStillGetsOneRequest(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c := n.connect()
		n.requests.Add(maxTotalRequests)
		defer n.requests.Add(-maxTotalRequests)
		resume := n.stallDisk()
		c.send(create("/a"), create("/b"), create("/c"))
		synctest.Wait()
		equal(t, "requests in flight", n.Stats().Outstanding-maxTotalRequests, 1)
		resume()
		c.expect("create", "create", "create")
	})
}

func TestAClientThatDoesNotReadIsPausedAndLosesNothing(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		other := n.connect()
		other.do(create("/a"), set("/a", megabyte))
		reads := slices.Repeat([]wire.Request{get("/a")}, 70) // more than maxUnsent
		for _, first := range []wire.Request{get("/a"), barrier} {
			c := n.connect()
			c.send(append([]wire.Request{first}, reads...)...)
			synctest.Wait()
			if unsent := n.unsent.Load(); unsent == 0 || unsent > int64(2*len(megabyte)) {
				t.Fatalf("%d bytes are unsent, want about one reply", unsent)
			}
			other.do(barrier)
			c.recv()
			for range reads {
				equal(t, "length", len(c.recv().Data), len(megabyte))
			}
			c.do(barrier)
		}
	})
}

func TestAClientThatFallsTooFarBehindItsEventsIsDropped(t *testing.T) {
	for others, want := range map[int64]int{0: maxUnsent, maxTotalUnsent: pauseUnsent} {
		lone(t, Config{}, func(t *testing.T, n *node) {
			deaf, c, path := n.connect(), n.connect(), "/"+megabyte[:500_000]
			c.do(create(path))
			n.unsent.Add(others)
			defer n.unsent.Add(-others)
			deaf.do(typed(wire.OpAddWatch, "/", wire.AddWatchRecursive))
			sent := 0
			for ; n.Stats().Dropped == 0 && sent < 2*maxUnsent; sent += len(path) {
				c.do(set(path, ""))
			}
			if sent < want || sent > want+4<<20 {
				t.Errorf("dropped after %d bytes, want about %d", sent, want)
			}
			must(io.Copy(io.Discard, deaf))
		})
	}
}

func TestRepliesBetweenWritesPileUpInOrderUntilTheTotalIsReached(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		small, reader := n.connect(), n.connect()
		small.do(create("/a"), create("/large"), set("/large", megabyte))
		reader.send(slices.Repeat([]wire.Request{set("/a", ""), get("/large")}, 4)...)
		synctest.Wait()
		for range 4 {
			reader.expect("setData")
			equal(t, "length", len(reader.recv().Data), len(megabyte))
		}
		n.unsent.Add(maxTotalUnsent)
		defer n.unsent.Add(-maxTotalUnsent)
		reader.send(get("/large"))
		reader.expectClose()
		small.do(barrier, set("/a", megabyte[:60_000]), get("/a"))
	})
}

func TestWatchesPastTheLimitAreRefusedAloud(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		n.watches.MaxEach = 2
		c := n.connect()
		c.do(watching(wire.OpGetData, "/"), watching(wire.OpGetChildren, "/"), watching(wire.OpGetData, "/"))
		c.send(watching(wire.OpExists, "/a"), typed(wire.OpAddWatch, "/a", 0), get("/a"))
		c.expect("exists QuotaExceeded", "addWatch QuotaExceeded", "getData NoNode")
		c.send(wire.Request{Op: wire.OpSetWatches, Watches: &wire.Watches{Exist: []string{"/a"}}})
		c.expectClose()
	})
}

func TestIdentitiesAreLimited(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		many, long := n.connect(), n.connect()
		for i := range maxIdentities - 1 {
			many.do(login(fmt.Sprint(i, ":pw")), login("0:pw"))
		}
		many.send(login("one:more"))
		many.expect("auth AuthFailed")
		long.send(login(megabyte[:maxIdentityBytes] + ":pw"))
		long.expect("auth AuthFailed")
	})
}

func TestBuffersShrinkWhenAClientIdles(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c := n.connect()
		c.do(create("/a"), set("/a", megabyte), get("/a"))
		c.send(ping)
		c.expect("ping")
		synctest.Wait()
		idle := n.Connections()[0].conn
		equal(t, "input, queue and output", []int{cap(idle.socket.in), cap(idle.queue), idle.unsent()}, []int{idleInput, 0, 0})
	})
}
