package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

// ErrBusy means that a hold could not be had without waiting.
var ErrBusy = errors.New("held by another")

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

	// Blocks reports whether a place ahead must be waited for. If nil, all must.
	Blocks func(ahead Place) bool

	// Limit admits a place once fewer than this many block it. The default is 1,
	// where a waiter watches only the nearest. Above 1 it watches the whole line.
	Limit int
}

// Acquire joins the line with a node that has this data, and waits for its turn.
// It takes one round trip if nobody is ahead. Ctx bounds the wait only.
//
// It waits out disconnects. If its session expires or its node is deleted, it
// joins again at the back. After an error its node is removed, if need be in the background.
func (l Line) Acquire(ctx context.Context, data []byte) (*Hold, error) {
	return l.acquire(ctx, data, true)
}

// TryAcquire is like Acquire, but fails with [ErrBusy] rather than wait for others.
func (l Line) TryAcquire(ctx context.Context, data []byte) (*Hold, error) {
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
		return nil, &client.Error{Op: "acquire", Path: l.Path, Err: err}
	}
	return h, nil
}

func (l Line) check() error {
	if err := wire.ValidatePath(l.Path); err != nil {
		return fmt.Errorf("%w: %w", client.ErrInvalidPath, err)
	}
	if strings.Contains(l.Marker, "/") || strings.TrimRight(l.Marker, "0123456789") != l.Marker {
		return fmt.Errorf("%w: the marker %q has a slash or ends in a digit", client.ErrInvalidPath, l.Marker)
	}
	return nil
}

func (l Line) newPrefix() string { return UniquePrefix() + cmp.Or(l.Marker, LockMarker) }

// List returns the places in line, first to last.
func (l Line) List(ctx context.Context) ([]Place, error) {
	r := l.Client.Batch(ctx, client.ChildrenOp(l.Path))[0]
	if errors.Is(r.Err, client.ErrNoNode) {
		return nil, nil
	}
	return Places(r.Children), r.Err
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
		return nil, &client.Error{Op: "convert", Path: l.Path, Err: err}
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
	sawLast bool // an earlier ticket drew LastSequence
}

func (t *ticket) path() string { return wire.JoinPath(t.Path, t.place.Name) }

func (t *ticket) run(ctx context.Context, data []byte, wait bool) (*Hold, error) {
	names, err := t.join(ctx, data)
	if err == nil {
		err = t.awaitTurn(ctx, names, wait)
	}
	if err == nil {
		h := &Hold{session: t.session, path: t.path(), proof: t.path(), czxid: t.czxid, token: t.czxid}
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
		discardPrefix(t.session, t.Path, t.prefix)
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
			return listed.Children, cmp.Or(t.checkSequence(), ignoreMissing(listed.Err))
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
	return ignoreMissing(listed.Err)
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

// awaitTurn returns nil once a listing shows the ticket's node with too few ahead to block it.
//
// It lists again after each wake-up. That one read confirms the node, skips all
// who left meanwhile, and finds a converted hold that has taken another's place.
func (t *ticket) awaitTurn(ctx context.Context, names []string, wait bool) error {
	var watch *client.Watch
	defer func() { watch.Stop() }()
	for {
		nearest, ahead, present := t.survey(names)
		switch {
		case !present:
			return errRejoin
		case ahead < max(t.Limit, 1):
			return nil
		case !wait:
			return ErrBusy
		}
		list := client.ChildrenOp(t.Path)
		if t.Limit > 1 {
			list = list.Watched()
		} else {
			// Unlike exists, a get leaves no watch on a node that has already gone.
			r := t.session.Batch(ctx, client.GetOp(wire.JoinPath(t.Path, nearest.Name)).Watched())[0]
			if errors.Is(r.Err, client.ErrNoAuth) {
				list = list.Watched() // a node that may not be read sends no events
			} else if ignoreMissing(r.Err) != nil {
				return r.Err
			} else {
				watch.Stop()
				watch = r.Watch
			}
		}
		if err := awaitWatch(ctx, watch); err != nil {
			return err
		}
		r := t.session.Batch(ctx, list)[0]
		if names, watch = r.Children, r.Watch; ignoreMissing(r.Err) != nil {
			return r.Err
		}
	}
}

func awaitWatch(ctx context.Context, w *client.Watch) (err error) {
	if w != nil {
		_, err = w.Wait(ctx)
	}
	return err
}

// survey counts the places that block the ticket, and finds the last of them.
func (t *ticket) survey(names []string) (nearest Place, ahead int, present bool) {
	for _, name := range names {
		if name == t.place.Name {
			present = true
		} else if p, ok := parsePlace(name); ok && p.Seq <= t.place.Seq && (t.Blocks == nil || t.Blocks(p)) {
			if ahead++; ahead == 1 || p.Seq > nearest.Seq {
				nearest = p
			}
		}
	}
	return nearest, ahead, present
}

func ignoreMissing(err error) error {
	if errors.Is(err, client.ErrNoNode) {
		return nil
	}
	return err
}
