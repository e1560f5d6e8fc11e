package recipes

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
)

// maxWatched is the most places that one waiter watches one by one.
const maxWatched = 64

// awaitTurn returns nil once the line has the ticket's node, and nobody to wait for.
//
// Unless it is handed a baton, it lists again after each wake-up. That one read confirms
// the node, skips all who left meanwhile, and finds a converted hold in another's place.
func (t *ticket) awaitTurn(ctx context.Context, names []string, wait bool) error {
	for waited := false; ; waited = true {
		if !slices.Contains(names, t.place.Name) {
			return errRejoin
		}
		ahead := t.ahead(names)
		blockers, err := t.blockers(ahead)
		switch n := len(blockers); {
		case err != nil || n == 0:
			t.handsOver = waited && len(ahead) == 0 // who had to wait is likely to be waited for
			return err
		case !wait:
			return ErrLocked
		case n == 1 && blockers[0] == ahead[len(ahead)-1]:
			names, err = t.watchLast(ctx, blockers[0])
		case n == 1 || n <= maxWatched && len(ahead) >= 2*n:
			names, err = t.watchPlaces(ctx, blockers)
		default:
			// This near the front most departures wake it anyway, and one watch is cheaper than many.
			names, err = t.watchLine(ctx, blockers)
		}
		if err != nil {
			return err
		}
	}
}

// ahead returns the places before the ticket's, first to last.
func (t *ticket) ahead(names []string) (ahead []Place) {
	for _, name := range names {
		if p, ok := parsePlace(name); ok && p.Seq <= t.place.Seq && p != t.place {
			ahead = append(ahead, p)
		}
	}
	slices.SortFunc(ahead, Place.compare)
	return ahead
}

func (t *ticket) blockers(ahead []Place) ([]Place, error) {
	if t.WaitFor == nil || len(ahead) == 0 {
		return ahead[max(len(ahead)-1, 0):], nil
	}
	return t.WaitFor(ahead)
}

// watchPlaces sleeps until one of places changes, and then lists the line.
func (t *ticket) watchPlaces(ctx context.Context, places []Place) ([]string, error) {
	// Unlike exists, a get leaves no watch on a node that has already gone.
	gets := make([]client.Op, len(places))
	for i, p := range places {
		gets[i] = client.GetOp(wire.JoinPath(t.Path, p.Name)).Watched()
	}
	return t.listAfter(ctx, places, awaitAny(ctx, t.session.Batch(ctx, gets...)))
}

// listAfter lists the line after a wait for places that ended with err.
func (t *ticket) listAfter(ctx context.Context, places []Place, err error) ([]string, error) {
	switch {
	case errors.Is(err, client.ErrNoAuth): // a node that may not be read sends no events
		return t.watchLine(ctx, places)
	case errs.IgnoreMissing(err) != nil:
		return nil, err
	}
	r := t.session.Batch(ctx, client.ChildrenOp(t.Path))[0]
	return r.Children, errs.IgnoreMissing(r.Err)
}

// awaitAny waits for one of the watches of reads, unless a read failed, and stops them all.
func awaitAny(ctx context.Context, reads []client.Result) error {
	var others sync.WaitGroup
	defer others.Wait()
	sleep, wake := context.WithCancel(ctx)
	defer wake()
	for _, r := range reads {
		defer r.Watch.Stop()
	}
	for _, r := range reads {
		if r.Err != nil {
			return r.Err
		}
	}
	for _, r := range reads[1:] {
		others.Go(func() {
			_, _ = r.Watch.Wait(sleep)
			wake()
		})
	}
	if _, err := reads[0].Watch.Wait(sleep); errors.Is(err, context.Cause(ctx)) {
		return err // ctx has ended, and not just the sleep
	}
	return nil
}

// watchLine lists the line at each change, until the ticket's node or one of places has left it.
func (t *ticket) watchLine(ctx context.Context, places []Place) ([]string, error) {
	for {
		names, _, w, err := t.session.ChildrenW(ctx, t.Path)
		left := func(p Place) bool {
			_, found := slices.BinarySearch(names, p.Name)
			return !found
		}
		if left(t.place) || slices.ContainsFunc(places, left) {
			w.Stop()
			return names, errs.IgnoreMissing(err)
		}
		if _, err := w.Wait(ctx); err != nil {
			return nil, err
		}
	}
}
