package main

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

func newTree() *cobra.Command {
	cmd := withJSON(&cobra.Command{
		Use:   "tree [PATH]",
		Short: "List a node and all below it",
		Long: `List a node and all below it, one full path a line, parents first. A node whose
children may not be read is reported, and the rest is still listed.`,
		Example: "  paddock tree /app --depth 2",
		Args:    cobra.MaximumNArgs(1),
	})
	depth := cmd.Flags().UintP("depth", "d", 0, "stop `N` levels down (default: no limit)")
	return clientCommand(cmd, func(ctx context.Context, c *call) error {
		w := treeWalk{call: c, limit: *depth}
		return cmp.Or(w.list(ctx, []string{c.path}, 0), w.status)
	})
}

type treeWalk struct {
	*call
	limit  uint
	status error // set once a node could not be read
}

type jsonTreeNode struct {
	Path string    `json:"path"`
	Stat wire.Stat `json:"stat,omitzero"`
}

// list prints siblings and their descendants. It asks about many siblings in
// one round trip.
func (w *treeWalk) list(ctx context.Context, siblings []string, depth uint) error {
	for paths := range slices.Chunk(siblings, 256) {
		ops := make([]client.Op, len(paths))
		for i, p := range paths {
			ops[i] = client.ChildrenOp(p)
		}
		for i, r := range w.client.Batch(ctx, ops...) {
			if err := w.visit(ctx, paths[i], r, depth); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *treeWalk) visit(ctx context.Context, node string, r client.Result, depth uint) error {
	last := depth == w.limit && depth > 0
	switch {
	case depth > 0 && errors.Is(r.Err, client.ErrNoNode): // deleted meanwhile
		return nil
	case errors.Is(r.Err, client.ErrNoAuth):
		if !last {
			w.status = exitStatus(report(ctx, w.cmd, r.Err))
		}
	case r.Err != nil:
		return r.Err
	}
	if err := w.print(jsonTreeNode{node, wire.Stat(r.Stat)}, node); err != nil || last {
		return err
	}
	slices.Sort(r.Children)
	for i, name := range r.Children {
		r.Children[i] = path.Join(node, name)
	}
	return w.list(ctx, r.Children, depth+1)
}
