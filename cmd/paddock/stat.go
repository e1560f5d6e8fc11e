package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

func newStat() *cobra.Command {
	return clientCommand(withJSON(&cobra.Command{
		Use:     "stat PATH",
		Short:   "Print a node's versions, times and owner",
		Example: "  paddock stat /app/config --json",
		Args:    cobra.ExactArgs(1),
	}), func(ctx context.Context, c *call) error {
		r := c.client.Batch(ctx, client.StatOp(c.path))[0]
		if r.Err != nil {
			return r.Err
		}
		s := r.Stat
		return c.print(wire.Stat(s), table(
			fmt.Sprintf("czxid\t%#x", s.Czxid),
			fmt.Sprintf("mzxid\t%#x", s.Mzxid),
			fmt.Sprintf("pzxid\t%#x", s.Pzxid),
			"ctime\t"+time.UnixMilli(s.Ctime).Format(time.RFC3339),
			"mtime\t"+time.UnixMilli(s.Mtime).Format(time.RFC3339),
			fmt.Sprint("version\t", s.Version),
			fmt.Sprint("cversion\t", s.Cversion),
			fmt.Sprint("aversion\t", s.Aversion),
			fmt.Sprintf("ephemeralOwner\t%#x", uint64(s.EphemeralOwner)),
			fmt.Sprint("dataLength\t", s.DataLength),
			fmt.Sprint("numChildren\t", s.NumChildren),
		))
	})
}
