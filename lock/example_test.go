package lock_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/lock"
)

func ExampleMutex_Lock() {
	c, stop := sdktest.Connect()
	defer stop()

	writeReport := func(context.Context, *lock.Hold) error {
		fmt.Println("writing the report")
		return nil
	}
	handler := func(w http.ResponseWriter, r *http.Request) {
		wait, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		h, err := lock.New(c, "/locks/report").Lock(wait)
		if err == nil {
			err = h.Do(r.Context(), writeReport) // unlocks afterwards
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	}
	handler(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/report", nil))
	// Output: writing the report
}

func ExampleRWMutex() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	rw := lock.NewRW(c, "/locks/schema")
	write, err := rw.Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("migrating")
	read, err := rw.Downgrade(ctx, write) // no other writer comes between
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = read.Unlock(ctx) }()

	err = rw.RDo(ctx, func(context.Context, *lock.Hold) error {
		fmt.Println("a second reader is in")
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	_, err = rw.TryLock(ctx)
	fmt.Println("a writer must wait:", errors.Is(err, lock.ErrLocked))
	// Output:
	// migrating
	// a second reader is in
	// a writer must wait: true
}

func ExampleSemaphore() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	exports := lock.NewSemaphore(c, "/locks/exports", 2)
	for i := range 3 {
		permit, err := exports.TryLock(ctx)
		if errors.Is(err, lock.ErrLocked) {
			fmt.Println("export", i, "must wait")
			continue
		} else if err != nil {
			log.Fatal(err)
		}
		defer func() { _ = permit.Unlock(ctx) }()
		fmt.Println("export", i, "runs")
	}
	// Output:
	// export 0 runs
	// export 1 runs
	// export 2 must wait
}

func ExampleMulti() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	both := lock.NewMulti(c, []string{"/locks/savings", "/locks/current"})
	err := both.Do(ctx, func(ctx context.Context, h *lock.MultiHold) error {
		record := client.CreateOp("/transfer", []byte("100"))
		_, err := c.Txn(ctx, append(h.Guards(), record)...)
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("recorded under both locks")
	// Output: recorded under both locks
}

func ExampleRevoke() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	hold, err := lock.New(c, "/locks/report", lock.WithData([]byte("nightly report"))).Lock(ctx)
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = hold.Unlock(ctx) }()

	// Any process can see who holds, and ask for the lock.
	line, err := lock.List(ctx, c, "/locks/report")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("held by the %s\n", line[0].Data)
	if err := lock.Revoke(ctx, c, line[0]); err != nil {
		log.Fatal(err)
	}

	select {
	case <-hold.Revoked():
		fmt.Println("asked to release")
	case <-hold.Context().Done():
		fmt.Println("lost:", context.Cause(hold.Context()))
	}
	// Output:
	// held by the nightly report
	// asked to release
}
