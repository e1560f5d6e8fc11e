package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/version"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this program",
		Example: "  paddock version",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "paddock", version.String())
			return err
		},
	}
}
