package queue

import (
	"context"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/recipes"
)

// patrolsPerTimeout is how often a consumer that is not first in line looks for
// itself, in case the first has died and its session has not yet expired.
const patrolsPerTimeout = 8

// maxIdle is how long the line of idle consumers may grow, since each turn lists
// it. Consumers that find it full only patrol.
const maxIdle = 1000

// A waiter is a Take that has found nothing. Idle consumers stand in a line, one
// goroutine for each Queue, and only the first watches for items. So a new item wakes one.
type waiter struct {
	queue   *Queue
	session *client.Session
	first   chan struct{}      // closed at the front of the line
	stop    context.CancelFunc // leaves the line; nil until the goroutine has the slot
}

// await returns when it is worth looking again.
func (w *waiter) await(ctx context.Context, v view) error {
	if w.stop == nil {
		behind := len(w.queue.idling) > 0
		select {
		case w.queue.idling <- struct{}{}:
			w.stop = func() {}
		case <-ctx.Done():
			return cause.Of(ctx)
		}
		if behind {
			return nil // the goroutine ahead has left with an item, and more may have come with it
		}
	}
	if w.first == nil {
		w.join()
	}
	select {
	case <-w.first:
		return w.watch(ctx, v)
	case <-w.patrol():
		return nil
	case <-w.session.Done():
		return w.session.Err()
	case <-ctx.Done():
		return cause.Of(ctx)
	}
}

func (w *waiter) join() {
	stay, stop := context.WithCancel(context.Background())
	w.first, w.stop = make(chan struct{}), stop
	w.queue.client.Go(func(closing context.Context) {
		w.awaitRoom(stay)
		// The line only saves work, so a consumer that cannot join it watches for itself.
		hold, err := recipes.Line{Client: w.queue.client, Path: w.queue.dir(idleDir)}.Lock(stay, nil)
		close(w.first)
		if err == nil {
			<-stay.Done()
			_ = hold.Unlock(closing) // it fails only when the session is ending
		}
	})
}

// awaitRoom waits until the line is shorter than maxIdle, or cannot be seen.
func (w *waiter) awaitRoom(ctx context.Context) {
	for {
		if line, _, _ := w.session.Exists(ctx, w.queue.dir(idleDir)); line.NumChildren < maxIdle {
			return
		}
		select {
		case <-w.patrol():
		case <-ctx.Done():
		}
	}
}

func (w *waiter) patrol() <-chan time.Time {
	return time.After(w.session.Timeout() / patrolsPerTimeout)
}

func (w *waiter) leave() {
	if w.stop != nil {
		w.stop()
		<-w.queue.idling
	}
}

// watch waits until something that v saw has changed, or a delay has run out.
func (w *waiter) watch(ctx context.Context, v view) error {
	results, err := read(ctx, w.session, each(v.seen, func(g sighting) client.Op {
		if g.pzxid == 0 {
			return g.statOp().Watched()
		}
		return client.ChildrenOp(g.path).Watched()
	})...)

	var watchers sync.WaitGroup
	defer watchers.Wait()
	quiet, wake := context.WithCancel(ctx)
	defer wake()
	for _, r := range results {
		if r.Watch != nil {
			watchers.Go(func() {
				_, _ = r.Watch.Wait(quiet) // an error means that another has fired
				wake()
			})
		}
	}
	if err != nil || !unchanged(v.seen, results) {
		return err
	}
	if next := v.schedule.next; !next.IsZero() {
		defer time.AfterFunc(time.Until(next), wake).Stop()
	}
	<-quiet.Done()
	return cause.Of(ctx)
}
