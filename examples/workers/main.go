// Workers elects one of three workers at a time to run a scheduler. Each does
// one round and steps down.
package main

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/examples/internal/demo"
)

func main() {
	demo.Run(func(ctx context.Context, servers string) error {
		workers, ctx := errgroup.WithContext(ctx)
		for _, name := range []string{"worker-1", "worker-2", "worker-3"} {
			workers.Go(func() error { return work(ctx, servers, name) })
		}
		return workers.Wait()
	})
}

func work(ctx context.Context, servers, name string) error {
	c, err := client.Connect(ctx, servers)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.Ensure(ctx, "/schedule"); err != nil {
		return err
	}

	e := election.New(c, "/elections/scheduler")
	return e.Lead(ctx, []byte(name), func(ctx context.Context, term *election.Term) error {
		// The guard makes the write fail if another worker leads by now.
		_, err := c.Txn(ctx, term.Guard(), client.SetOp("/schedule", []byte(name), client.AnyVersion))
		if err == nil {
			fmt.Println(name, "led a round")
		}
		return err
	})
}
