package barrier_test

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/paddock-zk/paddock/barrier"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

func ExampleGate() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	gate := barrier.New(c, "/barriers/migration")
	if err := gate.Set(ctx); err != nil {
		log.Fatal(err)
	}
	var service sync.WaitGroup
	service.Go(func() {
		if err := gate.Wait(ctx); err != nil {
			log.Fatal(err)
		}
		fmt.Println("serving")
	})
	fmt.Println("migrating")
	if err := gate.Lift(ctx); err != nil {
		log.Fatal(err)
	}
	service.Wait()
	// Output:
	// migrating
	// serving
}

func phase(ctx context.Context, b *barrier.Double, work func() error) error {
	round, err := b.Enter(ctx)
	if err != nil {
		return err
	}
	defer round.Abandon()
	if err := work(); err != nil {
		return err // the others get ErrBroken
	}
	return round.Leave(ctx)
}

func ExampleDouble() {
	c, stop := sdktest.Connect()
	defer stop()

	b := barrier.NewDouble(c, "/barriers/job", 2)
	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			for _, name := range []string{"map", "reduce"} {
				err := phase(context.Background(), b, func() error {
					_, err := fmt.Println(name)
					return err
				})
				if err != nil {
					log.Fatal(err)
				}
			}
		})
	}
	workers.Wait()
	// Output:
	// map
	// map
	// reduce
	// reduce
}
