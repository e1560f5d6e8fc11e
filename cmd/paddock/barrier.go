package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/barrier"
)

func newBarrier() *cobra.Command {
	return withSubcommands(&cobra.Command{
		Use:   "barrier",
		Short: "Hold processes back until a gate is lifted, or until enough have come",
		Example: `  paddock barrier set /gates/deploy
  paddock barrier wait /gates/deploy && ./start
  paddock barrier lift /gates/deploy`,
	},
		gateCommand("set", "Close a gate; it stays closed until it is lifted", (*barrier.Gate).Set),
		newBarrierWait(),
		gateCommand("lift", "Open a gate", (*barrier.Gate).Lift),
		newBarrierMeet())
}

func gateCommand(verb, short string, act func(*barrier.Gate, context.Context) error) *cobra.Command {
	return clientCommand(&cobra.Command{
		Use:     verb + " PATH",
		Short:   short,
		Example: "  paddock barrier " + verb + " /gates/deploy",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, c *call) error { return act(barrier.New(c.client, c.path), ctx) })
}

func newBarrierWait() *cobra.Command {
	var wait waitFlags
	cmd := gateCommand("wait", "Wait until a gate is open", func(gate *barrier.Gate, ctx context.Context) error {
		return wait.limited(ctx, gate.Wait)
	})
	wait.registerLimit(cmd)
	return cmd
}

func newBarrierMeet() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "meet PATH --parties N",
		Short:   "Wait until N processes have come, and go on together",
		Example: "  paddock barrier meet /barriers/load-test --parties 3 && ./send-load",
		Args:    cobra.ExactArgs(1),
	}
	parties := cmd.Flags().Int("parties", 0, "how many to wait for, this one included; all must give the same `N`")
	_ = cmd.MarkFlagRequired("parties") // fails only for an unknown flag
	var wait waitFlags
	wait.registerLimit(cmd)
	return clientCommand(cmd, func(ctx context.Context, c *call) error {
		return wait.limited(ctx, func(ctx context.Context) error {
			round, err := barrier.NewDouble(c.client, c.path, *parties).Enter(ctx)
			if err != nil {
				return err
			}
			return round.Leave(ctx)
		})
	})
}
