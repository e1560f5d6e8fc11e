package queue

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/recipes"
)

// Delayed items wait in a tree whose levels are groups of digits of their due
// time, in ticks. Each leaf, or bucket, has the items of one tick.
const tickMillis = 100

var dueLevels = [...]struct {
	ticks  int64 // that one node spans
	format string
}{{1_000_000, "%s/%05d"}, {1_000, "%s/%03d"}, {1, "%s/%03d"}}

// The most that one transaction moves from a bucket to the lanes, if it moves more than one item.
const (
	promoteItems = 256
	promoteBytes = 256 << 10
)

// delayOps returns ops that store nodes until delay has passed.
func (q *Queue) delayOps(delay time.Duration, nodes ...[]byte) []client.Op {
	due := time.Now().Add(max(delay, 0)).Add(tickMillis*time.Millisecond-1).UnixMilli() / tickMillis
	bucket := q.dir(delayedDir)
	for _, level := range dueLevels {
		bucket = fmt.Sprintf(level.format, bucket, due/level.ticks)
		due %= level.ticks
	}
	return each(nodes, func(node []byte) client.Op {
		return client.CreateOp(bucket+"/", node, client.Sequential, client.ContainerParents)
	})
}

// A schedule is what a consumer remembers of the delayed items.
type schedule struct {
	seen []sighting // the listings that it comes from
	next time.Time  // nothing is due before this; zero if nothing is delayed

	// If next had come at the time of listing, these are set.
	leaf     string // a bucket, or else an empty node above the buckets
	isBucket bool
	above    []string // the nodes that hold nothing but leaf, from the top down
}

func (c schedule) isDue(now time.Time) bool { return !c.next.IsZero() && !c.next.After(now) }

// pruneOps deletes the leaf, and the nodes that this leaves empty.
func (c schedule) pruneOps() []client.Op {
	ops := []client.Op{client.DeleteOp(c.leaf, client.AnyVersion)}
	for _, path := range slices.Backward(c.above) {
		ops = append(ops, client.DeleteOp(path, client.AnyVersion))
	}
	return ops
}

// listSchedule walks towards the earliest bucket, as far as the times have come.
func (q *Queue) listSchedule(ctx context.Context, s *client.Session) (c schedule, err error) {
	path, due := q.dir(delayedDir), int64(0)
	for depth, level := range dueLevels {
		r, err := read(ctx, s, client.ChildrenOp(path))
		if err != nil {
			return c, err
		}
		c.seen = append(c.seen, sight(r[0]))
		children := numbers(r[0].Children)
		if len(children) == 0 {
			if depth > 0 {
				c.leaf = path
			}
			return c, nil
		}
		if c.above = append(c.above, path); depth == 0 || len(r[0].Children) > 1 {
			c.above = nil
		}
		path, due = fmt.Sprintf(level.format, path, children[0]), due+int64(children[0])*level.ticks
		if c.next = time.UnixMilli(due * tickMillis); !c.isDue(time.Now()) {
			return c, nil
		}
	}
	c.leaf, c.isBucket = path, true
	return c, nil
}

// promote takes one step with the earliest delayed items, if they are due: it
// moves some to their lanes, or deletes a node that is empty.
func (q *Queue) promote(ctx context.Context, s *client.Session) error {
	c, err := q.listSchedule(ctx, s)
	if err != nil {
		return err
	}
	q.mu.Lock()
	q.schedule = c
	q.mu.Unlock()
	switch {
	case c.leaf == "":
		return nil
	case !c.isBucket:
		_, err = s.Txn(ctx, c.pruneOps()...)
		return err
	}
	pin := q.dir(receiptsDir) + "/" + recipes.UniquePrefix() + "pin"
	if _, err = s.Create(ctx, pin, nil, client.Ephemeral, client.ContainerParents); err == nil {
		err = q.moveBucket(ctx, s, c, pin)
	}
	if err != nil {
		recipes.Discard(s, pin)
	}
	return err
}

// moveBucket moves a bucket's first items to their lanes, and deletes pin with them.
//
// A late producer can make the bucket again, with other items under the same
// names. That takes a move first, and the version of the pin's parent counts those.
// The pin keeps that node from being swept, which would start the count again.
func (q *Queue) moveBucket(ctx context.Context, s *client.Session, c schedule, pin string) error {
	r, err := read(ctx, s, client.StatOp(q.dir(receiptsDir)), client.StatOp(c.leaf))
	if err != nil {
		return err
	}
	items, err := readBucket(ctx, s, r[1])
	if err != nil {
		return err
	}
	ops := []client.Op{client.SetOp(r[0].Path, nil, r[0].Stat.Version), client.DeleteOp(pin, client.AnyVersion)}
	byPriority := map[int8][][]byte{}
	for _, item := range items {
		ops = append(ops, client.DeleteOp(item.Path, client.AnyVersion))
		priority := decodeEntry(item.Data).priority
		byPriority[priority] = append(byPriority[priority], item.Data)
	}
	if len(items) == int(r[1].Stat.NumChildren) {
		ops = append(ops, c.pruneOps()...)
	}
	for _, priority := range slices.Sorted(maps.Keys(byPriority)) {
		more, err := q.appendOps(ctx, s, priority, byPriority[priority]...)
		if err != nil {
			return err
		}
		ops = append(ops, more...)
	}
	if _, err = s.Txn(ctx, ops...); errs.Overtaken(err) {
		q.forgetTails()
	}
	return err
}

// readBucket reads as many of a bucket's first items as one transaction can move.
func readBucket(ctx context.Context, s *client.Session, bucket client.Result) ([]client.Result, error) {
	if bucket.Stat.NumChildren == 0 {
		return nil, nil
	}
	// Items leave from the front, so those that remain have the last numbers.
	var paths []string
	end := created(bucket.Stat)
	for n := end - bucket.Stat.NumChildren; n < end && len(paths) < promoteItems; n++ {
		paths = append(paths, childPath(bucket.Path, n))
	}
	r, err := read(ctx, s, append(each(paths, client.StatOp), client.StatOp(bucket.Path))...)
	if err == nil && missing(r[0]) && sight(r[len(paths)]) == sight(bucket) {
		// Unless one was deleted by hand.
		var names []string
		names, _, err = s.Children(ctx, bucket.Path)
		paths = paths[:min(len(paths), len(names))]
		for i := range paths {
			paths[i] = bucket.Path + "/" + names[i]
		}
		if err == nil {
			r, err = read(ctx, s, each(paths, client.StatOp)...)
		}
	}
	if err != nil {
		return nil, err
	}
	var gets []client.Op
	size := 0
	for i, path := range paths {
		if size += int(r[i].Stat.DataLength) + 2*len(path); i > 0 && (size > promoteBytes || missing(r[i])) {
			break
		}
		gets = append(gets, client.GetOp(path))
	}
	return read(ctx, s, gets...)
}
