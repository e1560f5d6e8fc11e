// Package queue provides a distributed work queue with priorities, delays and
// dead letters.
//
// An item is stored once, and is with one consumer at a time until one
// acknowledges it. A consumer can die after its work and before its [Item.Ack],
// so work must be safe to repeat, or be done in the Ack's own transaction.
package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
)

const (
	// MaxSize is the most data that an item can have, in bytes.
	MaxSize = 1_000_000

	// MaxClaimed is how many items can be with consumers at once. While that many
	// are, no further one is handed out.
	MaxClaimed = 10_000
)

// ErrEmpty means that no item could be had without waiting.
var ErrEmpty = errors.New("no item is ready")

// A Queue is a work queue. Items come out by priority and then first in, first
// out, except that one which a consumer gave back or died with comes first.
// What a call costs does not depend on how many items wait.
//
// A Queue may be shared by goroutines, and should be: it remembers where the
// ends of the queue are.
//
// All calls wait out a disconnect, and a claim survives one that is shorter than
// the session's lease. After a longer one the item's context ends, and the item
// is delivered again when the session expires. A waiting Take goes on with the next session.
type Queue struct {
	client        *client.Client
	path          string
	dead          *Queue // nil without dead letters
	maxDeliveries int
	segmentSize   int

	claiming chan struct{} // a slot for each goroutine that is racing for an item
	idling   chan struct{} // the one slot in the line of idle consumers
	reach    atomic.Int32  // how many items beyond the first the next claim tries for

	mu       sync.Mutex
	tails    map[int8]tail
	lanes    lanes
	schedule schedule
	returned []delivery // found without a claim, and not yet tried for
}

// An Option changes a setting of [New].
type Option func(*Queue)

// WithDeadLetters makes this consumer move an item that has been delivered
// maxDeliveries times to the queue at path, instead of delivering it again.
// Without it an item is delivered until it is acknowledged.
func WithDeadLetters(path string, maxDeliveries int) Option {
	return func(q *Queue) { q.dead, q.maxDeliveries = New(q.client, path), maxDeliveries }
}

// New returns the queue at path. It does no I/O.
func New(c *client.Client, path string, opts ...Option) *Queue {
	q := &Queue{
		client: c, path: path, segmentSize: segmentSize, tails: map[int8]tail{},
		claiming: make(chan struct{}, maxClaiming), idling: make(chan struct{}, 1),
	}
	for _, opt := range opts {
		opt(q)
	}
	return q
}

func (q *Queue) check() error {
	if err := errs.CheckPath(q.path); err != nil {
		return err
	}
	switch {
	case q.dead == nil:
		return nil
	case q.maxDeliveries < 1:
		return fmt.Errorf("%w: maxDeliveries is %d, and must be at least 1", client.ErrBadArguments, q.maxDeliveries)
	case q.dead.path == q.path:
		return fmt.Errorf("%w: dead letters need a queue of their own", client.ErrBadArguments)
	}
	return q.dead.check()
}

// run calls f on one session after another, and names op in its error.
func (q *Queue) run(ctx context.Context, op string, f func(*client.Session) error) error {
	err := q.check()
	if err == nil {
		err = q.client.Run(ctx, f)
	}
	return q.fail(op, err)
}

func (q *Queue) fail(op string, err error) error { return errs.Wrap(op, q.path, err) }

// Stats counts the items of a queue by their state.
type Stats struct {
	Ready   int // waiting for a consumer
	Delayed int // waiting for their time, or for the next Take to notice that it has come
	Claimed int // with a consumer
}

// Stats counts the items. The counts are exact if nothing changes meanwhile.
// It costs a read for every 8,192 items, and for each tenth of a second in which any fall due.
func (q *Queue) Stats(ctx context.Context) (stats Stats, err error) {
	err = q.run(ctx, "count", func(s *client.Session) error {
		r, err := read(ctx, s, client.SyncOp(), client.StatOp(q.dir(claimsDir)))
		if err != nil {
			return err
		}
		stats.Claimed = int(r[1].Stat.NumChildren)
		if stats.Delayed, err = countBelow(ctx, s, q.dir(delayedDir), len(dueLevels)); err != nil {
			return err
		}
		stored, err := countBelow(ctx, s, q.dir(itemsDir), 2)
		stats.Ready = max(stored-stats.Claimed, 0)
		return err
	})
	return stats, err
}

// Len returns how many items have been put and not acknowledged: the sum of [Queue.Stats].
func (q *Queue) Len(ctx context.Context) (int, error) {
	stats, err := q.Stats(ctx)
	return stats.Ready + stats.Delayed + stats.Claimed, err
}

// countBelow counts, without listing them, the children of the nodes that lie depth levels below dir.
func countBelow(ctx context.Context, s *client.Session, dir string, depth int) (total int, err error) {
	paths := []string{dir}
	for range depth {
		listings, err := read(ctx, s, each(paths, client.ChildrenOp)...)
		if err != nil {
			return 0, err
		}
		paths = nil
		for _, r := range listings {
			for _, name := range r.Children {
				paths = append(paths, r.Path+"/"+name)
			}
		}
	}
	stats, err := read(ctx, s, each(paths, client.StatOp)...)
	for _, r := range stats {
		total += int(r.Stat.NumChildren)
	}
	return total, err
}
