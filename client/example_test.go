package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

func Example() {
	c, stop := sdktest.Connect() // in a program, client.Connect
	defer stop()
	ctx := context.Background()

	if _, err := c.Create(ctx, "/app/mode", []byte("blue"), client.Parents); err != nil {
		log.Fatal(err)
	}
	data, stat, err := c.Get(ctx, "/app/mode")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s at version %d\n", data, stat.Version)

	_, err = c.Set(ctx, "/app/mode", []byte("green"), stat.Version+1)
	fmt.Println("refused:", errors.Is(err, client.ErrBadVersion))
	// Output:
	// blue at version 0
	// refused: true
}

func ExampleNodes_Txn() {
	c, stop := sdktest.Connect()
	defer stop()

	_, err := c.Txn(context.Background(),
		client.CreateOp("/order", []byte("42")),
		client.DeleteOp("/basket", client.AnyVersion))
	if failed, ok := errors.AsType[*client.Error](err); ok {
		fmt.Println("op", failed.Index, "failed:", failed.Op, failed.Path)
	}
	// Output: op 1 failed: delete /basket
}

func ExampleClient_WatchData() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	for node, err := range c.WatchData(ctx, "/ready") {
		if err != nil {
			log.Fatal(err)
		}
		if node.Exists {
			fmt.Printf("ready: %s\n", node.Data)
			break
		}
		fmt.Println("not yet")
		if _, err := c.Create(ctx, "/ready", []byte("yes")); err != nil {
			log.Fatal(err)
		}
	}
	// Output:
	// not yet
	// ready: yes
}

func ExampleClient_Run() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	err := c.Run(ctx, func(s *client.Session) error {
		if _, err := s.Create(ctx, "/worker", nil, client.Ephemeral); err != nil {
			return err
		}
		// If the node has gone with its session, this fails and Run starts again.
		_, err := s.Create(ctx, "/worker-is-up", nil, client.Ephemeral)
		return err
	})
	fmt.Println(err)
	// Output: <nil>
}
