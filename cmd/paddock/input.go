package main

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
)

// withData makes cmd take PATH, and data from a second argument or from --file.
func withData(cmd *cobra.Command, required bool) *cobra.Command {
	file := cmd.Flags().StringP("file", "f", "", "read the data from `FILE`, or - for standard input")
	cmd.Args = cobra.MatchAll(cobra.RangeArgs(1, 2), func(_ *cobra.Command, args []string) error {
		if len(args) == 2 && *file != "" {
			return usagef("give DATA or --file, not both")
		} else if len(args) == 1 && *file == "" && required {
			return usagef("give DATA, --file FILE, or --file - for standard input")
		}
		return nil
	})
	return cmd
}

// data returns what a command made by withData was given.
func (c *call) data() ([]byte, error) {
	if len(c.args) > 0 {
		return []byte(c.args[0]), nil
	}
	name, _ := c.cmd.Flags().GetString("file")
	if name == "" {
		return nil, nil
	}
	r, err := open(c.cmd, name)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data, err := io.ReadAll(io.LimitReader(r, int64(c.maxRequest)+1))
	if len(data) > c.maxRequest {
		return nil, fmt.Errorf("the data is %w: a request holds %d bytes (see --max-request)", client.ErrTooLarge, c.maxRequest)
	}
	return data, err
}

// open opens a file, or standard input for "-". Reads fail once the command's
// context has ended, even one that waits for a terminal or a pipe.
func open(cmd *cobra.Command, name string) (io.ReadCloser, error) {
	source := io.NopCloser(cmd.InOrStdin())
	if name != "-" {
		var err error
		if source, err = os.Open(name); err != nil {
			return nil, err
		}
	}
	r, w := io.Pipe()
	ctx := cmd.Context()
	stop := context.AfterFunc(ctx, func() { w.CloseWithError(context.Cause(ctx)) })
	go func() {
		defer stop()
		defer source.Close()
		_, err := io.Copy(w, source)
		w.CloseWithError(err)
	}()
	return r, nil
}
