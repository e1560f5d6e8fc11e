package main

import (
	"context"
	"iter"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

func newWatch() *cobra.Command {
	cmd := withJSON(&cobra.Command{
		Use:   "watch PATH",
		Short: "Print a node's state now and after each change",
		Long: `Print a line with a node's data or children, now and after each change, through
any outage. Changes in quick succession may show as one.

With --recursive, print a line for every change at or below the node. The line
"reset" comes first and after a reconnect: changes before it were not reported.`,
		Example: `  paddock watch /app/config
  paddock watch /workers --children --json
  paddock watch /app --recursive`,
		Args: cobra.ExactArgs(1),
	})
	children := cmd.Flags().BoolP("children", "c", false, "watch the list of children")
	recursive := cmd.Flags().BoolP("recursive", "r", false, "watch all below it too")
	cmd.MarkFlagsMutuallyExclusive("children", "recursive")
	return clientCommand(cmd, func(ctx context.Context, c *call) error {
		switch {
		case *children:
			return follow(c.client.WatchChildren(ctx, c.path), func(names []string) error {
				return c.print(append([]string{}, names...), strings.Join(names, " "))
			})
		case *recursive:
			return follow(c.client.WatchTree(ctx, c.path), c.printEvents)
		}
		return follow(c.client.WatchData(ctx, c.path), func(n client.Node) error {
			if !n.Exists {
				return c.print(nil, "(no node)")
			}
			return c.print(jsonNode{dataOf(n.Data), wire.Stat(n.Stat)}, printable(string(n.Data), ""))
		})
	})
}

func follow[T any](states iter.Seq2[T, error], show func(T) error) error {
	for state, err := range states {
		if err != nil {
			return err
		}
		if err := show(state); err != nil {
			return err
		}
	}
	return nil
}

type jsonEvent struct {
	Type string `json:"type"`
	Path string `json:"path"`
}

func (c *call) printEvents(events []client.Event) error {
	for _, e := range events {
		if err := c.print(jsonEvent{e.Type.String(), e.Path}, e.Type.String()+" "+e.Path); err != nil {
			return err
		}
	}
	return nil
}
