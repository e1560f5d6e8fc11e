package recipes

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/wire"
)

// That the node ahead has gone does not give a waiter its turn: its owner may
// have given up waiting, or converted its hold. So a holder with nobody ahead
// says so as it releases, by making and deleting a baton in the same transaction.
// No read can see the baton, but it fires the watch that the next in line has on
// its name, who then need not list the line. Without a baton, that one lists.

func batonOf(path string) string { return path + "-done" }

// releaseOp deletes the node of a hold that has no companion, with a baton if it has one to pass.
func (h *Hold) releaseOp() client.Op {
	release := client.DeleteOp(h.path, client.AnyVersion)
	if !h.handsOver {
		return release
	}
	return client.TxnOp(client.CreateOp(batonOf(h.path), nil), client.DeleteOp(batonOf(h.path), client.AnyVersion), release)
}

// watchLast is watchPlaces for the place just ahead of the ticket's.
func (t *ticket) watchLast(ctx context.Context, last Place) ([]string, error) {
	path := wire.JoinPath(t.Path, last.Name)
	reads := t.session.Batch(ctx,
		client.GetOp(t.path()).Watched(), client.StatOp(batonOf(path)).Watched(), client.GetOp(path).Watched())
	own, baton, ahead := reads[0], reads[1], reads[2]
	defer baton.Watch.Stop()
	defer ahead.Watch.Stop()

	err := ahead.Err
	if err == nil && !errors.Is(own.Err, client.ErrNoNode) {
		select {
		case <-ahead.Watch.Done():
		case <-ctx.Done():
			err = cause.Of(ctx)
		}
	}
	// Events come in order, and after a reconnect the watch on a missing node is the
	// last to be restored. So a watch that is silent now shows that the ticket's node
	// stood when the baton was passed. That watch ends with the node, at no cost.
	if err == nil && hasFired(baton.Watch) && own.Err == nil && !hasFired(own.Watch) {
		if e, _ := baton.Watch.Wait(ctx); e.Type == client.EventCreated {
			return []string{t.place.Name}, nil
		}
	}
	own.Watch.Stop()
	return t.listAfter(ctx, []Place{last}, err)
}

func hasFired(w *client.Watch) bool {
	if w == nil {
		return false
	}
	select {
	case <-w.Done():
		return true
	default:
		return false
	}
}
