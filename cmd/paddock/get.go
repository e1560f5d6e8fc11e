package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/wire"
)

func newGet() *cobra.Command {
	return clientCommand(withJSON(&cobra.Command{
		Use:   "get PATH",
		Short: "Print a node's data",
		Example: `  paddock get /app/config > config.yaml
  paddock get /app/config --json`,
		Args: cobra.ExactArgs(1),
	}), func(ctx context.Context, c *call) error {
		data, stat, err := c.client.Get(ctx, c.path)
		if err != nil {
			return err
		}
		return c.printData(jsonNode{dataOf(data), wire.Stat(stat)}, data)
	})
}

type jsonNode struct {
	jsonData
	Stat wire.Stat `json:"stat,omitzero"`
}
