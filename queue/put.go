package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/recipes"
)

const (
	// segmentSize is where a new segment is begun, so that no counter overflows and
	// tools can list every node. Producers overshoot it by what they have in flight or on credit.
	segmentSize = 8192

	// maxCredit is how many items a producer adds before it looks at the segment's size again.
	maxCredit = 64
)

type putOptions struct {
	priority int8
	delay    time.Duration
}

// A PutOption changes when an item is delivered.
type PutOption func(*putOptions)

// WithPriority puts an item ahead of all with a lower priority. The default is 0.
func WithPriority(priority int8) PutOption { return func(o *putOptions) { o.priority = priority } }

// WithDelay holds an item back for d, rounded up to a tenth of a second. It then
// joins the back of its priority. The producer's clock sets the time and the
// consumer's reads it, so the delay is off by as much as they differ.
func WithDelay(d time.Duration) PutOption { return func(o *putOptions) { o.delay = d } }

// Put adds an item, exactly once whatever replies are lost. After an error the item
// was not added, unless the error is [client.ErrUnknownOutcome]: the session
// ended before a lost reply could be settled. To settle one, Put may outlast ctx
// by up to the session timeout.
func (q *Queue) Put(ctx context.Context, data []byte, opts ...PutOption) error {
	return q.PutAll(ctx, [][]byte{data}, opts...)
}

// PutAll is Put for several items, which are added in order and all or none.
// It fails with [client.ErrTooLarge] unless they fit in one request, by default
// of 1 MiB, where each takes about 70 bytes more than its data and the queue's path.
func (q *Queue) PutAll(ctx context.Context, items [][]byte, opts ...PutOption) error {
	var o putOptions
	for _, opt := range opts {
		opt(&o)
	}
	nodes := make([][]byte, len(items))
	for i, data := range items {
		if len(data) > MaxSize {
			return q.fail("put", fmt.Errorf("item %w: %d bytes, and the limit is %d", client.ErrTooLarge, len(data), MaxSize))
		}
		nodes[i] = entry{priority: o.priority, data: data}.encode()
	}
	return q.run(ctx, "put", func(s *client.Session) (err error) {
		for len(nodes) > 0 {
			var ops []client.Op
			if o.delay > 0 {
				ops = q.delayOps(o.delay, nodes...)
			} else if ops, err = q.appendOps(ctx, s, o.priority, nodes...); err != nil {
				return err
			}
			if _, err = recipes.Commit(ctx, s, q.dir(receiptsDir), ops...); !errs.Overtaken(err) {
				return err
			}
			q.forgetTails()
		}
		return nil
	})
}

// A tail is what a producer remembers of the segment that takes new items.
type tail struct {
	number int32
	credit int
}

// appendOps returns ops that add nodes at the back of a lane. If their
// transaction is overtaken, call forgetTails and try again.
func (q *Queue) appendOps(ctx context.Context, s *client.Session, priority int8, nodes ...[]byte) ([]client.Op, error) {
	ops, last, err := q.openSegment(ctx, s, priority, len(nodes))
	prefix := q.segmentPath(last) + "/"
	for _, node := range nodes {
		ops = append(ops, client.CreateOp(prefix, node, client.Sequential))
	}
	return ops, err
}

// openSegment returns the segment for n more items, and ops that make sure that it is the lane's last.
func (q *Queue) openSegment(ctx context.Context, s *client.Session, priority int8, n int) ([]client.Op, segment, error) {
	lane := q.lanePath(priority)
	q.mu.Lock()
	t := q.tails[priority]
	q.tails[priority] = tail{t.number, max(t.credit-n, 0)}
	q.mu.Unlock()

	last := segment{priority, t.number}
	for t.credit < n {
		r, err := read(ctx, s, client.StatOp(lane), client.StatOp(q.segmentPath(last)))
		room := q.segmentSize - int(created(r[1].Stat))
		switch {
		case err != nil:
			return nil, last, err
		case missing(r[0]):
			last.number = 0
			return []client.Op{
				client.CreateOp(lane, nil, client.Container, client.ContainerParents),
				client.CreateOp(q.segmentPath(last), nil, client.Container),
			}, last, nil
		case r[0].Stat.Version != last.number:
			last.number = r[0].Stat.Version
		case missing(r[1]) || room <= 0:
			last.number++
			return []client.Op{
				client.SetOp(lane, nil, last.number-1),
				client.CreateOp(q.segmentPath(last), nil, client.Container),
			}, last, nil
		default:
			t.credit = n
			q.mu.Lock()
			q.tails[priority] = tail{last.number, min(room-n, maxCredit)}
			q.mu.Unlock()
		}
	}
	return []client.Op{client.CheckOp(lane, last.number)}, last, nil
}

func (q *Queue) forgetTails() {
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.tails)
}
