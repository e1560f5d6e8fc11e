package queue_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/queue"
)

// applied says whether a call that returned err must have taken effect, and
// whether it may have. It fails the test if the step's fault does not explain err.
func applied(t *testing.T, s *sdktest.Step, err error) (certainly, possibly bool) {
	t.Helper()
	s.Disarm()
	unknown := errors.Is(err, client.ErrUnknownOutcome)
	if err != nil && !s.Expires() && (unknown || s.Fault != sdktest.Cancel || !errors.Is(err, context.Canceled)) {
		t.Fatalf("unexpected error: %v", err)
	}
	return err == nil, err == nil || unknown
}

func TestPutAddsOnceAtEveryStep(t *testing.T) {
	for name, opts := range map[string][]queue.PutOption{"now": nil, "delayed": {soon}} {
		t.Run(name, func(t *testing.T) {
			sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
				c := s.Client()
				err := queue.New(c, "/q").PutAll(s.Arm(c), [][]byte{[]byte("a"), []byte("b")}, opts...)
				certainly, possibly := applied(t, s, err)
				got := drain(t, queue.New(s.Bystander(), "/q"))
				if got == nil && certainly || got != nil && (!possibly || !slices.Equal(got, []string{"a", "b"})) {
					t.Errorf("after the error %v the queue had %q", err, got)
				}
				s.NoEphemerals()
			})
		})
	}
}

func TestPutDoesNotRepeatAnItemThatWasConsumedMeanwhile(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		p, q := queue.New(c, "/q"), queue.New(e.Client(), "/q")
		// With these in place, and safe from a sweep, the next request is the put itself.
		must(t, c.Ensure(t.Context(), "/q/receipts"))
		fill(t, p, 1)
		fill(t, p, 1)
		take(t, q, "0", 1)
		must(t, take(t, q, "0", 1).Ack(t.Context()))
		e.AwaitChildren("/q/receipts", 0)
		consumed := make(chan error, 1)
		e.Link(c).BeforeReply(1, func() {
			item, err := q.TryTake(t.Context())
			if err == nil {
				err = item.Ack(t.Context())
			}
			consumed <- err
			e.Link(c).Cut()
		})
		put(t, p, "once")
		must(t, <-consumed)
		wantEmpty(t, q)
	})
}

// Most steps of a Take are reads, for which the other faults are the same as these.
var takeFaults = []sdktest.Fault{sdktest.LostReply, sdktest.Cancel, sdktest.LateExpiry}

func TestTakeLosesNothingAtEveryStep(t *testing.T) {
	for name, scene := range map[string]func(*testing.T, *queue.Queue){
		"new":     func(t *testing.T, q *queue.Queue) { put(t, q, "job") },
		"delayed": func(t *testing.T, q *queue.Queue) { put(t, q, "job", soon) },
		"returned": func(t *testing.T, q *queue.Queue) {
			put(t, q, "job")
			must(t, take(t, q, "job", 1).Release(t.Context()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			faults := takeFaults
			if name == "new" {
				faults = nil // all
			}
			sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
				c, other := s.Client(), queue.New(s.Bystander(), "/q")
				scene(t, other)
				item, err := queue.New(c, "/q").Take(s.Arm(c))
				if s.Disarm(); err != nil && (s.Fault != sdktest.Cancel || !errors.Is(err, context.Canceled)) {
					t.Fatal(err)
				}
				if err != nil {
					item, err = other.Take(t.Context())
					must(t, err)
				}
				// Only a claim that went with its session may count without having been seen.
				want := 1
				if name == "returned" {
					want++
				}
				if string(item.Data) != "job" || item.Deliveries != want && (!s.Expires() || item.Deliveries != want+1) {
					t.Errorf("took %q on delivery %d", item.Data, item.Deliveries)
				}
				if err := item.Ack(t.Context()); err == nil {
					wantDrained(t, other)
				} else if !s.Expires() || len(drain(t, other)) != 1 {
					t.Errorf("Ack: %v", err)
				}
				s.NoEphemerals()
			}, faults...)
		})
	}
}

func TestEndingAClaimAtEveryStep(t *testing.T) {
	for name, end := range map[string]func(context.Context, *queue.Item) error{
		"ack":     func(ctx context.Context, it *queue.Item) error { return it.Ack(ctx) },
		"release": func(ctx context.Context, it *queue.Item) error { return it.Release(ctx) },
		"retry":   func(ctx context.Context, it *queue.Item) error { return it.Retry(ctx, time.Nanosecond) },
	} {
		t.Run(name, func(t *testing.T) {
			sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
				c, other := s.Client(), queue.New(s.Bystander(), "/q")
				put(t, other, "job")
				item := take(t, queue.New(c, "/q"), "job", 1)
				err := end(s.Arm(c), item)
				s.Disarm()
				n, failed := other.Len(t.Context())
				must(t, failed)
				if name == "ack" {
					if certainly, possibly := applied(t, s, err); n == 0 && !possibly || n > 0 && certainly {
						t.Fatalf("after the error %v the queue has %d items", err, n)
					}
				}
				if n > 0 || name != "ack" {
					must(t, take(t, other, "job", 2).Ack(t.Context()))
				}
				wantDrained(t, other)
				s.NoEphemerals()
			})
		})
	}
}

func TestADeadLetterMovesOnceAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, o := s.Client(), s.Bystander()
		q, other := queue.New(c, "/q", queue.WithDeadLetters("/dead", 1)), queue.New(o, "/q", queue.WithDeadLetters("/dead", 1))
		put(t, q, "poison")
		must(t, take(t, q, "poison", 1).Release(t.Context()))
		_, err := q.TryTake(s.Arm(c))
		if s.Disarm(); s.Fault != sdktest.Cancel || !errors.Is(err, context.Canceled) {
			sdktest.Is(t, err, queue.ErrEmpty)
		}
		s.NoEphemerals()
		wantEmpty(t, other)
		wantDrained(t, other)
		wantDrained(t, queue.New(o, "/dead"), "poison")
	}, takeFaults...)
}
