package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
)

// ErrLocked means that a hold could not be had without waiting.
var ErrLocked = errors.New("held by another")

// errRejoin means that a waiter's node is gone, or of no use.
var errRejoin = errors.New("lost the place in line")

// A Line is a first come, first served queue of sequential ephemeral nodes under
// one path, named as Curator names them. It has no state of its own, so it can be
// copied and shared, and every acquisition takes its own place.
type Line struct {
	Client *client.Client
	Path   string // made as a container if missing

	// Marker comes before the number in a node's name, and must not end in a
	// digit. The default is LockMarker.
	Marker string

	// WaitFor is given the places ahead, first to last, if there are any. It
	// returns those of which one must leave before it is worth asking again, or
	// none if the turn has come. An error ends the acquisition. If WaitFor is nil,
	// each waits for the one before it, so that one holds at a time.
	WaitFor func(ahead []Place) ([]Place, error)
}

// Lock joins the line with a node that has this data, and waits for its turn.
// It takes one round trip if nobody is ahead. Ctx bounds the wait only.
//
// It waits out disconnects. If its session expires or its node is deleted, it
// joins again at the back. After an error its node is removed, if need be in the background.
func (l Line) Lock(ctx context.Context, data []byte) (*Hold, error) {
	return l.acquire(ctx, data, true)
}

// TryLock is like Lock, but fails with [ErrLocked] rather than wait for others.
func (l Line) TryLock(ctx context.Context, data []byte) (*Hold, error) {
	return l.acquire(ctx, data, false)
}

func (l Line) acquire(ctx context.Context, data []byte, wait bool) (h *Hold, err error) {
	if err = l.check(); err == nil {
		err = l.Client.Run(ctx, func(s *client.Session) error {
			defer s.Keep()()
			for t := (ticket{Line: l, session: s}); ; t = (ticket{Line: l, session: s, sawLast: t.sawLast}) {
				if h, err = t.run(ctx, data, wait); !errors.Is(err, errRejoin) {
					return err
				}
			}
		})
	}
	if err != nil {
		return nil, errs.Wrap("lock", l.Path, err)
	}
	return h, nil
}

func (l Line) check() error {
	if err := errs.CheckPath(l.Path); err != nil {
		return err
	}
	if strings.Contains(l.Marker, "/") || strings.TrimRight(l.Marker, "0123456789") != l.Marker {
		return fmt.Errorf("%w: the marker %q has a slash or ends in a digit", client.ErrInvalidPath, l.Marker)
	}
	return nil
}

func (l Line) newPrefix() string { return UniquePrefix() + cmp.Or(l.Marker, LockMarker) }

// List returns the places in line, first to last. It sees all that was committed before the call.
func (l Line) List(ctx context.Context) ([]Place, error) {
	r := l.Client.ReadLatest(ctx, client.ChildrenOp(l.Path))
	if err := errs.IgnoreMissing(r.Err); err != nil {
		return nil, err
	}
	return Places(r.Children), nil
}

// Convert swaps h, which must stand in this line's path, for a hold with this
// line's marker and the same place and token, in one step. That is how a writer
// becomes a reader. Whatever the error, h is released.
func (l Line) Convert(ctx context.Context, h *Hold, data []byte) (*Hold, error) {
	s := h.session
	defer s.Keep()()
	_, seq, _ := SplitSequence(h.path)
	path := wire.JoinPath(l.Path, fmt.Sprintf("%s%0*d", l.newPrefix(), sequenceDigits, seq))
	next := &Hold{session: s, path: path, proof: path, token: h.token}

	ctx = h.end(ctx)
	err := h.Finish(ctx, client.CreateOp(path, data, client.Ephemeral))
	if err == nil {
		var stat client.Stat
		if _, stat, err = s.Get(ctx, path); err == nil {
			next.czxid = stat.Czxid
			err = next.start(ctx)
		}
	}
	if err != nil {
		Discard(s, path)
		return nil, errs.Wrap("convert", l.Path, err)
	}
	return next, nil
}

// A ticket is one stay in a line, on one session.
type ticket struct {
	Line
	session *client.Session
	prefix  string // of the node's name, once it may exist
	place   Place
	czxid   int64

	sawLast   bool // an earlier ticket drew LastSequence
	handsOver bool // see Hold
}

func (t *ticket) path() string { return wire.JoinPath(t.Path, t.place.Name) }

func (t *ticket) run(ctx context.Context, data []byte, wait bool) (*Hold, error) {
	names, err := t.join(ctx, data)
	if err == nil {
		err = t.awaitTurn(ctx, names, wait)
	}
	if err == nil {
		h := &Hold{session: t.session, path: t.path(), proof: t.path(), czxid: t.czxid, token: t.czxid, handsOver: t.handsOver}
		if err = h.start(ctx); err == nil {
			return h, nil
		}
	}
	switch {
	case t.place.Name != "":
		// Not in the background if it can be helped, or the caller's next try could meet this node.
		if Remove(ctx, t.session, t.path()) != nil {
			Discard(t.session, t.path())
		}
	case t.prefix != "":
		DiscardPrefix(t.session, t.Path, t.prefix)
	}
	return nil, err
}

// join makes the ticket's node, and returns a listing from after that.
func (t *ticket) join(ctx context.Context, data []byte) ([]string, error) {
	for {
		t.prefix = t.newPrefix()
		results := t.session.Batch(ctx,
			client.CreateOp(wire.JoinPath(t.Path, t.prefix), data, client.Ephemeral, client.Sequential),
			client.ChildrenOp(t.Path))
		created, listed := results[0], results[1]
		var err error
		switch {
		case created.Err == nil:
			_, name := wire.SplitPath(created.Path)
			t.place, _ = parsePlace(name)
			t.czxid = created.Zxid
		case errors.Is(created.Err, client.ErrUnknownOutcome):
			err = t.adopt(ctx, listed)
		case errors.Is(created.Err, client.ErrNoNode):
			t.prefix, err = "", t.session.Ensure(ctx, t.Path, client.Container)
		default:
			t.prefix, err = "", created.Err
		}
		if err != nil {
			return nil, err
		}
		if t.place.Name != "" {
			return listed.Children, cmp.Or(t.checkSequence(), errs.IgnoreMissing(listed.Err))
		}
	}
}

// adopt looks for the node of a create whose reply was lost.
func (t *ticket) adopt(ctx context.Context, listed client.Result) error {
	for _, name := range listed.Children {
		if strings.HasPrefix(name, t.prefix) {
			t.place, _ = parsePlace(name)
			stat, exists, err := t.session.Exists(ctx, t.path())
			if t.czxid = stat.Czxid; err == nil && !exists {
				return errRejoin
			}
			return err
		}
	}
	return errs.IgnoreMissing(listed.Err)
}

func (t *ticket) checkSequence() error {
	switch {
	case t.place.Seq < 0 || t.place.Seq == LastSequence && t.sawLast:
		return ErrSequenceExhausted
	case t.place.Seq == LastSequence:
		t.sawLast = true
		return errRejoin
	}
	return nil
}
