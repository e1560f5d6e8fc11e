package recipes

import (
	"context"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/contend"
	"github.com/paddock-zk/paddock/internal/errs"
)

// Update replaces a node's data with what change makes of it, exactly once, and
// creates the node and its parents if they are missing. It calls change again
// whenever another writer came between, and returns change's error as it is.
// If change fails it is asked once more, in case it saw a state that was out of date.
//
// For the length of the call the node has an ephemeral child, the receipt of
// [Commit], so the client needs to create and delete there. Update waits out
// disconnects and goes on in the next session, but see [Settle] for its errors.
func Update(ctx context.Context, c *client.Client, path string, change func(old client.Node) ([]byte, error)) error {
	return c.Run(ctx, func(s *client.Session) error {
		for synced, losses := false, 0; ; {
			data, stat, err := s.Get(ctx, path)
			if errs.IgnoreMissing(err) != nil {
				return err
			}
			old := client.Node{Exists: err == nil, Data: data, Stat: stat}
			if data, err = change(old); err != nil {
				if synced {
					return err
				}
				// No write will show whether this server is behind.
				if synced, err = true, s.Sync(ctx); err != nil {
					return err
				}
				continue
			}
			write := client.SetOp(path, data, stat.Version)
			if !old.Exists {
				write = client.CreateOp(path, data, client.Parents)
			}
			receipt := newReceipt(path)
			if _, err = commit(ctx, s, receipt, write); err == nil {
				// Not in the background if it can be helped, or the caller could not delete the node.
				if Remove(ctx, s, receipt) != nil {
					Discard(s, receipt)
				}
				return nil
			}
			if !errs.Overtaken(err) {
				return err
			}
			losses++
			contend.Pause(ctx, losses)
		}
	})
}
