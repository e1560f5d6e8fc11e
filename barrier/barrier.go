// Package barrier makes processes wait for each other.
//
// A [Gate] holds any number back until someone lifts it. A [Double] lets a fixed
// number start a piece of work together and finish it together, round after round.
package barrier

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

// A Gate is closed while its node exists, as are Curator's DistributedBarrier
// and kazoo's Barrier. It may be shared by goroutines.
//
// A gate belongs to no session: it stays set when the process that set it
// disconnects, expires or dies, and neither event lets a waiter pass.
type Gate struct {
	client *client.Client
	path   string
}

// New returns the gate at path. It does no I/O.
func New(c *client.Client, path string) *Gate { return &Gate{c, path} }

// Set closes the gate, unless it is closed. It acts once whatever replies are
// lost; see [recipes.Settle] for how long that can take, and when it fails.
func (g *Gate) Set(ctx context.Context) error {
	return g.change(ctx, "set", client.CreateOp(g.path, nil, client.ContainerParents), client.ErrNodeExists)
}

// Lift opens the gate, unless it is open. Like Set, it acts once.
func (g *Gate) Lift(ctx context.Context) error {
	return g.change(ctx, "lift", client.DeleteOp(g.path, client.AnyVersion), client.ErrNoNode)
}

// change applies op with a receipt, since repeating it could undo what another has done meanwhile.
func (g *Gate) change(ctx context.Context, name string, op client.Op, needless error) error {
	return run(ctx, g.client, name, g.path, func(s *client.Session) error {
		parent, _ := wire.SplitPath(g.path)
		if _, err := recipes.Commit(ctx, s, parent, op); !errors.Is(err, needless) {
			return err
		}
		return nil
	})
}

// Wait returns once the gate is open or has been lifted, even if it was set
// again at once. It sees every Set that returned before the call, and waits through any outage.
func (g *Gate) Wait(ctx context.Context) error {
	var closed int64 // the Czxid of the node that is waited for
	return run(ctx, g.client, "wait", g.path, func(s *client.Session) error {
		for {
			node := s.ReadLatest(ctx, client.GetOp(g.path).Watched())
			if closed == 0 {
				closed = node.Stat.Czxid
			}
			if node.Err != nil || node.Stat.Czxid != closed {
				node.Watch.Stop()
				return errs.IgnoreMissing(node.Err)
			}
			if event, err := node.Watch.Wait(ctx); err != nil || event.Type == client.EventDeleted {
				return err
			}
		}
	})
}

// run calls f on one session after another, and names op in its error.
func run(ctx context.Context, c *client.Client, op, path string, f func(*client.Session) error) error {
	if err := errs.CheckPath(path); err != nil {
		return errs.Wrap(op, path, err)
	}
	return errs.Wrap(op, path, c.Run(ctx, f))
}
