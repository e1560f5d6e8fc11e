package cache_test

import (
	"context"
	"fmt"
	"log"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes/cache"
)

func Example() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()
	if _, err := c.Create(ctx, "/routes/eu", []byte("10.0.0.7"), client.Parents); err != nil {
		log.Fatal(err)
	}

	routes := cache.NewChildren(c, "/routes")
	defer routes.Close()
	if err := routes.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s\n", routes.Get("/routes/eu").Data)
	// Output: 10.0.0.7
}

func ExampleCache_Observe() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()
	if err := c.Ensure(ctx, "/app/flags"); err != nil {
		log.Fatal(err)
	}

	tree := cache.NewTree(c, "/app")
	defer tree.Close()
	for changes, err := range tree.Observe(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		for _, change := range changes {
			fmt.Println(change.Path, change.Old.Exists, "->", change.New.Exists)
		}
		if !changes[0].New.Exists {
			break
		}
		if err := c.Delete(ctx, "/app/flags", client.AnyVersion); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// /app false -> true
	// /app/flags false -> true
	// /app/flags true -> false
}
