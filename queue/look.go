package queue

import (
	"cmp"
	"context"
	"slices"

	"github.com/paddock-zk/paddock/client"
)

// A sighting is the state of a node's children at one moment.
type sighting struct {
	path  string
	pzxid int64 // 0 if the node was missing
}

func sight(r client.Result) sighting { return sighting{r.Path, r.Stat.Pzxid} }

func (g sighting) statOp() client.Op { return client.StatOp(g.path) }

// unchanged reports whether there are sightings, and results bear all of them out.
func unchanged(seen []sighting, results []client.Result) bool {
	return len(seen) > 0 && slices.EqualFunc(seen, results, func(g sighting, r client.Result) bool { return g == sight(r) })
}

// lanes is what a consumer remembers of the segments. Its slices are shared, and never changed.
type lanes struct {
	seen     []sighting  // the listings that it comes from
	segments [][]segment // of each lane, highest priority first; those known to be used up are left out
}

func (q *Queue) listLanes(ctx context.Context, s *client.Session) (l lanes, err error) {
	r, err := read(ctx, s, client.ChildrenOp(q.dir(itemsDir)))
	if err != nil {
		return l, err
	}
	l.seen = []sighting{sight(r[0])}
	priorities := numbers(r[0].Children)
	slices.Reverse(priorities)
	r, err = read(ctx, s, each(priorities, func(p int) client.Op { return client.ChildrenOp(q.lanePath(int8(p))) })...)
	for i, priority := range priorities {
		l.seen = append(l.seen, sight(r[i]))
		var lane []segment
		for _, n := range numbers(r[i].Children) {
			lane = append(lane, segment{int8(priority), int32(n)})
		}
		if lane != nil {
			l.segments = append(l.segments, lane)
		}
	}
	return l, err
}

// A view is what one look at the queue showed.
type view struct {
	next     []delivery // the items to try for, in order
	schedule schedule
	seen     []sighting // if next is empty, one of these changes before there is more to take
}

// look finds the front of the queue. That is one batch of small reads, unless
// segments or delays have come or gone, or an item has come back.
func (q *Queue) look(ctx context.Context, s *client.Session) (v view, err error) {
	q.mu.Lock()
	l := q.lanes
	v.schedule = q.schedule
	q.mu.Unlock()

	for relisted := false; ; {
		// Claims are read first, so that any item taken behind a later read shows as a change to them.
		r, err := read(ctx, s, slices.Concat(
			[]client.Op{client.StatOp(q.dir(claimsDir)), client.StatOp(q.dir(takenDir))},
			each(l.segments, func(lane []segment) client.Op { return client.StatOp(q.segmentPath(lane[0])) }),
			each(l.seen, sighting.statOp), each(v.schedule.seen, sighting.statOp))...)
		if err != nil {
			return v, err
		}
		claims, taken, heads, rest := r[0], r[1], r[2:2+len(l.segments)], r[2+len(l.segments):]
		if !relisted && !unchanged(v.schedule.seen, rest[len(l.seen):]) {
			if v.schedule, err = q.listSchedule(ctx, s); err != nil {
				return v, err
			}
		}
		if !relisted && !unchanged(l.seen, rest[:len(l.seen)]) {
			if l, err = q.listLanes(ctx, s); err != nil {
				return v, err
			}
			relisted = true
			continue
		}
		if l.dropUsed(heads) {
			continue
		}
		q.mu.Lock()
		q.lanes, q.schedule = l, v.schedule
		anyReturned := taken.Stat.NumChildren > claims.Stat.NumChildren
		if !anyReturned {
			q.returned = nil
		}
		q.mu.Unlock()

		reach := 1 + int(q.reach.Load())
		if anyReturned {
			if v.next, err = q.nextReturned(ctx, s, reach); err != nil || len(v.next) > 0 {
				return v, err
			}
		}
		v.seen = slices.Concat([]sighting{sight(claims)}, l.seen, v.schedule.seen)
		for i, head := range heads {
			end := created(head.Stat)
			v.seen = append(v.seen, sighting{path: childPath(head.Path, end)})
			for n := head.Stat.Version; n < end && len(v.next) < reach && taken.Stat.NumChildren < MaxClaimed; n++ {
				v.next = append(v.next, delivery{segment: l.segments[i][0], index: n})
			}
			if len(v.next) > 0 {
				break
			}
		}
		if len(v.next) == 0 && !anyReturned && taken.Stat.Pzxid > claims.Stat.Pzxid && taken.Stat.NumChildren > 0 {
			// An Ack came between the two reads, so their counts cannot be compared.
			v.next, err = q.nextReturned(ctx, s, reach)
		}
		return v, err
	}
}

// dropUsed drops each first segment that has handed out all its items and can
// get no more, because a later one existed before its Stat was read.
func (l *lanes) dropUsed(heads []client.Result) (dropped bool) {
	for i, head := range heads {
		if len(l.segments[i]) > 1 && head.Stat.Version >= created(head.Stat) {
			l.segments, dropped = slices.Clone(l.segments), true
			l.segments[i] = l.segments[i][1:]
		}
	}
	return dropped
}

// nextReturned returns up to n items whose claims have gone. It keeps the rest
// for later calls, so that a consumer that dies with many costs one listing.
func (q *Queue) nextReturned(ctx context.Context, s *client.Session, n int) ([]delivery, error) {
	q.mu.Lock()
	returned := q.returned
	q.mu.Unlock()
	if len(returned) > 0 {
		return returned[:min(n, len(returned))], nil
	}

	// A claim is made with its record and never again, so one that the later listing lacks is gone for good.
	r, err := read(ctx, s, client.ChildrenOp(q.dir(takenDir)), client.ChildrenOp(q.dir(claimsDir)))
	if err != nil {
		return nil, err
	}
	slices.Sort(r[1].Children)
	for _, name := range r[0].Children {
		d, ok := parseDelivery(name)
		if _, claimed := slices.BinarySearch(r[1].Children, d.claim); ok && !claimed {
			returned = append(returned, d)
		}
	}
	slices.SortFunc(returned, func(a, b delivery) int {
		return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.number, b.number), cmp.Compare(a.index, b.index))
	})
	q.mu.Lock()
	q.returned = returned
	q.mu.Unlock()
	return returned[:min(n, len(returned))], nil
}

// forgetReturned notes that items have been won or lost.
func (q *Queue) forgetReturned(tried []delivery) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.returned) > 0 && slices.Contains(tried, q.returned[0]) {
		q.returned = q.returned[1:]
	}
}
