package main

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/queue"
)

func newQueue() *cobra.Command {
	return withSubcommands(&cobra.Command{
		Use:   "queue",
		Short: "Put items in a work queue, and take them",
		Example: `  paddock queue put /queues/mail --file message.eml
  paddock queue take /queues/mail -- sendmail -t`,
	}, newQueuePut(), newQueueTake(), newQueueLen())
}

func newQueuePut() *cobra.Command {
	cmd := withData(&cobra.Command{
		Use:     "put PATH [DATA]",
		Short:   "Add an item",
		Example: "  paddock queue put /queues/builds v1.4 --priority 5",
	}, true)
	priority := cmd.Flags().Int8("priority", 0, "go ahead of items with a lower `N`, from -128 to 127")
	delay := cmd.Flags().Duration("delay", 0, "hold the item back for this long")
	return clientCommand(cmd, func(ctx context.Context, c *call) error {
		data, err := c.data()
		if err != nil {
			return err
		}
		return queue.New(c.client, c.path).Put(ctx, data, queue.WithPriority(*priority), queue.WithDelay(*delay))
	})
}

func newQueueTake() *cobra.Command {
	cmd := withJSON(&cobra.Command{
		Use:   "take [flags] PATH [-- COMMAND [ARG...]]",
		Short: "Wait for the next item, and print it or give it to a command",
		Long: `Wait for the next item, print it, and remove it from the queue. With a COMMAND,
give the item to its standard input instead, and remove the item only if it
exits with 0. Otherwise the item is delivered again; $PADDOCK_DELIVERIES counts.`,
		Example: `  paddock queue take /queues/builds --wait 1m
  while :; do paddock queue take /queues/mail --dead-letters /queues/failed -- sendmail -t; done`,
	})
	var wait waitFlags
	wait.register(cmd, "no item is ready")
	deadLetters := cmd.Flags().String("dead-letters", "", "move an item that keeps failing to the queue at `PATH`")
	deliveries := cmd.Flags().Int("max-deliveries", 5, "do that after `N` deliveries")
	return clientCommand(withJob(cmd, false), func(ctx context.Context, c *call) error {
		job, err := c.job()
		if err != nil {
			return err
		}
		var opts []queue.Option
		if *deadLetters != "" {
			opts = append(opts, queue.WithDeadLetters(*deadLetters, *deliveries))
		} else if cmd.Flags().Changed("max-deliveries") {
			return usagef("--max-deliveries needs --dead-letters")
		}
		q := queue.New(c.client, c.path, opts...)
		item, err := await(ctx, wait, q.Take, q.TryTake)
		if err != nil {
			return err
		}
		if job == nil {
			err = c.printData(jsonItem{dataOf(item.Data), item.Priority, item.Deliveries}, item.Data)
		} else {
			job.stdin, job.env = bytes.NewReader(item.Data), []string{fmt.Sprint("PADDOCK_DELIVERIES=", item.Deliveries)}
			err = cmp.Or(job.run(ctx, item), context.Cause(ctx)) // one that was told to stop may exit with 0
		}
		if err != nil {
			return err // closing the client gives the item back
		}
		return item.Ack(context.WithoutCancel(ctx))
	})
}

type jsonItem struct {
	jsonData
	Priority   int8 `json:"priority"`
	Deliveries int  `json:"deliveries"`
}

func newQueueLen() *cobra.Command {
	return clientCommand(withJSON(&cobra.Command{
		Use:     "len PATH",
		Short:   "Count the items that have not been removed; with --json, by state",
		Example: "  paddock queue len /queues/mail",
		Args:    cobra.ExactArgs(1),
	}), func(ctx context.Context, c *call) error {
		s, err := queue.New(c.client, c.path).Stats(ctx)
		if err != nil {
			return err
		}
		return c.print(map[string]int{"ready": s.Ready, "delayed": s.Delayed, "claimed": s.Claimed}, fmt.Sprint(s.Ready+s.Delayed+s.Claimed))
	})
}
