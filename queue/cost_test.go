package queue_test

import (
	"context"
	"encoding/binary"
	"flag"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/queue"
	"github.com/paddock-zk/paddock/server/servertest"
)

var depth = flag.Int("depth", 10_000, "items in the deep queue of TestCostIsFlat; try 1000000")

// traffic counts the replies that a client gets.
type traffic struct{ replies, bytes, largest int }

// A meter is a connection that counts the frames read from it.
type meter struct {
	net.Conn
	mu      sync.Mutex
	pending []byte
	traffic
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Conn.Read(p)
	m.mu.Lock()
	defer m.mu.Unlock()
	for m.pending = append(m.pending, p[:n]...); len(m.pending) >= 4; {
		size := 4 + int(binary.BigEndian.Uint32(m.pending))
		if size > len(m.pending) {
			break
		}
		m.traffic, m.pending = traffic{m.replies + 1, m.bytes + size, max(m.largest, size)}, m.pending[size:]
	}
	return n, err
}

func (m *meter) reset() (was traffic) {
	synctest.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	was, m.traffic = m.traffic, traffic{}
	return was
}

func metered(t *testing.T, e *sdktest.Env) (*client.Client, *meter) {
	m := &meter{}
	c, err := client.Connect(t.Context(), e.Server.Servers()+e.Chroot, client.WithDialer(func(ctx context.Context, addr string) (_ net.Conn, err error) {
		m.Conn, err = e.Server.Dial(ctx, addr)
		return m, err
	}))
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c, m
}

func cycle(t testing.TB, q *queue.Queue) {
	err := q.Put(t.Context(), make([]byte, 100))
	var item *queue.Item
	if err == nil {
		item, err = q.Take(t.Context())
	}
	if err == nil {
		err = item.Ack(t.Context())
	}
	if err != nil {
		t.Error(err)
	}
}

func TestCostIsFlat(t *testing.T) {
	for name, delay := range map[string]time.Duration{"ready": 0, "all due at once": time.Second} {
		t.Run(name, func(t *testing.T) {
			sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
				c, m := metered(t, e)
				// Each run has a new Queue, so it pays for finding the ends.
				run := func(path string, depth int) traffic {
					fill(t, queue.New(c, path), depth, queue.WithDelay(delay))
					time.Sleep(2 * delay)
					m.reset()
					q := queue.New(c, path)
					for range 100 {
						cycle(t, q)
					}
					cost := m.reset()
					if delay > 0 { // each item that has left its bucket has paid its share
						stats, err := q.Stats(t.Context())
						must(t, err)
						moved := depth - stats.Delayed
						return traffic{cost.replies * 100 / moved, cost.bytes * 100 / moved, cost.largest}
					}
					return cost
				}
				shallow, deep := run("/a", 1000), run("/b", *depth)
				t.Logf("per 100 items: %+v at 1000 deep, %+v at %d", shallow, deep, *depth)
				if deep.replies > shallow.replies*11/10 || deep.bytes > shallow.bytes*11/10 || deep.largest > 64<<10 {
					t.Error("the deep queue costs more")
				}
			})
		})
	}
}

func TestRoundTrips(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		const delay = time.Millisecond
		c := e.Client()
		q := queue.New(c, "/q")
		cycle(t, q)
		cycle(t, q)
		e.Link(c).SetDelay(delay)
		start := time.Now()
		cycle(t, q)
		if trips := time.Since(start) / delay; trips != 4 {
			t.Errorf("a put, a take and an ack took %d round trips, want 1+2+1", trips)
		}
	})
}

func TestRivalsRarelyNeedASecondRoundTrip(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		const delay, cycles = time.Millisecond, 40
		fill(t, queue.New(e.Client(), "/q"), 100)
		var queues []*queue.Queue
		for range 9 {
			c := e.Client()
			e.Link(c).SetDelay(delay)
			queues = append(queues, queue.New(c, "/q"))
		}
		start := time.Now()
		var wg sync.WaitGroup
		for _, q := range queues {
			wg.Go(func() {
				for range cycles {
					cycle(t, q)
				}
			})
		}
		wg.Wait()
		// A consumer that gets a later item than it tried for first reads it in a fifth.
		if trips := float64(time.Since(start)/delay) / cycles; trips > 6 {
			t.Errorf("a cycle of the slowest took %.1f round trips", trips)
		}
	})
}

func TestAnItemWakesFewOfAHundredIdleConsumers(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		p := queue.New(e.Client(), "/q")
		cycle(t, p)
		items := make(chan *queue.Item, 100)
		var meters []*meter
		for range cap(items) {
			c, m := metered(t, e)
			meters = append(meters, m)
			takeLater(t, queue.New(c, "/q"), items)
		}
		e.AwaitChildren("/q/idle", len(meters))
		for range 3 {
			for _, m := range meters {
				m.reset()
			}
			put(t, p, "job")
			must(t, (<-items).Ack(t.Context()))
			woken := 0
			for _, m := range meters {
				woken += min(m.reset().replies, 1)
			}
			if woken != 2 {
				t.Errorf("%d consumers woke, want the taker and the next in line", woken)
			}
		}
	})
}

func TestManyReturnedItemsAreListedOnce(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		dying := e.Client()
		q := queue.New(dying, "/q")
		want := fill(t, q, 300)
		for _, data := range want {
			take(t, q, data, 1)
		}
		e.Expire(dying)
		c, m := metered(t, e)
		wantDrained(t, queue.New(c, "/q"), want...)
		if each := m.reset().bytes / len(want); each > 2000 {
			t.Errorf("each item cost %d bytes of replies", each)
		}
	})
}

// BenchmarkCycle has nine workers put, take and acknowledge on three members in memory, 5,000 deep.
func BenchmarkCycle(b *testing.B) {
	srv := servertest.StartEnsemble(b, 3)
	fill(b, queue.New(srv.Client(b), "/q"), 5000)
	work := make(chan struct{})
	var wg sync.WaitGroup
	for i := range 9 {
		q := queue.New(srv.ClientOn(b, []int{1 + i%3}), "/q")
		wg.Go(func() {
			for range work {
				cycle(b, q)
			}
		})
	}
	for b.Loop() {
		work <- struct{}{}
	}
	close(work)
	wg.Wait()
}
