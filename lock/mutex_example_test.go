package lock_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/lock"
)

func ExampleMutex() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	mu := lock.New(c, "/locks/report")
	hold, err := mu.Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	_, err = mu.TryLock(ctx)
	fmt.Println("locked:", errors.Is(err, lock.ErrLocked))

	if err := hold.Unlock(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(context.Cause(hold.Context()))
	// Output:
	// locked: true
	// hold released
}

func ExampleMutex_Do() {
	c, stop := sdktest.Connect()
	defer stop()

	err := lock.New(c, "/locks/report").Do(context.Background(), func(ctx context.Context, h *lock.Hold) error {
		// Ctx ends if the lock is in doubt, and the guard stops a write that comes too late.
		_, err := c.Txn(ctx, h.Guard(), client.CreateOp("/report", []byte("done")))
		return err
	})
	fmt.Println("written:", err == nil)
	// Output: written: true
}
