package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/lock"
)

func newLock() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lock [flags] PATH -- COMMAND [ARG...]",
		Short: "Run a command under a lock",
		Long: `Wait for the lock at PATH, and run a command under it, like flock across
machines. Go programs that use lock.New or lock.NewRW can share the lock.`,
		Example: `  paddock lock /locks/report -- ./make-report --daily
  paddock lock --no-wait /locks/cron -- sh -c 'echo "token $PADDOCK_TOKEN"'
  paddock lock --max 3 --wait 10m /locks/restarts -- systemctl restart app`,
	}
	var wait waitFlags
	wait.register(cmd, "the lock is taken")
	flags := cmd.Flags()
	shared := flags.Bool("shared", false, "share the lock with others who say --shared")
	size := flags.Int("max", 0, "let up to `N` hold at once; all must give the same N")
	cmd.MarkFlagsMutuallyExclusive("shared", "max")
	return clientCommand(withJob(cmd, true), func(ctx context.Context, c *call) error {
		job, err := c.job()
		if err != nil {
			return err
		}
		mutex := lock.New(c.client, c.path)
		acquire, try := mutex.Lock, mutex.TryLock
		if *shared {
			rw := lock.NewRW(c.client, c.path)
			acquire, try = rw.RLock, rw.TryRLock
		} else if flags.Changed("max") {
			semaphore := lock.NewSemaphore(c.client, c.path, *size)
			acquire, try = semaphore.Lock, semaphore.TryLock
		}
		hold, err := await(ctx, wait, acquire, try)
		if err != nil {
			return err
		}
		return job.run(ctx, hold) // closing the client unlocks
	})
}
