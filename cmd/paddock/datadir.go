package main

import (
	"cmp"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/server"
)

const defaultDataDir = "paddock-data"

// dataFlags say where a server on this machine keeps its data.
type dataFlags struct {
	config, dataDir, logDir string
}

func (f *dataFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.config, "config", "", "the server's zoo.cfg `FILE`")
	flags.StringVar(&f.dataDir, "data-dir", "", "the server's data `DIR` (default ./paddock-data)")
	flags.StringVar(&f.logDir, "log-dir", "", "the `DIR` of its log, if that is on another disk")
	// The file's dataDir also holds myid, so a flag could only half replace it.
	cmd.MarkFlagsMutuallyExclusive("config", "data-dir")
	cmd.MarkFlagsMutuallyExclusive("config", "log-dir")
}

func (f *dataFlags) load(log *slog.Logger) (server.Config, error) {
	if f.config != "" {
		return server.LoadConfig(f.config, log)
	}
	return server.Config{DataDir: cmp.Or(f.dataDir, defaultDataDir), LogDir: f.logDir, Logger: log}, nil
}
