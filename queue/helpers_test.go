package queue_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/queue"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	sdktest.Is(t, err, nil)
}

func put(t *testing.T, q *queue.Queue, data string, opts ...queue.PutOption) {
	t.Helper()
	must(t, q.Put(t.Context(), []byte(data), opts...))
}

// fill puts n items, each of which is its number.
func fill(t testing.TB, q *queue.Queue, n int, opts ...queue.PutOption) (put []string) {
	t.Helper()
	var items [][]byte
	for i := range n {
		put = append(put, fmt.Sprint(i))
		items = append(items, []byte(put[i]))
	}
	for batch := range slices.Chunk(items, 1000) {
		must(t, q.PutAll(t.Context(), batch, opts...))
	}
	return put
}

func take(t *testing.T, q *queue.Queue, data string, deliveries int) *queue.Item {
	t.Helper()
	item, err := q.Take(t.Context())
	must(t, err)
	if string(item.Data) != data || item.Deliveries != deliveries {
		t.Fatalf("took %q on delivery %d, want %q on delivery %d", item.Data, item.Deliveries, data, deliveries)
	}
	return item
}

// takeLater starts a Take, and delivers its item, or nil when the test ends.
func takeLater(t *testing.T, q *queue.Queue, to chan<- *queue.Item) {
	go func() {
		item, err := q.Take(t.Context())
		if err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
		to <- item
	}()
}

// drain takes and acknowledges all items, delayed ones and those that others are giving back included.
func drain(t *testing.T, q *queue.Queue) (got []string) {
	t.Helper()
	n, err := q.Len(t.Context())
	must(t, err)
	for range n {
		item, err := q.Take(t.Context())
		must(t, err)
		must(t, item.Ack(t.Context()))
		got = append(got, string(item.Data))
	}
	wantEmpty(t, q)
	return got
}

func wantDrained(t *testing.T, q *queue.Queue, want ...string) {
	t.Helper()
	if got := drain(t, q); !slices.Equal(got, want) {
		t.Fatalf("the queue had %.20q, want %.20q", got, want)
	}
}

func wantEmpty(t *testing.T, q *queue.Queue) {
	t.Helper()
	_, err := q.TryTake(t.Context())
	sdktest.Is(t, err, queue.ErrEmpty)
}

func wantStats(t *testing.T, q *queue.Queue, want queue.Stats) {
	t.Helper()
	if got, err := q.Stats(t.Context()); got != want || err != nil {
		t.Fatalf("Stats = %+v, %v, want %+v", got, err, want)
	}
}

// soon is the shortest delay.
var soon = queue.WithDelay(time.Nanosecond)
