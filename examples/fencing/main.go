// Fencing guards a resource with a lock in an HTTP service. The resource checks
// each write's fencing token, so a holder that was paused past its hold can do
// no harm on waking.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/examples/internal/demo"
	"github.com/paddock-zk/paddock/lock"
)

// A ledger stands for a database or a file store that all instances write to.
type ledger struct {
	mu      sync.Mutex
	highest int64
	entries int
}

func (l *ledger) append(token int64) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if token < l.highest {
		return 0, errors.New("refused: a later holder has written")
	}
	l.highest = token
	l.entries++
	return l.entries, nil
}

func handler(mu *lock.Mutex, book *ledger) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var entry int
		err := mu.Do(r.Context(), func(_ context.Context, h *lock.Hold) (err error) {
			entry, err = book.append(h.Token())
			return err
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprint(w, "wrote entry ", entry)
	}
}

func main() { demo.Run(run) }

func run(ctx context.Context, servers string) error {
	c, err := client.Connect(ctx, servers)
	if err != nil {
		return err
	}
	defer c.Close()
	mu, book := lock.New(c, "/locks/ledger"), new(ledger)
	service := httptest.NewServer(handler(mu, book))
	defer service.Close()

	// This holder's time is over before it gets to write.
	late, err := mu.Lock(ctx)
	if err != nil {
		return err
	}
	if err := late.Unlock(ctx); err != nil {
		return err
	}

	resp, err := http.Post(service.URL, "", nil)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	fmt.Println("request:", string(body))
	_, err = book.append(late.Token())
	fmt.Println("late holder:", err)
	return nil
}
