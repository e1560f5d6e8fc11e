package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

func newSet() *cobra.Command {
	cmd := withJSON(withData(&cobra.Command{
		Use:   "set PATH [DATA]",
		Short: "Replace a node's data",
		Example: `  paddock set /app/mode active
  paddock set /app/config --file config.yaml --version 7`,
	}, true))
	version := versionFlag(cmd, "version")
	return clientCommand(cmd, func(ctx context.Context, c *call) error {
		data, err := c.data()
		if err != nil {
			return err
		}
		stat, err := c.client.Set(ctx, c.path, data, *version)
		if err != nil {
			return err
		}
		return c.print(wire.Stat(stat))
	})
}

// versionFlag adds the flag that makes a write a compare-and-swap on a field of
// the node's Stat.
func versionFlag(cmd *cobra.Command, field string) *int32 {
	return cmd.Flags().Int32("version", client.AnyVersion, "fail unless the node's "+field+" is `N`")
}
