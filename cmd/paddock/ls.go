package main

import (
	"context"

	"github.com/spf13/cobra"
)

func newLs() *cobra.Command {
	return clientCommand(withJSON(&cobra.Command{
		Use:     "ls [PATH]",
		Short:   "List a node's children",
		Example: "  paddock ls /locks",
		Args:    cobra.MaximumNArgs(1),
	}), func(ctx context.Context, c *call) error {
		names, _, err := c.client.Children(ctx, c.path)
		if err != nil {
			return err
		}
		return c.print(append([]string{}, names...), names...)
	})
}
