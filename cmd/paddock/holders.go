package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/lock"
)

func newHolders() *cobra.Command {
	return clientCommand(withJSON(&cobra.Command{
		Use:   "holders PATH",
		Short: "Show who holds a lock or leads an election, and who waits",
		Long: `Show who holds the lock or leads the election at PATH, and who waits, in order.
SINCE is when each one asked. To break a hold, delete its node with paddock rm.`,
		Example: "  paddock holders /locks/report",
		Args:    cobra.ExactArgs(1),
	}), func(ctx context.Context, c *call) error {
		line, err := lock.List(ctx, c.client, c.path)
		if err != nil {
			return err
		}
		holders, rows := []jsonHolder{}, []string{"STATE\tWHO\tSINCE\tNODE"}
		for _, h := range line {
			state := "waits"
			if h.Holds {
				state = "holds"
			}
			if h.Reader {
				state += " (shared)"
			}
			holders = append(holders, jsonHolder{h.Path, h.Holds, h.Reader, h.Host, h.PID, h.Since, h.Session, dataOf(h.Data)})
			rows = append(rows, fmt.Sprintf("%s\t%s\t%s\t%s", state, printable(string(h.Data), ""), h.Since.Format(time.RFC3339), h.Path))
		}
		if len(line) == 0 {
			return c.print(holders)
		}
		return c.print(holders, table(rows...))
	})
}

type jsonHolder struct {
	Path    string    `json:"path"`
	Holds   bool      `json:"holds"`
	Shared  bool      `json:"shared"`
	Host    string    `json:"host,omitempty"`
	PID     int       `json:"pid,omitempty"`
	Since   time.Time `json:"since"`
	Session int64     `json:"session,string"`
	jsonData
}
