package recipes

import (
	"context"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/contend"
	"github.com/paddock-zk/paddock/internal/errs"
)

// Update replaces a node's data with what change makes of it, exactly once, and
// returns the write's zxid. It creates the node and its parents if they are missing,
// calls change again whenever another writer came between, and returns change's error as it is.
// If change fails it is asked once more, in case it saw a state that was out of date.
//
// The receipt of [Commit] is a child of the node, so the client needs to create and
// delete there, and for a moment after the call only this client can delete the node.
// Update waits out disconnects and goes on in the next session, but see [Settle] for its errors.
func Update(ctx context.Context, c *client.Client, path string, change func(old client.Node) ([]byte, error)) (zxid int64, err error) {
	err = c.Run(ctx, func(s *client.Session) error {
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
			if zxid, err = Commit(ctx, s, path, write); !errs.Overtaken(err) {
				return err
			}
			losses++
			contend.Pause(ctx, losses)
		}
	})
	return zxid, err
}
