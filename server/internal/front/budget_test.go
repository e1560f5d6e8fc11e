package front

import (
	"io"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// spend leaves room in b for the given number of megabytes, until the test ends.
func spend(t *testing.T, b *budget, leave int) {
	taken := int64(budgetBytes - leave*len(megabyte))
	b.lent.Add(taken)
	t.Cleanup(func() { b.lent.Add(-taken) })
}

func TestLargeRequestsWaitForMemoryAndTheNewestIsFirst(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		spend(t, &n.input, 1)
		c := n.connect()
		c.do(create("/a"))
		stall := func() {
			crowd := n.connect()
			crowd.pour(crowd.encode(set("/a", megabyte))[:len(megabyte)])
			synctest.Wait()
		}
		stall()
		time.Sleep(2 * stallTime)
		equal(t, "dropped while nobody waits", n.Stats().Dropped, 0)
		stall()
		time.Sleep(stallTime / 2)
		equal(t, "dropped for one that waits", n.Stats().Dropped, 1)
		for range 5 {
			stall()
		}
		c.do(set("/a", megabyte[:60_000]))
		equal(t, "loans", len(n.input.loans), 1)
		c.pour(c.encode(set("/a", megabyte)))
		c.expect("setData")
		equal(t, "dropped before the newest was served", n.Stats().Dropped, 2)
	})
}

func TestLargeRepliesWaitForMemoryAndOnlyTheStalledAreDropped(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		spend(t, &n.replies, 2)
		c := n.connect()
		c.do(create("/a"), create("/large"), set("/large", megabyte))
		var crowd []*client
		for range 6 {
			crowd = append(crowd, n.connect())
			crowd[len(crowd)-1].send(get("/large"))
			synctest.Wait()
		}
		equal(t, "replies made", len(n.replies.loans), 2)
		c.do(get("/a"), barrier)
		slow, deaf := crowd[0], crowd[1]
		for range 4 {
			time.Sleep(stallTime * 3 / 8)
			must(io.CopyN(io.Discard, slow, stepBytes))
		}
		must(io.Copy(io.Discard, deaf))
		must(io.CopyN(io.Discard, slow, int64(len(megabyte)-4*stepBytes)))
		for _, waiting := range slices.Backward(crowd[2:]) {
			equal(t, "length", len(waiting.recv().Data), len(megabyte))
		}
		equal(t, "dropped", n.Stats().Dropped, 1)
	})
}

func TestABorrowerWhoseSessionMovesLeavesTheLine(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		spend(t, &n.input, 0)
		old := n.connect()
		old.pour(old.encode(set("/", megabyte)))
		synctest.Wait()
		equal(t, "resumed", n.dial().greet(old.resumption()), true)
		synctest.Wait()
		equal(t, "connections and borrowers", []int{n.Stats().Connections, len(n.input.line)}, []int{1, 0})
	})
}

func TestALongEventIsStoredOnceAndKeepsItsPlace(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		const events = 20
		c, long := n.connect(), "/"+megabyte[:100_000]
		c.do(create(long), create("/short"))
		var watchers []*client
		for i := range 10 {
			watchers = append(watchers, n.connect())
			watchers[i].do(typed(wire.OpAddWatch, "/", wire.AddWatchRecursive))
		}
		for range events {
			c.do(multi(set("/short", ""), set(long, "")))
		}
		synctest.Wait()
		if unsent := n.unsent.Load(); unsent > int64(2*events*len(long)) {
			t.Errorf("%d bytes are stored for %d events of %d", unsent, events, len(long))
		}
		for _, w := range watchers {
			for range events {
				equal(t, "in order", w.recv().Event.Path == "/short" && w.recv().Event.Path == long, true)
			}
			w.expectOnly()
		}
	})
}

// Three readers at 1.3 MB/s share two loans. A fourth asks once, and pings.
func TestOldestBorrowerIsNotStarved(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		spend(t, &n.replies, 1)
		c := n.connect()
		c.do(create("/large"), set("/large", megabyte))
		end := time.Now().Add(35 * time.Second)
		loop := func() {
			r := n.connect()
			go func() {
				for time.Now().Before(end) {
					if _, err := r.Write(r.encode(get("/large"))); err != nil {
						return
					}
					for left := len(megabyte) + 88; left > 0; left -= stepBytes {
						time.Sleep(100 * time.Millisecond)
						if _, err := io.CopyN(io.Discard, r, int64(min(left, stepBytes))); err != nil {
							return
						}
					}
				}
			}()
			time.Sleep(230 * time.Millisecond)
		}
		loop()
		victim := n.connect()
		victim.do(ephemeral("/held"))
		victim.send(get("/large"))
		loop()
		loop()
		loop()
		got := make(chan int64, 1)
		go func() { k, _ := io.Copy(io.Discard, victim); got <- k }()
		for time.Now().Before(end) {
			_, _ = victim.Write(victim.encode(ping))
			time.Sleep(time.Second)
		}
		w := n.connect()
		w.send(get("/held"))
		err := w.recv().Err
		victim.Close()
		time.Sleep(5 * time.Second)
		equal(t, "got its reply", <-got > int64(len(megabyte)), true)
		equal(t, "/held", err, wire.OK)
	})
}

// Others fill the room for requests in flight while a large one is arriving.
func TestSlowDiskDropsNoUploader(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		spend(t, &n.input, 1)
		c, other := n.connect(), n.connect()
		c.do(create("/a"))
		resume := n.stallDisk()
		c.send(set("/a", "small"))
		large := c.encode(set("/a", megabyte))
		c.pour(large[:500_000])
		synctest.Wait()
		n.requestBytes.Add(maxTotalRequestBytes) // 64 other uploads wait for the disk
		c.pour(large[500_000:])
		other.pour(other.encode(set("/a", megabyte)))
		time.Sleep(stallTime + stallTime/4)
		n.requestBytes.Add(-maxTotalRequestBytes)
		resume()
		equal(t, "dropped", n.Stats().Dropped, 0)
	})
}
