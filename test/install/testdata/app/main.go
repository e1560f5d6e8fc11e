// App is a program of another module that takes a lock.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/lock"
)

func main() {
	ctx := context.Background()
	c, err := client.Connect(ctx, os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	err = lock.New(c, "/l").Do(ctx, func(ctx context.Context, _ *lock.Hold) error {
		data, _, err := c.Get(ctx, "/greeting")
		fmt.Printf("read %s under the lock\n", data)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
