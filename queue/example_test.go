package queue_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/queue"
)

func Example() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	q := queue.New(c, "/queues/mail")
	if err := q.Put(ctx, []byte("newsletter")); err != nil {
		log.Fatal(err)
	}
	if err := q.Put(ctx, []byte("password reset"), queue.WithPriority(1)); err != nil {
		log.Fatal(err)
	}
	for range 2 {
		item, err := q.Take(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("sending %s\n", item.Data) // stop if item.Context() ends
		if err := item.Ack(ctx); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// sending password reset
	// sending newsletter
}

func ExampleWithDeadLetters() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	q := queue.New(c, "/queues/mail", queue.WithDeadLetters("/queues/undeliverable", 1))
	if err := q.PutAll(ctx, [][]byte{[]byte("to nobody"), []byte("to support")}); err != nil {
		log.Fatal(err)
	}
	for _, from := range []*queue.Queue{q, q, queue.New(c, "/queues/undeliverable")} {
		item, err := from.Take(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", item.Data)
		if err := item.Release(ctx); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// to nobody
	// to support
	// to nobody
}

func ExampleItem_Retry() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	q := queue.New(c, "/queues/mail")
	if err := q.Put(ctx, []byte("invoice")); err != nil {
		log.Fatal(err)
	}
	for range 2 {
		item, err := q.Take(ctx)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s, delivery %d\n", item.Data, item.Deliveries)
		if err := item.Retry(ctx, 50*time.Millisecond); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// invoice, delivery 1
	// invoice, delivery 2
}
