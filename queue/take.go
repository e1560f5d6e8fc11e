package queue

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/recipes"
)

const (
	maxClaiming   = 4  // goroutines of one Queue that race for items at once; more would only beat each other
	maxReach      = 31 // see Queue.reach
	maxPromotions = 8  // batches of due items that a Take moves before it serves its own caller
)

// Take claims the next item, and waits for one through any outage. Ctx bounds
// the wait only. End every claim with [Item.Ack], [Item.Release] or [Item.Retry].
func (q *Queue) Take(ctx context.Context) (item *Item, err error) {
	err = q.run(ctx, "take", func(s *client.Session) error {
		w := waiter{queue: q, session: s}
		defer w.leave()
		for {
			var v view
			if item, v, err = q.takeReady(ctx, s); item != nil || err != nil {
				return err
			}
			if err := w.await(ctx, v); err != nil {
				return err
			}
		}
	})
	return item, err
}

// TryTake is like Take, but fails with [ErrEmpty] if no item is ready. It sees
// every Put that returned before the call.
func (q *Queue) TryTake(ctx context.Context) (item *Item, err error) {
	err = q.run(ctx, "take", func(s *client.Session) error {
		if err := s.Sync(ctx); err != nil {
			return err
		}
		if item, _, err = q.takeReady(ctx, s); item == nil && err == nil {
			return ErrEmpty
		}
		return err
	})
	return item, err
}

// takeReady returns an item, or else a view in which none is ready.
func (q *Queue) takeReady(ctx context.Context, s *client.Session) (*Item, view, error) {
	select {
	case q.claiming <- struct{}{}:
		defer func() { <-q.claiming }()
	case <-ctx.Done():
		return nil, view{}, cause.Of(ctx)
	}
	for promotions := 0; ; {
		v, err := q.look(ctx, s)
		var item *Item
		switch {
		case err != nil:
		case v.schedule.isDue(time.Now()) && (promotions < maxPromotions || len(v.next) == 0):
			promotions++
			if err = q.promote(ctx, s); errs.Overtaken(err) || errors.Is(err, client.ErrUnknownOutcome) {
				promotions, err = maxPromotions, nil
			}
		case len(v.next) == 0:
			return nil, v, nil
		default:
			item, err = q.claim(ctx, s, v.next)
		}
		if item != nil && q.dead != nil && item.Deliveries > q.maxDeliveries {
			item, err = nil, item.bury(ctx)
		}
		if item != nil || err != nil {
			return item, v, err
		}
	}
}

// claim takes the first of the items that no rival takes first, or returns nil.
// It sends a transaction for each at once. All create the same claim, so at most
// one succeeds, and a lost race costs no further round trip.
func (q *Queue) claim(ctx context.Context, s *client.Session, next []delivery) (item *Item, err error) {
	name := rand.Text()
	ops := each(next, func(d delivery) client.Op { return client.TxnOp(q.claimOps(d, name)...) })
	results := s.Batch(ctx, append(ops, client.GetOp(q.claimPath(name)), client.GetOp(q.itemPath(next[0])))...)
	claim, node := results[len(next)], results[len(next)+1]
	defer func() {
		if err != nil {
			s.Client().Go(func(ctx context.Context) { q.unclaim(ctx, s, name) })
		}
	}()
	if missing(claim) {
		return nil, q.explainLoss(ctx, s, next, results, name)
	}
	if claim.Err != nil {
		return nil, claim.Err
	}

	// The claim's node tells which transaction succeeded, even if its reply was lost.
	won, _ := parseDelivery(string(claim.Data))
	lost := 0
	for lost < len(next)-1 && next[lost].by(name) != won {
		lost++
	}
	q.forgetReturned(next[:lost+1])
	q.reach.Store(min(max(2*int32(lost), q.reach.Load()-1), maxReach))
	if lost > 0 {
		node = s.Batch(ctx, client.GetOp(q.itemPath(won)))[0]
	}
	if missing(node) { // deleted by hand
		return nil, recipes.Remove(ctx, s, claim.Path, q.recordPath(won))
	}
	if node.Err != nil {
		return nil, node.Err
	}
	hold, err := recipes.Adopt(ctx, s, claim.Path, claim.Stat.Czxid)
	if err != nil {
		return nil, err
	}
	e := decodeEntry(node.Data)
	return &Item{Data: e.data, Priority: won.priority, Deliveries: e.deliveries + won.count, queue: q, hold: hold, delivery: won}, nil
}

// by returns the delivery after d, to the consumer with this claim.
func (d delivery) by(claim string) delivery {
	d.count, d.claim = d.count+1, claim
	return d
}

// claimOps returns the transaction that delivers an item, once more or for the first time.
func (q *Queue) claimOps(d delivery, name string) []client.Op {
	won := d.by(name)
	claim := client.CreateOp(q.claimPath(name), []byte(won.name()), client.Ephemeral)
	record := client.CreateOp(q.recordPath(won), nil)
	if d.claim != "" {
		return []client.Op{client.DeleteOp(q.recordPath(d), client.AnyVersion), claim, record}
	}
	// The segment may have been swept and made again, with fewer items.
	check := client.CheckOp(q.itemPath(d), client.AnyVersion)
	return []client.Op{client.SetOp(q.segmentPath(d.segment), nil, d.index), claim, record, check}
}

// explainLoss looks into why no transaction of a claim succeeded, and returns
// nil if another try may do better.
func (q *Queue) explainLoss(ctx context.Context, s *client.Session, next []delivery, results []client.Result, name string) error {
	for i, d := range next {
		err := results[i].Err
		refusal, _ := errors.AsType[*client.Error](err)
		switch {
		case err == nil || errors.Is(err, client.ErrUnknownOutcome):
			return nil
		case !errs.Overtaken(err):
			return err
		case refusal.Path == q.claimPath(name):
			return s.Ensure(ctx, q.dir(claimsDir), client.Container)
		case refusal.Path == q.recordPath(d.by(name)):
			return s.Ensure(ctx, q.dir(takenDir), client.Container)
		case refusal.Path == q.itemPath(d):
			return q.skip(ctx, s, d)
		}
	}
	q.forgetReturned(next)
	q.reach.Store(min(2*q.reach.Load()+1, maxReach))
	return nil
}

// skip moves a segment past an item that was deleted by hand.
func (q *Queue) skip(ctx context.Context, s *client.Session, d delivery) error {
	r, err := read(ctx, s, client.StatOp(q.segmentPath(d.segment)), client.StatOp(q.itemPath(d)))
	if err == nil && d.index < created(r[0].Stat) && missing(r[1]) {
		_, err = s.Set(ctx, r[0].Path, nil, d.index)
	}
	if errs.Overtaken(err) || errors.Is(err, client.ErrUnknownOutcome) {
		return nil
	}
	return err
}

// unclaim gives back an item, if any, that never reached the caller of Take, so
// that it does not count as delivered. If that fails, it counts.
func (q *Queue) unclaim(ctx context.Context, s *client.Session, name string) {
	data, _, err := s.Get(ctx, q.claimPath(name))
	if errors.Is(err, client.ErrNoNode) {
		return
	}
	if won, ok := parseDelivery(string(data)); ok {
		before := won
		before.count--
		_, err = s.Txn(ctx, client.DeleteOp(q.claimPath(name), client.AnyVersion),
			client.DeleteOp(q.recordPath(won), client.AnyVersion), client.CreateOp(q.recordPath(before), nil))
	}
	if err != nil {
		recipes.Discard(s, q.claimPath(name))
	}
}
