package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/server"
)

// heapFloor is memory that a server claims and never touches. The collector counts
// it, and so runs after at least this much garbage: with a small tree it would
// otherwise run several times a second, and delay one write in a hundred.
const heapFloor = 16 << 20

func newServe() *cobra.Command {
	var (
		data                       dataFlags
		addr, httpAddr, secretFile string
		size                       int
		level                      slog.Level
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a server",
		Long: `Run a server until SIGTERM or Ctrl-C. With no flags it is one durable server
that only this machine can reach.`,
		Example: `  paddock serve
  paddock serve --config /etc/paddock/zoo.cfg
  paddock serve --ensemble 3`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("serve takes no arguments; to read a file, give --config %q", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer runtime.KeepAlive(make([]byte, heapFloor))
			cfg, err := data.load(slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})))
			if err != nil {
				return err
			}
			cfg.Addr, cfg.HTTPAddr = cmp.Or(addr, cfg.Addr), cmp.Or(httpAddr, cfg.HTTPAddr)
			cfg.SecretFile = cmp.Or(secretFile, cfg.SecretFile)
			if cmd.Flags().Changed("ensemble") {
				return serveEnsemble(cmd.Context(), size, cfg, cmd.OutOrStdout())
			}
			s, err := server.Start(cfg)
			if err != nil {
				return err
			}
			return serve(cmd.Context(), server.Ensemble{s}, cfg)
		},
	}
	data.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&addr, "addr", "", "`HOST:PORT` for clients (default 127.0.0.1:2181)")
	flags.StringVar(&httpAddr, "http-addr", "", "`HOST:PORT` for REST, metrics and the dashboard, or off (default 127.0.0.1:8080)")
	flags.StringVar(&secretFile, "secret-file", "", "`FILE` with the secret that allows administrative calls")
	flags.IntVar(&size, "ensemble", 0, "run `N` members in this process, on consecutive ports, to try things out")
	flags.TextVar(&level, "log-level", slog.LevelInfo, "`LEVEL` of the log: debug, info, warn or error")
	return cmd
}

func serveEnsemble(ctx context.Context, size int, cfg server.Config, stdout io.Writer) error {
	e, err := server.StartEnsemble(ctx, size, cfg)
	if err != nil {
		return err
	}
	fmt.Fprintf(stdout, "export PADDOCK_SERVERS=%s\n", e.Addr())
	return serve(ctx, e, cfg)
}

// serve closes the servers when ctx ends or one of them fails, and returns
// that fault.
func serve(ctx context.Context, e server.Ensemble, cfg server.Config) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range e {
		group.Go(func() error {
			if s.Ready(ctx) == nil {
				cfg.Logger.Info("ready", "clients", cmp.Or(s.Addr(), s.SecureAddr()), "http", cmp.Or(s.HTTPAddr(), server.Off), "data", cfg.DataDir)
			}
			select {
			case <-s.Done():
			case <-ctx.Done():
			}
			return s.Err()
		})
	}
	fault := group.Wait()
	return cmp.Or(fault, e.Close())
}
