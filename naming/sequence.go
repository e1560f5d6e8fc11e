package naming

import (
	"context"
	"errors"
	"strconv"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
)

// A Sequence gives the ids 1, 2, 3 and so on. Each is greater than every id that
// any client got before the call. It may be shared by goroutines, whose calls
// overlap on the wire and never have to try again.
//
// Next waits out a disconnect and goes on in the next session. An id whose reply
// is lost, or whose caller has stopped waiting, is skipped. Ids have 63 bits on
// ZooKeeper as on paddock. Deleting the path starts them again.
type Sequence struct {
	client *client.Client
	path   string
	node   string // each write to it draws an id
	lap    int64  // how many versions a node has before they repeat
}

// NewSequence returns the sequence at path. It does no I/O.
func NewSequence(c *client.Client, path string) *Sequence {
	return &Sequence{c, path, wire.JoinPath(path, ".sequence"), 1 << 32}
}

// Next returns a new id, in one round trip.
func (q *Sequence) Next(ctx context.Context) (id int64, err error) {
	if err = errs.CheckPath(q.path); err == nil {
		err = q.client.Run(ctx, func(s *client.Session) error {
			for {
				if id, err = q.draw(ctx, s); id > 0 || err != nil && !errors.Is(err, client.ErrUnknownOutcome) {
					return err
				}
			}
		})
	}
	return id, errs.Wrap("next", q.path, err)
}

// draw returns a new id, or 0 if it has to be called again.
func (q *Sequence) draw(ctx context.Context, s *client.Session) (int64, error) {
	stat, err := s.Set(ctx, q.node, nil, client.AnyVersion)
	if errors.Is(err, client.ErrNoNode) {
		return 0, s.Ensure(ctx, q.node)
	} else if err != nil {
		return 0, err
	}
	return q.drawn(ctx, s, stat)
}

// drawOp draws an id in a transaction.
func (q *Sequence) drawOp() client.Op { return client.SetOp(q.node, nil, client.AnyVersion) }

// drawn returns the id of the write that gave the node this Stat.
func (q *Sequence) drawn(ctx context.Context, s *client.Session, stat client.Stat) (int64, error) {
	id, marked := q.widen(stat), int64(stat.Cversion)
	if id/(q.lap/4) > marked {
		// All who see this make the same child, so it counts once.
		if err := s.Ensure(ctx, wire.JoinPath(q.node, strconv.FormatInt(marked+1, 10))); err != nil {
			return 0, err
		}
	}
	return id, nil
}

// widen returns how often the node has been written, which its 32-bit version
// alone cannot say. The node gets a child for each quarter lap that is finished,
// so the count is the first number from there on whose low bits are the version.
func (q *Sequence) widen(stat client.Stat) int64 {
	floor := int64(stat.Cversion) * (q.lap / 4)
	return floor + (int64(stat.Version)-floor)&(q.lap-1)
}
