// Names starts three workers. Each takes a unique name and a small worker id, and
// registers as an instance of a service. A dispatcher then numbers some orders and
// spreads them over the workers that are alive.
package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/examples/internal/demo"
	"github.com/paddock-zk/paddock/naming"
)

func main() { demo.Run(run) }

func run(ctx context.Context, servers string) error {
	var workers []*client.Client // each stands for a process
	for i := range 4 {
		if i == 3 {
			fmt.Println("the second worker stops, and another starts")
			workers[1].Close()
		}
		c, err := client.Connect(ctx, servers)
		if err != nil {
			return err
		}
		defer c.Close()
		if err := startWorker(ctx, c); err != nil {
			return err
		}
		workers = append(workers, c)
	}

	c, err := client.Connect(ctx, servers)
	if err != nil {
		return err
	}
	defer c.Close()
	return dispatch(ctx, c)
}

// startWorker leaves its slot and its registration to end with the client. A
// real worker would stamp its id on things only while slot.Context() lasts.
func startWorker(ctx context.Context, c *client.Client) error {
	name, err := naming.New(c, "/shop/names").Unique(ctx, "worker", nil)
	if err != nil {
		return err
	}
	slot, err := naming.NewSlots(c, "/shop/worker-ids", 1024).Lock(ctx, []byte(name))
	if err != nil {
		return err
	}
	fmt.Println(name, "has worker id", slot.Number)
	_, err = naming.NewRegistry(c, "/shop/services").Register(ctx, naming.Instance{
		Name: "packing", ID: name, Address: "127.0.0.1", Port: 9000 + slot.Number,
		Payload: json.RawMessage(`{"zone":"a"}`),
	})
	return err
}

func dispatch(ctx context.Context, c *client.Client) error {
	orders := naming.NewSequence(c, "/shop/order-ids")
	packing := naming.NewRegistry(c, "/shop/services").Discover("packing")
	defer packing.Close()

	var last int64
	sent := map[string]int{}
	for range 6 {
		worker, err := packing.Next(ctx)
		if err != nil {
			return err
		}
		if last, err = orders.Next(ctx); err != nil {
			return err
		}
		sent[worker.ID]++
	}
	fmt.Println("the last order is number", last)

	workers, err := packing.Instances(ctx)
	for _, w := range workers {
		fmt.Println(w.ID, "at", w.HostPort(), "got", sent[w.ID])
	}
	return err
}
