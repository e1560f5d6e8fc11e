// Master runs an active and a standby master over a group of workers, as HBase
// does. The active one assigns regions to the live workers. A worker stops, then
// the master, and the standby carries on from the stored plan.
package main

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/examples/internal/demo"
	"github.com/paddock-zk/paddock/recipes/group"
)

func main() { demo.Run(story) }

func story(ctx context.Context, servers string) error {
	// Each client stands for a process, and closing it for that process's end.
	process := map[string]*client.Client{}
	for _, name := range []string{"master-1", "master-2", "worker-1", "worker-2", "worker-3"} {
		c, err := client.Connect(ctx, servers)
		if err != nil {
			return err
		}
		defer c.Close()
		process[name] = c
	}
	for _, name := range []string{"worker-1", "worker-2", "worker-3"} {
		if _, err := group.New(process[name], workersPath).Join(ctx, name, []byte(name+":16020")); err != nil {
			return err
		}
	}

	masters, ctx := errgroup.WithContext(ctx)
	reports := make(chan string, 16)
	start := func(name string) {
		m := &master{name, process[name], func(line string) { reports <- line }}
		masters.Go(func() error {
			if err := m.run(ctx); !errors.Is(err, client.ErrClosed) {
				return err
			}
			return nil
		})
	}
	listen := func() {
		select {
		case line := <-reports:
			fmt.Println(line)
		case <-ctx.Done():
		}
	}

	start("master-1")
	listen()
	start("master-2")
	for _, name := range []string{"worker-1", "master-1", "worker-2"} {
		fmt.Println(name, "stops")
		process[name].Close()
		listen()
	}
	process["master-2"].Close()
	return masters.Wait()
}
