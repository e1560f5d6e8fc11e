package barrier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

// MaxParties is the greatest size of a [Double].
const MaxParties = 4096

// withdrawPatience is how long a failed Enter waits for the server to remove its node.
const withdrawPatience = time.Second

var (
	// ErrBroken means that a round is over, and not all of its parties saw it through.
	ErrBroken = errors.New("a party dropped out of the round")

	// ErrSizeMismatch means that the parties already waiting expect another number.
	ErrSizeMismatch = errors.New("parties disagree on the barrier's size")

	errRejoin = errors.New("lost the place at the barrier")
)

// A Double is a barrier that parties enter together and leave together. Each
// group of that many arrivals, in order, is a round of its own, so the barrier can
// be used again while slow parties are still leaving. It may be shared by
// goroutines, each of which is then a party.
//
// A disconnect changes nothing: a party counts until its session expires. If that
// happens while it waits to enter, it no longer counts, and arrives again on the
// next session. If it happens once its round has begun, the others finish
// without it and get [ErrBroken].
type Double struct {
	client *client.Client
	path   string
	size   int
}

// NewDouble returns the double barrier at path for this many parties. It does no I/O.
func NewDouble(c *client.Client, path string, parties int) *Double { return &Double{c, path, parties} }

// A Round is one party's stay inside a [Double]. Always end it with Leave or Abandon.
type Round struct {
	barrier     *Double
	session     *client.Session
	prefix      string // of the party's node
	node        recipes.Place
	first, last int64 // the numbers of the round's parties lie in this range
	ended       atomic.Bool
}

// A party's node is UNIQUE-in-SIZE-SEQ, and then UNIQUE-out-SEQ. Its data is
// empty until another party gives it the range of its round, and then the outcome.
// The barrier's own data is the last number that has been given a round.
const (
	outMarker       = "out-"
	outcomeComplete = "complete"
	outcomeBroken   = "broken"
)

func (d *Double) inMarker() string         { return fmt.Sprintf("in-%d-", d.size) }
func (d *Double) child(name string) string { return wire.JoinPath(d.path, name) }

// Enter waits until enough parties have arrived, through any outage. Ctx bounds
// the wait only. After an error the party no longer counts; if its round had
// just begun, it has dropped out. Enter waits up to a second for the server to
// learn of that, and then leaves it to the background.
func (d *Double) Enter(ctx context.Context) (round *Round, err error) {
	if d.size < 1 || d.size > MaxParties {
		return nil, errs.Wrap("enter", d.path, fmt.Errorf("%w: %d parties, and it must be 1 to %d", client.ErrBadArguments, d.size, MaxParties))
	}
	err = run(ctx, d.client, "enter", d.path, func(s *client.Session) error {
		for drewLast := false; ; {
			r := &Round{barrier: d, session: s, prefix: recipes.UniquePrefix()}
			err := r.enter(ctx)
			if err == nil {
				round = r
				return nil
			}
			r.withdraw()
			if errors.Is(err, recipes.ErrSequenceExhausted) && !drewLast {
				drewLast = true
			} else if !errors.Is(err, errRejoin) {
				return err
			}
		}
	})
	return round, err
}

// withdraw removes the node of a party that has not entered. It waits a moment
// for that, so that whoever arrives after Enter has returned does not count the party.
func (r *Round) withdraw() {
	r.Abandon()
	ctx, cancel := context.WithTimeout(context.Background(), withdrawPatience)
	defer cancel()
	names, _, _ := r.session.Children(ctx, r.barrier.path) // Abandon goes on if this or the next fails
	if own := slices.IndexFunc(names, r.owns); own >= 0 {
		_ = recipes.Remove(ctx, r.session, r.barrier.child(names[own]))
	}
}

func (r *Round) owns(name string) bool { return strings.HasPrefix(name, r.prefix) }

func (r *Round) enter(ctx context.Context) error {
	d := r.barrier
	_, err := r.session.Create(ctx, d.child(r.prefix+d.inMarker()), nil, client.Ephemeral, client.Sequential, client.ContainerParents)
	if err != nil && !errors.Is(err, client.ErrUnknownOutcome) {
		return err
	}
	if err := r.formRounds(ctx); err != nil {
		return err
	}
	for {
		data, _, w, err := r.session.GetW(ctx, d.child(r.node.Name))
		if errors.Is(err, client.ErrNoNode) {
			return errRejoin
		} else if err != nil {
			return err
		}
		if _, err := fmt.Sscan(string(data), &r.first, &r.last); err == nil {
			w.Stop()
			return nil
		}
		if _, err := w.Wait(ctx); err != nil {
			return err
		}
	}
}

// formRounds finds the party's node, and begins rounds until it has one or too few
// are waiting. Every arrival does so, which leaves nothing to do for those that wait.
func (r *Round) formRounds(ctx context.Context) error {
	d := r.barrier
	for {
		read := r.session.Batch(ctx, client.GetOp(d.path), client.ChildrenOp(d.path))
		if err := cmp.Or(read[0].Err, read[1].Err); errors.Is(err, client.ErrNoNode) {
			return errRejoin
		} else if err != nil {
			return err
		}
		if read[0].Stat.Mzxid != read[1].Stat.Mzxid {
			continue
		}
		admitted, err := strconv.ParseInt(string(read[0].Data), 10, 64)
		if err != nil {
			admitted = -1
		}
		group, err := r.nextGroup(recipes.Places(read[1].Children), admitted)
		if err != nil || len(group) < d.size {
			return err
		}

		// This fails if any of them has gone, so nobody passes on the count of a party that has left.
		first, last := group[0].Seq, group[d.size-1].Seq
		ops := []client.Op{client.SetOp(d.path, strconv.AppendInt(nil, last, 10), read[0].Stat.Version)}
		_, err = r.session.Txn(ctx, append(ops, d.tell(group, fmt.Sprint(first, last))...)...)
		if err == nil && r.node.Seq <= last {
			return nil
		}
		if err != nil && !undecided(err) {
			return err
		}
	}
}

// nextGroup returns those who have waited longest, up to the barrier's size, unless this party has a round.
func (r *Round) nextGroup(places []recipes.Place, admitted int64) ([]recipes.Place, error) {
	own := slices.IndexFunc(places, func(p recipes.Place) bool { return r.owns(p.Name) })
	if own < 0 {
		return nil, errRejoin
	}
	if r.node = places[own]; r.node.Seq == recipes.LastSequence || r.node.Seq < 0 {
		return nil, recipes.ErrSequenceExhausted
	}
	if r.node.Seq <= admitted {
		return nil, nil
	}
	var group []recipes.Place
	marker := r.barrier.inMarker()
	for i, p := range places {
		switch {
		case len(group) == r.barrier.size:
			return group, nil
		case p.Seq <= admitted || p.Seq == recipes.LastSequence:
		case p.Has(marker):
			group = append(group, p)
		case i < own:
			return nil, fmt.Errorf("%w: this one expects %d, and %s waits", ErrSizeMismatch, r.barrier.size, p.Name)
		default:
			return nil, nil // too few stand before it, and the parties behind it are refused
		}
	}
	return group, nil
}

// tell returns ops that give each party's node its first data.
func (d *Double) tell(parties []recipes.Place, data string) []client.Op {
	ops := make([]client.Op, len(parties))
	for i, p := range parties {
		ops[i] = client.SetOp(d.child(p.Name), []byte(data), 0)
	}
	return ops
}

// undecided reports whether a write was overtaken or its reply lost, so that a fresh read must tell what to do.
func undecided(err error) bool {
	return errs.Overtaken(err) || errors.Is(err, client.ErrUnknownOutcome)
}

// Leave waits until every party of the round has called Leave or dropped out. In
// the second case it returns [ErrBroken], to all that remain. A party drops out
// by Abandon, when its session ends, or when its Leave fails before the round is over.
func (r *Round) Leave(ctx context.Context) error {
	if r.ended.Swap(true) {
		return errs.Wrap("leave", r.barrier.path, errors.New("the round has been left already"))
	}
	out := fmt.Sprintf("%s%s%010d", r.prefix, outMarker, r.node.Seq)
	err := r.leave(ctx, r.barrier.child(out))
	if err == nil || errors.Is(err, ErrBroken) {
		recipes.Discard(r.session, r.barrier.child(out))
	} else {
		recipes.DiscardPrefix(r.session, r.barrier.path, r.prefix)
	}
	return errs.Wrap("leave", r.barrier.path, err)
}

// Abandon drops out of the round, in the background. It does nothing after
// Leave, so it can be deferred.
func (r *Round) Abandon() {
	if !r.ended.Swap(true) {
		recipes.DiscardPrefix(r.session, r.barrier.path, r.prefix)
	}
}

func (r *Round) leave(ctx context.Context, out string) error {
	d, s := r.barrier, r.session
	for err := client.ErrUnknownOutcome; errors.Is(err, client.ErrUnknownOutcome); {
		_, err = s.Txn(ctx, client.DeleteOp(d.child(r.node.Name), client.AnyVersion), client.CreateOp(out, nil, client.Ephemeral))
		if err != nil && !undecided(err) {
			return err
		}
	}
	for {
		// Parties go once they have the outcome, so a listing counts only if this one has none after it.
		read := s.Batch(ctx, client.ChildrenOp(d.path), client.GetOp(out))
		switch err := cmp.Or(read[0].Err, read[1].Err); {
		case errors.Is(err, client.ErrNoNode):
			return recipes.ErrNodeDeleted
		case err != nil:
			return err
		case string(read[1].Data) == outcomeComplete:
			return nil
		case string(read[1].Data) == outcomeBroken:
			return ErrBroken
		}
		if err := r.advance(ctx, recipes.Places(read[0].Children)); err != nil && !undecided(err) {
			return err
		}
	}
}

// advance waits for a party that is still inside, or else tells all the outcome.
func (r *Round) advance(ctx context.Context, places []recipes.Place) error {
	d := r.barrier
	parties := slices.DeleteFunc(places, func(p recipes.Place) bool { return p.Seq < r.first || p.Seq > r.last })
	inside := slices.DeleteFunc(slices.Clone(parties), func(p recipes.Place) bool { return p.Has(outMarker) })
	if len(inside) > 0 {
		// Parties tend to finish in the order in which they came, so the last wakes the others least often.
		_, _, w, err := r.session.GetW(ctx, d.child(inside[len(inside)-1].Name))
		if err == nil {
			_, err = w.Wait(ctx)
		}
		return err
	}
	outcome := outcomeComplete
	if len(parties) < d.size {
		outcome = outcomeBroken
	}
	_, err := r.session.Txn(ctx, d.tell(parties, outcome)...)
	return err
}
