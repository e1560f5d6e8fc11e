package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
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
		return c.print(jsonStat(s), table(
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

// jsonStat is a Stat in JSON. Zxids and session ids are decimal strings, since
// many readers round numbers of that size.
type jsonStat struct {
	Czxid          int64 `json:"czxid,string"`
	Mzxid          int64 `json:"mzxid,string"`
	Ctime          int64 `json:"ctime"`
	Mtime          int64 `json:"mtime"`
	Version        int32 `json:"version"`
	Cversion       int32 `json:"cversion"`
	Aversion       int32 `json:"aversion"`
	EphemeralOwner int64 `json:"ephemeralOwner,string"`
	DataLength     int32 `json:"dataLength"`
	NumChildren    int32 `json:"numChildren"`
	Pzxid          int64 `json:"pzxid,string"`
}
