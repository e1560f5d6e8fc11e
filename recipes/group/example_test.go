package group_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"

	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes/group"
)

func Example() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	g := group.New(c, "/groups/indexers")
	me, err := g.Join(ctx, "host-1", []byte("10.0.0.1:9000"))
	if err != nil {
		log.Fatal(err)
	}

	for change, err := range g.Observe(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		for _, m := range change.Left {
			fmt.Println(m.ID, "left")
		}
		for _, m := range change.Joined {
			fmt.Printf("%s joined at %s\n", m.ID, m.Data)
		}
		if len(change.Members) == 0 {
			break
		} else if err := me.Leave(ctx); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// host-1 joined at 10.0.0.1:9000
	// host-1 left
}

func ExampleSplit() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx, shutDown := context.WithCancel(context.Background())

	var regions []string
	consuming := make(chan string)
	go func() {
		regions = []string{<-consuming, <-consuming, <-consuming}
		shutDown()
	}()
	consume := func(ctx context.Context, region string, _ int64) error {
		consuming <- region
		<-ctx.Done()
		return ctx.Err()
	}

	split := group.NewSplit(c, "/splits/orders", []string{"asia", "europe", "america"})
	err := split.Run(ctx, "host-1", func(ctx context.Context, p *group.Partition) error {
		return consume(ctx, p.Name, p.Token()) // until ctx ends
	})
	if !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
	slices.Sort(regions)
	fmt.Println("alone, host-1 owned", regions)
	// Output: alone, host-1 owned [america asia europe]
}
