package main

import (
	"errors"
	"fmt"
	"net"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/server"
)

func newImport() *cobra.Command {
	var (
		data dataFlags
		src  server.ImportSource
	)
	cmd := &cobra.Command{
		Use:   "import [ZK_DATA [ZK_LOGS]]",
		Short: "Take over the data of a stopped ZooKeeper",
		Long: `Make the data of a stopped ZooKeeper the first state of a paddock server.
ZK_DATA and ZK_LOGS are ZooKeeper's dataDir and dataLogDir, which are only read.
They default to the server's own directories. Sessions and ephemeral nodes are
left out. In an ensemble, import on one member and start the others empty.`,
		Example: `  paddock import --data-dir /var/lib/paddock /var/lib/zookeeper
  paddock import --config /etc/zookeeper/conf/zoo.cfg`,
		Args: cobra.MaximumNArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := data.load(nil)
			if err != nil {
				return err
			}
			if err := checkStopped(cfg); err != nil {
				return err
			}
			args = append(args, "", "")
			src.DataDir, src.LogDir = args[0], args[1]
			bar := progress(cmd, -1)
			src.Progress = func(done, total int64) {
				if total != bar.GetMax64() {
					bar.ChangeMax64(total)
				}
				_ = bar.Set64(done)
			}
			summary, err := server.Import(cmd.Context(), cfg, src)
			_ = bar.Finish()
			if err != nil {
				return err
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), summary)
			return err
		},
	}
	data.register(cmd)
	cmd.Flags().BoolVar(&src.Force, "force", false, "go on despite signs that writes are missing")
	return cmd
}

// checkStopped fails if a client port that zoo.cfg names is in use. ZooKeeper
// does not lock its files, so nothing else shows that it still takes writes.
func checkStopped(cfg server.Config) error {
	for _, addr := range []string{cfg.Addr, cfg.SecureAddr} {
		if addr == "" || addr == server.Off {
			continue
		}
		if l, err := net.Listen("tcp", addr); err == nil {
			l.Close()
		} else if errors.Is(err, syscall.EADDRINUSE) {
			return advise(fmt.Errorf("a server is still running on %s, and its later writes would be lost", addr),
				"Stop it first, or rehearse on a copy with --data-dir in place of --config.")
		}
	}
	return nil
}
