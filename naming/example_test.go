package naming_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/naming"
)

func ExampleDirectory() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	names := naming.New(c, "/names")
	name, err := names.Unique(ctx, "worker", []byte("10.0.0.7"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(name)

	hold, err := names.Claim(ctx, "billing", []byte(name))
	if err != nil {
		log.Fatal(err)
	}

	if err := names.Reserve(ctx, "billing", nil); errors.Is(err, naming.ErrTaken) {
		fmt.Println(err)
	}
	if err := hold.Unlock(ctx); err != nil {
		log.Fatal(err)
	}
	// Output:
	// worker-0000000001
	// reserve /names/billing: name is taken
}

func ExampleSequence() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	orders := naming.NewSequence(c, "/ids/orders")
	for range 3 {
		id, err := orders.Next(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(id)
	}
	// Output:
	// 1
	// 2
	// 3
}

func ExampleBlocks() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	// Two processes would each have their own.
	a, b := naming.NewBlocks(c, "/ids/events", 1000), naming.NewBlocks(c, "/ids/events", 1000)
	for _, ids := range []*naming.Blocks{a, b, a, b} {
		id, err := ids.Next(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(id)
	}
	// Output:
	// 1
	// 1001
	// 2
	// 1002
}

func ExampleSlots() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	slots := naming.NewSlots(c, "/snowflake", 1024)
	err := slots.Do(ctx, []byte("web-3"), func(ctx context.Context, slot *naming.Slot) error {
		fmt.Println("worker id", slot.Number) // nobody else's until ctx ends
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: worker id 0
}

func ExampleRegistry() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	registry := naming.NewRegistry(c, "/services")
	me, err := registry.Register(ctx, naming.Instance{Name: "api", Address: "10.0.0.7", Port: 8080})
	if err != nil {
		log.Fatal(err)
	}

	api := registry.Discover("api")
	defer api.Close()
	instance, err := api.Next(ctx) // each in turn, from memory
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(instance.HostPort())
	if err := me.Withdraw(ctx); err != nil {
		log.Fatal(err)
	}
	// Output: 10.0.0.7:8080
}
