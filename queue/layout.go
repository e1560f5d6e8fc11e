package queue

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

// The children of a queue's node. Items are numbered without gaps, so they are
// found by arithmetic on a Stat and never listed.
const (
	// items/PRIORITY/SEGMENT/SEQ. The version of a priority's node, or lane, is the
	// segment that takes new items. A segment's version is the next item to hand out.
	itemsDir = "items"
	// taken/PRIORITY_SEGMENT_INDEX_COUNT_CLAIM records an item that has been handed out.
	takenDir = "taken"
	// claims/CLAIM is ephemeral. A record without its claim is an item that has come back.
	claimsDir = "claims"
	// delayed/DDDDD/DDD/DDD/SEQ, by the digits of the Unix time in tenths of a second.
	delayedDir = "delayed"
	// idle/ is the line of waiting consumers.
	idleDir = "idle"
	// receipts/ proves that a put whose reply was lost has happened. Its version counts moves of delayed items.
	receiptsDir = "receipts"
)

func (q *Queue) dir(name string) string { return wire.JoinPath(q.path, name) }

// A segment is a run of items of one priority.
type segment struct {
	priority int8
	number   int32
}

func (q *Queue) lanePath(priority int8) string {
	return q.dir(itemsDir) + "/" + strconv.Itoa(int(priority))
}

func (q *Queue) segmentPath(g segment) string {
	return q.lanePath(g.priority) + "/" + strconv.Itoa(int(g.number))
}

// childPath returns the path of dir's sequential child with this number.
func childPath(dir string, index int32) string { return fmt.Sprintf("%s/%010d", dir, index) }

// created returns how many children a node has ever had, which is the number of the next.
func created(stat client.Stat) int32 { return (stat.Cversion + stat.NumChildren) / 2 }

// numbers returns the names that are numbers, in rising order.
func numbers(names []string) []int {
	var found []int
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			found = append(found, n)
		}
	}
	slices.Sort(found)
	return found
}

// A delivery is one handing out of an item.
type delivery struct {
	segment
	index int32
	count int    // of deliveries from this place, this one included
	claim string // the name of the consumer's node; empty before the first delivery
}

func (d delivery) name() string {
	return fmt.Sprintf("%d_%d_%d_%d_%s", d.priority, d.number, d.index, d.count, d.claim)
}

func parseDelivery(name string) (d delivery, ok bool) {
	_, err := fmt.Sscan(strings.ReplaceAll(name, "_", " "), &d.priority, &d.number, &d.index, &d.count, &d.claim)
	return d, err == nil && d.name() == name
}

func (q *Queue) itemPath(d delivery) string   { return childPath(q.segmentPath(d.segment), d.index) }
func (q *Queue) recordPath(d delivery) string { return q.dir(takenDir) + "/" + d.name() }
func (q *Queue) claimPath(name string) string { return q.dir(claimsDir) + "/" + name }

// An entry is the content of an item's node: "PRIORITY DELIVERIES\n" and then the data.
type entry struct {
	priority   int8
	deliveries int // before the item came to this node
	data       []byte
}

func (e entry) encode() []byte {
	return append(fmt.Appendf(make([]byte, 0, 16+len(e.data)), "%d %d\n", e.priority, e.deliveries), e.data...)
}

// decodeEntry takes a node without a header to be all data, so that it cannot block the queue.
func decodeEntry(node []byte) (e entry) {
	header, data, found := bytes.Cut(node, []byte("\n"))
	if _, err := fmt.Sscanf(string(header), "%d %d", &e.priority, &e.deliveries); err != nil || !found {
		return entry{data: node}
	}
	e.data = data
	return e
}

// read runs a batch of reads in which a missing node is no error: its Stat is zero.
func read(ctx context.Context, s *client.Session, ops ...client.Op) ([]client.Result, error) {
	results := s.Batch(ctx, ops...)
	for _, r := range results {
		if r.Err != nil && !missing(r) {
			return results, r.Err
		}
	}
	return results, nil
}

func missing(r client.Result) bool { return errors.Is(r.Err, client.ErrNoNode) }

func each[T any](values []T, op func(T) client.Op) []client.Op {
	ops := make([]client.Op, len(values))
	for i, v := range values {
		ops[i] = op(v)
	}
	return ops
}
