package queue_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/queue"
	"github.com/paddock-zk/paddock/recipes"
	"github.com/paddock-zk/paddock/server"
)

func TestItemsComeByPriorityAndThenInOrder(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		a, b, q := queue.New(e.Client(), "/q"), queue.New(e.Client(), "/q"), queue.New(e.Client(), "/q")
		wantEmpty(t, q)
		put(t, a, "last", queue.WithPriority(math.MinInt8))
		put(t, a, "1")
		put(t, b, "")
		put(t, a, "3 4\nlines")
		put(t, b, "nine", queue.WithPriority(9))
		put(t, b, "ten", queue.WithPriority(10))
		wantStats(t, q, queue.Stats{Ready: 6})
		if item := take(t, q, "ten", 1); item.Priority != 10 || item.Ack(t.Context()) != nil {
			t.Fatalf("item = %+v, want one of priority 10 that can be acknowledged", item)
		}
		put(t, a, "urgent", queue.WithPriority(math.MaxInt8))
		wantDrained(t, q, "urgent", "nine", "1", "", "3 4\nlines", "last")
	})
}

func TestOrderHoldsAcrossSegments(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, small := e.Client(), queue.WithSegmentSize(4)
		producers := []*queue.Queue{queue.New(c, "/q", small), queue.New(e.Client(), "/q", small), queue.New(e.Client(), "/q", small)}
		q := queue.New(e.Client(), "/q")
		var want []string
		for i := range 60 {
			want = append(want, fmt.Sprint(i))
			put(t, producers[i*i%7%3], want[i])
		}
		if segments, _, _ := c.Children(t.Context(), "/q/items/0"); len(segments) < 6 {
			t.Fatalf("segments = %v, want many", segments)
		}
		slow := take(t, q, "0", 1)
		for _, data := range want[1:30] {
			must(t, take(t, q, data, 1).Ack(t.Context()))
		}
		must(t, slow.Release(t.Context()))
		wantDrained(t, queue.New(c, "/q"), append(want[:1], want[30:]...)...)
		wantEmpty(t, q)
	})
}

func TestAReleasedItemComesFirstWithAGreaterToken(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		a, b := queue.New(c, "/q"), queue.New(e.Client(), "/q")
		fill(t, a, 2)
		first := take(t, a, "0", 1)
		wantStats(t, b, queue.Stats{Ready: 1, Claimed: 1})
		must(t, first.Release(ctx))
		sdktest.Is(t, context.Cause(first.Context()), recipes.ErrReleased)
		wantStats(t, b, queue.Stats{Ready: 2})

		second := take(t, b, "0", 2)
		if second.Token() <= first.Token() {
			t.Errorf("token %d follows %d", second.Token(), first.Token())
		}
		_, err := c.Txn(ctx, first.Guard())
		sdktest.Is(t, err, client.ErrNoNode)
		sdktest.Is(t, first.Ack(ctx), recipes.ErrReleased)
		must(t, second.Ack(second.Context()))
		must(t, second.Release(ctx))
		wantDrained(t, a, "1")
	})
}

func TestAckIsOneTransactionWithItsOps(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		q := queue.New(c, "/q")
		put(t, q, "job")
		sdktest.Is(t, take(t, q, "job", 1).Ack(t.Context(), client.CheckOp("/missing", 0)), client.ErrNoNode)
		must(t, take(t, q, "job", 2).Ack(t.Context(), client.CreateOp("/results/job", nil, client.Parents)))
		e.AwaitChildren("/results", 1)
		wantDrained(t, q)
	})
}

func TestADeadConsumersItemIsDeliveredAgainAndItsAckFails(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		a, b := queue.New(c, "/q"), queue.New(e.Client(), "/q")
		put(t, a, "job")
		first := take(t, a, "job", 1)
		e.Link(c).Partition()
		second := take(t, b, "job", 2)
		if first.Context().Err() == nil {
			t.Error("two consumers have the item")
		}
		e.Link(c).Heal()
		if first.Ack(t.Context()) == nil {
			t.Error("the first consumer's Ack succeeded")
		}
		must(t, second.Ack(t.Context()))
		wantDrained(t, a)
	})
}

func TestAClaimSurvivesARestartOfTheServers(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		q := queue.New(e.Client(), "/q")
		fill(t, q, 2)
		item := take(t, q, "0", 1)
		e.Server.Restart()
		must(t, item.Ack(t.Context()))
		wantDrained(t, q, "1")
	})
}

func TestRivalsTakeEveryItemOnceAndInOrder(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		const consumers, share = 12, 10
		q := queue.New(e.Client(), "/q")
		want := fill(t, q, consumers*share)
		items := make([]*queue.Item, len(want))
		var wg sync.WaitGroup
		for i := range consumers {
			if i%2 == 0 {
				q = queue.New(e.Client(), "/q")
			}
			q := q
			wg.Go(func() {
				// TryTake fails if a consumer that loses a race gives up while items wait.
				for n := range share {
					item, err := q.TryTake(t.Context())
					if items[i*share+n] = item; err != nil || item.Ack(t.Context()) != nil {
						t.Errorf("no item, or no Ack: %v", err)
					}
				}
			})
		}
		if wg.Wait(); t.Failed() {
			return
		}
		slices.SortFunc(items, func(a, b *queue.Item) int { return int(a.Token() - b.Token()) })
		for i, item := range items {
			if string(item.Data) != want[i] || item.Deliveries != 1 {
				t.Fatalf("claim %d got %q on delivery %d", i, item.Data, item.Deliveries)
			}
		}
	})
}

func TestAWaitingConsumerWakesAtOnce(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		p, q := queue.New(e.Client(), "/q", queue.WithSegmentSize(2)), queue.New(e.Client(), "/q")
		items := make(chan *queue.Item, 1)
		wake := func(reason string, cause func()) *queue.Item {
			takeLater(t, q, items)
			synctest.Wait()
			start := time.Now()
			cause()
			item := <-items
			if waited := time.Since(start); waited > 100*time.Millisecond {
				t.Errorf("it took %v to notice %s", waited, reason)
			}
			return item
		}
		wake("a new queue", func() { put(t, p, "") })
		wake("the next item", func() { put(t, p, "") })
		wake("a new segment", func() { put(t, p, "") })
		wake("a new priority", func() { put(t, p, "", queue.WithPriority(-1)) })
		put(t, p, "", queue.WithDelay(time.Hour))
		item := wake("an earlier delay", func() { put(t, p, "", soon) })
		wake("a release", func() { must(t, item.Release(t.Context())) })
	})
}

func TestIdleConsumersGoOnWhenTheFirstIsCutOff(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, items := e.Client(), make(chan *queue.Item, 2)
		takeLater(t, queue.New(c, "/q"), items)
		e.AwaitChildren("/q/idle", 1)
		takeLater(t, queue.New(e.Client(), "/q"), items)
		e.AwaitChildren("/q/idle", 2)
		e.Link(c).Partition()
		defer e.Link(c).Heal()
		start := time.Now()
		put(t, queue.New(e.Client(), "/q"), "job")
		if <-items; time.Since(start) > e.Timeout/8 {
			t.Errorf("the item waited %v", time.Since(start))
		}
	})
}

func TestABurstReachesEveryIdleConsumerAtOnce(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		items := make(chan *queue.Item, 20)
		for range 5 {
			q := queue.New(e.Client(), "/q")
			for range 4 {
				takeLater(t, q, items)
			}
		}
		e.AwaitChildren("/q/idle", 5)
		start := time.Now()
		fill(t, queue.New(e.Client(), "/q"), cap(items))
		for range cap(items) {
			<-items
		}
		if waited := time.Since(start); waited > 100*time.Millisecond {
			t.Errorf("the last item waited %v", waited)
		}
		e.AwaitChildren("/q/idle", 0)
	})
}

func TestDelayedItemsComeWhenDueAndLeaveNothing(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		q := queue.New(e.Client(), "/q")
		delays := []time.Duration{time.Millisecond, 250 * time.Millisecond, 3 * time.Second, 130 * time.Second}
		start := time.Now()
		for _, d := range slices.Backward(delays) {
			put(t, q, d.String(), queue.WithDelay(d))
		}
		wantStats(t, q, queue.Stats{Delayed: 4})
		for _, d := range delays {
			item := take(t, q, d.String(), 1)
			if late := time.Since(start) - d; late < 0 || late > 100*time.Millisecond {
				t.Errorf("the item with a delay of %v came %v late", d, late)
			}
			must(t, item.Ack(t.Context()))
		}
		wantEmpty(t, q)
		e.NoLeftovers()

		put(t, q, "never", queue.WithDelay(math.MaxInt64))
		wantEmpty(t, q)
	}, func(c *server.Config) { c.ContainerCheckInterval = 5 * time.Second })
}

func TestDueItemsKeepTheirOrderAndPriority(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		q := queue.New(e.Client(), "/q")
		put(t, q, "ready")
		want := fill(t, q, 300, soon)
		put(t, q, "urgent", soon, queue.WithPriority(1))
		time.Sleep(time.Second)
		wantDrained(t, q, append([]string{"urgent", "ready"}, want...)...)
	})
}

// One consumer reads a due item and stalls. Another moves it, the empty nodes are
// swept, and a late producer makes them again, with another item under the same name.
func TestAStalledConsumerDoesNotMoveTheWrongDelayedItem(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		ctx, slow, c := t.Context(), e.Client(), e.Client()
		q := queue.New(c, "/q")
		put(t, q, "first")
		first := take(t, q, "first", 1) // keeps the lane from the sweeps
		put(t, q, "old", soon)
		time.Sleep(time.Second)
		bucket := "/q/delayed"
		for range 3 {
			bucket += "/" + e.AwaitChildren(bucket, 1)[0]
		}
		e.Link(slow).BeforeTxn(func() {
			if item, err := q.TryTake(ctx); err != nil || item.Ack(ctx) != nil {
				t.Errorf("no item, or no Ack: %v", err)
			}
			time.Sleep(time.Second) // for the sweeps
			if _, err := c.Create(ctx, bucket+"/", []byte("0 0\nnew"), client.Sequential, client.ContainerParents); err != nil {
				t.Error(err)
			}
		})
		must(t, take(t, queue.New(slow, "/q"), "new", 1).Ack(ctx))
		must(t, first.Ack(ctx))
		wantDrained(t, q)
	}, sweepOften)
}

func TestRetriesCountTowardsTheDeadLetters(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		q, dead := queue.New(c, "/q", queue.WithDeadLetters("/q/dead", 3)), queue.New(c, "/q/dead")
		put(t, q, "poison", queue.WithPriority(5))
		start := time.Now()
		must(t, take(t, q, "poison", 1).Retry(ctx, 200*time.Millisecond))
		item := take(t, q, "poison", 2)
		if waited := time.Since(start); waited < 200*time.Millisecond {
			t.Errorf("the retry came after %v", waited)
		}
		must(t, item.Release(ctx))
		item = take(t, q, "poison", 3)
		put(t, q, "next")
		must(t, item.Release(ctx))
		must(t, take(t, q, "next", 1).Ack(ctx))
		wantDrained(t, q)
		if item := take(t, dead, "poison", 1); item.Priority != 5 {
			t.Errorf("the dead letter has priority %d", item.Priority)
		}
	})
}

func TestASweptQueueLeavesNothingAndWorksAgain(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		q := queue.New(e.Client(), "/jobs/q")
		for range 2 {
			wantDrained(t, q, fill(t, q, 3)...)
			time.Sleep(6 * time.Minute)
			e.NoLeftovers()
		}
	})
}

func TestNodesChangedByHandDoNotBlockTheQueue(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		q := queue.New(c, "/q")
		fill(t, q, 5)
		must(t, take(t, q, "0", 1).Release(ctx))
		for _, n := range []int{0, 1, 4} {
			must(t, c.Delete(ctx, fmt.Sprintf("/q/items/0/0/%010d", n), client.AnyVersion))
		}
		_, err := c.Set(ctx, "/q/items/0/0/0000000003", []byte("bare"), client.AnyVersion)
		must(t, err)
		for _, stray := range []string{"/q/items/x", "/q/items/0/x", "/q/taken/x", "/q/delayed/x"} {
			must(t, c.Ensure(ctx, stray))
		}
		wantDrained(t, q, "2", "bare")

		must(t, c.DeleteAll(ctx, "/q"))
		fill(t, q, 4, soon)
		bucket := "/q/delayed"
		for range 3 {
			bucket += "/" + e.AwaitChildren(bucket, 1)[0]
		}
		must(t, c.Delete(ctx, bucket+"/0000000001", client.AnyVersion))
		wantDrained(t, q, "0", "2", "3")
	})
}

func TestTheLargestItemCanBeDelayedRetriedAndBuried(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		q := queue.New(c, "/q", queue.WithDeadLetters("/dead", 1))
		big := string(bytes.Repeat([]byte("x"), queue.MaxSize))
		put(t, q, big, soon)
		must(t, take(t, q, big, 1).Retry(ctx, 0))
		e.Eventually(func() error {
			_, err := q.TryTake(ctx)
			sdktest.Is(t, err, queue.ErrEmpty)
			if n, err := q.Len(ctx); n > 0 || err != nil {
				return fmt.Errorf("Len = %d, %w", n, err)
			}
			return nil
		})
		wantDrained(t, queue.New(c, "/dead"), big)
	})
}

func TestBadInputIsRefused(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		q, half := queue.New(c, "/q"), make([]byte, 600_000)
		sdktest.Is(t, q.Put(ctx, make([]byte, queue.MaxSize+1)), client.ErrTooLarge)
		sdktest.Is(t, q.PutAll(ctx, [][]byte{half, half}), client.ErrTooLarge)
		must(t, q.PutAll(ctx, nil))
		sdktest.Is(t, queue.New(c, "q/").Put(ctx, nil), client.ErrInvalidPath)
		for _, bad := range []struct {
			option queue.Option
			want   error
		}{
			{queue.WithDeadLetters("/q", 1), client.ErrBadArguments},
			{queue.WithDeadLetters("/dead", 0), client.ErrBadArguments},
			{queue.WithDeadLetters("", 1), client.ErrInvalidPath},
		} {
			_, err := queue.New(c, "/q", bad.option).Take(ctx)
			sdktest.Is(t, err, bad.want)
		}
		e.NoLeftovers()
	})
}

func TestNoMoreThanMaxClaimedAreHandedOut(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		q := queue.New(c, "/q")
		fill(t, q, 2)
		last := take(t, q, "0", 1)
		for _, dir := range []string{"/q/taken/", "/q/claims/"} {
			others := slices.Repeat([]client.Op{client.CreateOp(dir, nil, client.Sequential)}, queue.MaxClaimed-1)
			sdktest.Must(c.Txn(t.Context(), others...))(t)
		}
		next := sdktest.Go(func() (*queue.Item, error) { return q.Take(t.Context()) })
		next.Blocked(e)
		must(t, last.Ack(t.Context()))
		sdktest.Must(next.Wait())(t)
	})
}

func TestAConsumerThatMayNotWriteIsTold(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		q := queue.New(c, "/q")
		put(t, q, "job")
		_, err := c.SetACL(t.Context(), "/q/items/0/0", []client.ACL{client.WorldACL(client.PermRead)}, client.AnyVersion)
		must(t, err)
		_, err = q.Take(t.Context())
		sdktest.Is(t, err, client.ErrNoAuth)
	})
}

func TestCloseEndsEveryWaitingTake(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, errs := e.Client(), make(chan error)
		q := queue.New(c, "/q")
		for range 3 {
			go func() {
				_, err := q.Take(t.Context())
				errs <- err
			}()
		}
		e.AwaitChildren("/q/idle", 1)
		must(t, c.Close())
		for range 3 {
			sdktest.Is(t, <-errs, client.ErrClosed)
		}
	})
}

func TestAnAckBetweenTwoReadsHidesNoReturnedItem(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, other := e.Client(), queue.New(e.Client(), "/q")
		q := queue.New(c, "/q")
		fill(t, other, 2)
		returned, busy := take(t, q, "0", 1), take(t, other, "1", 1)
		must(t, returned.Release(t.Context()))
		e.Link(c).BeforeRequest(3, func() { // after a sync and the Stat of the claims
			synctest.Wait()
			if err := busy.Ack(t.Context()); err != nil {
				t.Error(err)
			}
		})
		sdktest.Must(q.TryTake(t.Context()))(t)
	})
}

func TestTheIdleLineHasALimit(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, items := e.Client(), make(chan *queue.Item, 1)
		others := client.CreateOp("/q/idle/_c_-lock-", nil, client.Ephemeral, client.Sequential, client.Parents)
		sdktest.Must(c.Txn(t.Context(), slices.Repeat([]client.Op{others}, queue.MaxIdle)...))(t)
		q := queue.New(e.Client(), "/q")
		takeLater(t, q, items)
		time.Sleep(e.Timeout)
		e.AwaitChildren("/q/idle", queue.MaxIdle)
		put(t, q, "job")
		must(t, (<-items).Ack(t.Context()))

		takeLater(t, q, items)
		synctest.Wait()
		must(t, c.Close())
		e.AwaitChildren("/q/idle", 1)
	})
}

func TestAWaitingTakeGivesTheCauseOfItsContext(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		cause := errors.New("shutting down")
		ctx, cancel := context.WithCancelCause(t.Context())
		first, second, errs := queue.New(e.Client(), "/q"), queue.New(e.Client(), "/q"), make(chan error, 3)
		for _, q := range []*queue.Queue{first, first, second} {
			go func() {
				_, err := q.Take(ctx)
				errs <- err
			}()
			synctest.Wait()
		}
		cancel(cause)
		for range cap(errs) {
			err := <-errs
			sdktest.Is(t, err, cause)
			sdktest.Is(t, err, context.Canceled)
		}
	})
}
