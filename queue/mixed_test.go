package queue_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/queue"
	"github.com/paddock-zk/paddock/server"
)

func sweepOften(c *server.Config) { c.ContainerCheckInterval = 20 * time.Millisecond }

// Clients on three members put, take, give back and acknowledge, while their
// connections break, their calls time out, and segments fill and are swept.
func TestEveryItemIsDoneOnceInAMixedLoad(t *testing.T) {
	const clients, share = 6, 30
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		observer := e.Client()
		must(t, observer.Ensure(t.Context(), "/done"))
		ctx, stop := context.WithTimeout(t.Context(), 5*time.Minute)
		defer stop()
		var done atomic.Int32
		var wg sync.WaitGroup
		for i := range clients {
			c := e.ClientOn(1 + i%3)
			q, link := queue.New(c, "/q", queue.WithSegmentSize(3)), e.Link(c)
			link.SetDelay(time.Duration(1+i) * time.Millisecond)
			wg.Go(func() {
				r := rand.New(rand.NewPCG(1, uint64(i)))
				for n := range share {
					time.Sleep(time.Duration(r.IntN(300)) * time.Millisecond)
					if r.IntN(3) == 0 {
						link.BeforeReply(1+r.IntN(10), link.Cut)
					}
					priority, delay := queue.WithPriority(int8(r.IntN(3))), queue.WithDelay(time.Duration(r.IntN(400)-250)*time.Millisecond)
					if err := q.Put(t.Context(), fmt.Appendf(nil, "%d-%d", i, n), priority, delay); err != nil {
						t.Error(err)
					}
				}
			})
			wg.Go(func() {
				for r := rand.New(rand.NewPCG(2, uint64(i))); ctx.Err() == nil; {
					acked, err := consume(ctx, q, r)
					if err != nil && ctx.Err() == nil {
						t.Error(err)
					}
					if acked && done.Add(1) == clients*share {
						stop()
					}
				}
			})
		}
		wg.Wait()
		e.AwaitChildren("/done", clients*share)
		wantDrained(t, queue.New(observer, "/q"))
		must(t, observer.DeleteAll(t.Context(), "/done"))
		e.NoLeftovers()
	}, sweepOften)
}

// consume takes an item and ends its claim. A second Ack of the same data fails.
func consume(ctx context.Context, q *queue.Queue, r *rand.Rand) (acked bool, err error) {
	brief, cancel := context.WithTimeout(ctx, time.Duration(r.IntN(500))*time.Millisecond)
	defer cancel()
	item, err := q.Take(brief)
	if errors.Is(err, context.DeadlineExceeded) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	switch r.IntN(8) {
	case 0:
		return false, item.Release(ctx)
	case 1:
		return false, item.Retry(ctx, 0)
	}
	err = item.Ack(ctx, client.CreateOp("/done/"+string(item.Data), nil))
	return err == nil, err
}
