package main

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/election"
)

func newElect() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "elect [flags] PATH -- COMMAND [ARG...]",
		Short: "Run a command whenever elected leader",
		Long: `Stand in the election at PATH, and run a command when elected. If the term is
lost, end the command, stand again, and start it anew when elected again.`,
		Example: "  paddock elect --value 10.0.0.7:8000 /elections/scheduler -- ./scheduler",
	}
	value := cmd.Flags().String("value", "", "what others see of this candidate (default PID@HOST)")
	return clientCommand(withJob(cmd, true), func(ctx context.Context, c *call) error {
		job, err := c.job()
		if err != nil {
			return err
		}
		if *value == "" {
			host, _ := os.Hostname() // empty if unknown
			*value = fmt.Sprint(os.Getpid(), "@", host)
		}
		for e := election.New(c.client, c.path); ; {
			term, err := e.Campaign(ctx, []byte(*value))
			if err != nil {
				return err
			}
			if err = job.run(ctx, term); !errors.Is(err, errLost) {
				return err // closing the client resigns
			}
			warn(cmd, err.Error()+"; standing again")
			if err := term.Resign(ctx); err != nil {
				return err
			}
		}
	})
}
