package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/server"
)

func newBackup() *cobra.Command {
	var (
		live    adminFlags
		stopped server.Config
		force   bool
	)
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save a consistent copy of the tree",
		Long: `Save a consistent copy of the tree from a live server to FILE, or to standard
output for -. That needs the ensemble's secret or a super user.

With --data-dir, read the files of a server that is not running instead. That is
the way back when a majority is gone for good; the last writes may be missing.`,
		Example: `  paddock backup monday.backup --secret-file /etc/paddock/secret
  paddock backup --data-dir /var/lib/paddock saved.backup`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if stopped.DataDir == "" && stopped.LogDir != "" {
				return usagef("--log-dir needs --data-dir")
			}
			write := func(w io.Writer) error {
				bar := progress(cmd, -1)
				defer bar.Finish() //nolint:errcheck // it only draws
				if w = io.MultiWriter(w, bar); stopped.DataDir != "" {
					return server.Salvage(stopped, w)
				}
				return live.do(cmd.Context(), func(c admin.Client) error { return c.Backup(cmd.Context(), w) })
			}
			name := args[0]
			if name == "-" && isTerminal(cmd.OutOrStdout()) {
				return usagef("a backup is not text: name a file, or redirect the output")
			} else if name == "-" {
				return write(cmd.OutOrStdout())
			}
			if old, err := os.Lstat(name); err == nil && !old.Mode().IsRegular() {
				return fmt.Errorf("%s is not a plain file; name one, or - for standard output", name)
			} else if err == nil && !force {
				return fmt.Errorf("%s exists; --force replaces it", name)
			}
			return writeWhole(name, write)
		},
	}
	cmd.Flags().BoolVar(&force, "force", false, "replace FILE if it exists, once the new copy is complete")
	cmd.Flags().StringVar(&stopped.DataDir, "data-dir", "", "the data `DIR` of a stopped server")
	cmd.Flags().StringVar(&stopped.LogDir, "log-dir", "", "the `DIR` of its log, if it has a dataLogDir")
	live.register(cmd)
	cmd.MarkFlagsMutuallyExclusive("data-dir", "http")
	return cmd
}

// writeWhole makes a private file that gets its name only once it is complete
// and on the disk.
func writeWhole(name string, write func(io.Writer) error) error {
	f, err := os.CreateTemp(filepath.Dir(name), filepath.Base(name)+".part")
	if err != nil {
		return fmt.Errorf("write %s: %w", name, errors.Unwrap(err))
	}
	defer os.Remove(f.Name())
	if err := cmp.Or(write(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := os.Rename(f.Name(), name); err != nil {
		return err
	}
	if dir, err := os.Open(filepath.Dir(name)); err == nil {
		_ = dir.Sync() // not every system can
		dir.Close()
	}
	return nil
}
