package queue

import (
	"context"
	"errors"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/recipes"
)

// An Item is one delivery of an item. No other consumer gets the item until
// this one ends its claim, or its session ends.
type Item struct {
	Data       []byte
	Priority   int8
	Deliveries int // 1 the first time

	queue    *Queue
	hold     *recipes.Hold
	delivery delivery
}

// Context returns a context that ends with the claim, before the expiry of the
// session can give the item to another consumer. [context.Cause] says why.
func (it *Item) Context() context.Context { return it.hold.Context() }

// Token returns a fencing token, which is greater with each delivery of the item.
func (it *Item) Token() int64 { return it.hold.Token() }

// Guard returns an op that makes a transaction fail with [client.ErrGuardFailed]
// once the claim has ended.
func (it *Item) Guard() client.Op { return it.hold.Guard() }

// Ack removes the item for good, in one transaction with ops, and only if the
// claim still stands. Whatever the error, the claim ends and the item is delivered
// again, except that after [client.ErrUnknownOutcome] it may be gone. That error
// and the time that Ack can take are as for [Queue.Put].
func (it *Item) Ack(ctx context.Context, ops ...client.Op) error {
	return it.queue.fail("ack", it.remove(ctx, ops))
}

// Release gives the item back, to be delivered next. If ctx ends first, that goes
// on in the background. It does nothing once the claim has ended, so it can be deferred.
func (it *Item) Release(ctx context.Context) error {
	return it.queue.fail("release", it.hold.Unlock(ctx))
}

// Retry gives the item back as if put again with [WithDelay], and keeps its
// priority and its count of deliveries. If it fails, the item is released.
func (it *Item) Retry(ctx context.Context, delay time.Duration) error {
	node := entry{it.Priority, it.Deliveries, it.Data}.encode()
	return it.queue.fail("retry", it.remove(ctx, it.queue.delayOps(delay, node)))
}

// bury moves the item to the dead letters, or releases it for another try.
func (it *Item) bury(ctx context.Context) error {
	dead := it.queue.dead
	ops, err := dead.appendOps(ctx, it.hold.Session(), it.Priority, entry{priority: it.Priority, data: it.Data}.encode())
	if err != nil {
		_ = it.hold.Unlock(ctx) // it goes on in the background, and err matters more
		return err
	}
	// A lost race or a lost claim is no concern of the caller of Take.
	err = it.remove(ctx, ops)
	if errs.Overtaken(err) || errors.Is(err, client.ErrUnknownOutcome) ||
		errors.Is(err, client.ErrLeaseExpired) || errors.Is(err, client.ErrNoConnection) || errors.Is(err, recipes.ErrNodeDeleted) {
		dead.forgetTails()
		return nil
	}
	return err
}

func (it *Item) remove(ctx context.Context, ops []client.Op) error {
	return it.hold.Finish(ctx, append([]client.Op{
		client.DeleteOp(it.queue.recordPath(it.delivery), client.AnyVersion),
		client.DeleteOp(it.queue.itemPath(it.delivery), client.AnyVersion),
	}, ops...)...)
}
