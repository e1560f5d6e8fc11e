// Lock is the smallest use of paddock: a job that runs on one machine at a time.
package main

import (
	"context"
	"fmt"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/examples/internal/demo"
	"github.com/paddock-zk/paddock/lock"
)

func main() { demo.Run(run) }

func run(ctx context.Context, servers string) error {
	c, err := client.Connect(ctx, servers) // "zk1:2181,zk2:2181,zk3:2181"
	if err != nil {
		return err
	}
	defer c.Close()

	return lock.New(c, "/locks/report").Do(ctx, func(ctx context.Context, h *lock.Hold) error {
		// ctx ends before anyone else can hold the lock, and the token fences late writes.
		return writeReport(ctx, h.Token())
	})
}

func writeReport(ctx context.Context, token int64) error {
	fmt.Println("writing the report; it has a fencing token:", token > 0)
	return ctx.Err()
}
