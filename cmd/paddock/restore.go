package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/server"
)

func newRestore() *cobra.Command {
	var data dataFlags
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Verify a backup and seed an empty server with it",
		Long: `Verify the backup in FILE, or on standard input for -, and make it the first state
of a server that is not running and has no data. In an ensemble, restore on one
member and start the others empty.

Sessions and ephemeral nodes are left out. Fencing tokens go on rising, but
sequence numbers issued since the backup are issued again.`,
		Example: "  paddock restore monday.backup --config /etc/paddock/zoo.cfg",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := data.load(nil)
			if err != nil {
				return err
			}
			backup, err := open(cmd, args[0])
			if err != nil {
				return err
			}
			defer backup.Close()
			size := int64(-1)
			if info, err := os.Stat(args[0]); err == nil && info.Size() > 0 {
				size = info.Size()
			}
			bar := progress(cmd, size)
			summary, err := server.Restore(cfg, io.TeeReader(backup, bar))
			_ = bar.Finish()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), summary)
			return err
		},
	}
	data.register(cmd)
	return cmd
}
