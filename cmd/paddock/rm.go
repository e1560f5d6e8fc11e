package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
)

func newRm() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "rm PATH",
		Short:   "Delete a node",
		Example: "  paddock rm -r /app",
		Args:    cobra.ExactArgs(1),
	}
	recursive := cmd.Flags().BoolP("recursive", "r", false, "delete all below it too; a missing node is then no error")
	version := versionFlag(cmd, "version")
	cmd.MarkFlagsMutuallyExclusive("recursive", "version")
	return clientCommand(cmd, func(ctx context.Context, c *call) error {
		if c.path == "/" {
			return usagef("the root cannot be deleted")
		}
		if *recursive {
			return c.client.DeleteAll(ctx, c.path)
		}
		err := c.client.Delete(ctx, c.path, *version)
		if errors.Is(err, client.ErrNotEmpty) {
			return fmt.Errorf("%w; --recursive deletes them too", err)
		}
		return err
	})
}
