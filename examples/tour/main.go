// Tour shows a lock surviving a change of leader, and passing on safely when its
// holder is cut off. It runs its own three servers, and ends by itself.
package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/examples/internal/demo"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/server"
)

const path = "/locks/report"

func main() { demo.RunEnsemble(3, tour) }

func tour(ctx context.Context, ensemble server.Ensemble) error {
	fmt.Println("Three servers are up.")
	cable := newCable()
	first, err := client.Connect(ctx, ensemble.Addr(), client.WithSessionTimeout(4*time.Second), client.WithDialer(cable.dial))
	if err != nil {
		return err
	}
	defer first.Close()
	second, err := client.Connect(ctx, ensemble.Addr())
	if err != nil {
		return err
	}
	defer second.Close()

	held, err := lock.New(first, path).Lock(ctx)
	if err != nil {
		return err
	}
	fmt.Println("Worker 1 holds the lock.")
	if _, err := lock.New(second, path).TryLock(ctx); !errors.Is(err, lock.ErrLocked) {
		return fmt.Errorf("worker 2 was not kept out: %w", err)
	}
	fmt.Println("Worker 2 finds it taken.")

	fmt.Println("\nThe leading server goes down.")
	if err := ensemble.Leader().Close(); err != nil {
		return err
	}
	for err = client.ErrUnknownOutcome; errors.Is(err, client.ErrUnknownOutcome); { // a check is safe to repeat
		_, err = first.Txn(ctx, held.Guard())
	}
	if err := errors.Join(err, held.Context().Err()); err != nil {
		return err
	}
	fmt.Println("Another server leads, and worker 1 still holds the lock.")

	fmt.Println("\nWorker 1 is cut off from every server, and worker 2 waits.")
	cable.cut()
	return lock.New(second, path).Do(ctx, func(_ context.Context, next *lock.Hold) error {
		fmt.Println("Worker 2 holds the lock.")
		fmt.Println("Worker 1 had been told to stop:", held.Context().Err() != nil)
		fmt.Println("The fencing token rose:", next.Token() > held.Token())
		return nil
	})
}
