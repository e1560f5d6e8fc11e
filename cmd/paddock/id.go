package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/naming"
)

func newID() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "id PATH",
		Short:   "Print the next number of a sequence",
		Long:    "Print a number that is greater than all that the sequence at PATH gave before.",
		Example: "  paddock id /ids/builds",
		Args:    cobra.ExactArgs(1),
	}
	count := cmd.Flags().Uint("count", 1, "print `N` numbers, one a line")
	return clientCommand(withJSON(cmd), func(ctx context.Context, c *call) error {
		sequence := naming.NewSequence(c.client, c.path)
		for range *count {
			id, err := sequence.Next(ctx)
			if err != nil {
				return err
			}
			if err := c.print(fmt.Sprint(id), fmt.Sprint(id)); err != nil {
				return err
			}
		}
		return nil
	})
}
