package main

import (
	"context"
	"path"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/naming"
)

func newName() *cobra.Command {
	cmd := withJSON(withData(&cobra.Command{
		Use:   "name PATH [DATA]",
		Short: "Reserve a name that nobody else has",
		Long: `Reserve and print a name that was never given before: /names/worker gives
worker-0000000001 under /names. It is kept, with the data, until it is released.`,
		Example: `  paddock name /names/worker
  paddock name /names/mercury 10.0.0.7 --exact
  paddock name /names/mercury --release`,
	}, false))
	exact := cmd.Flags().Bool("exact", false, "reserve the name as it is, or fail if it is taken")
	release := cmd.Flags().Bool("release", false, "free the name instead")
	cmd.MarkFlagsMutuallyExclusive("exact", "release")
	return clientCommand(cmd, func(ctx context.Context, c *call) error {
		data, err := c.data()
		if err != nil {
			return err
		}
		names, name := naming.New(c.client, path.Dir(c.path)), path.Base(c.path)
		switch {
		case *release:
			return names.Release(ctx, name)
		case *exact:
			err = names.Reserve(ctx, name, data)
		default:
			name, err = names.Unique(ctx, name, data)
		}
		if err != nil {
			return err
		}
		return c.print(name, name)
	})
}
