package recipes

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
)

// ErrLatchData means that a node marked with [LatchMarker] was to be changed.
// The Curator LeaderLatch behind it would lose its watch, and never lead.
var ErrLatchData = errors.New("the data of a LeaderLatch node must not change")

// revokeRequest is the data that, written to a hold's node, asks for its release.
// It is Curator's.
const revokeRequest = "__REVOKE__"

// Set changes the data that others see, whatever replies are lost, and keeps the
// hold. It fails once the hold has ended.
func (h *Hold) Set(ctx context.Context, data []byte) error {
	if ended := context.Cause(h.ctx); ended != nil {
		return errs.Wrap("setData", h.path, ended)
	}
	return setData(ctx, &h.session.Nodes, h.path, data, h.Guard())
}

// Revoke asks for the release of the hold whose node is at path, as Curator's
// Revoker does: the request replaces the node's data, and closes [Hold.Revoked].
// A node that has already gone is no error.
func Revoke(ctx context.Context, c *client.Client, path string) error {
	return errs.IgnoreMissing(setData(ctx, &c.Nodes, path, []byte(revokeRequest)))
}

func setData(ctx context.Context, n *client.Nodes, path string, data []byte, guards ...client.Op) error {
	if (Place{Name: path}).Has(LatchMarker) {
		return errs.Wrap("setData", path, ErrLatchData)
	}
	txn := append(guards, client.SetOp(path, data, client.AnyVersion))
	for {
		_, err := n.Txn(ctx, txn...)
		if !errors.Is(err, client.ErrUnknownOutcome) || ctx.Err() != nil {
			return err
		}
	}
}
