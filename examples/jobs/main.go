// Jobs has three workers share a queue of pages to render. One page fails at
// first and is tried again later; another always fails, and ends as a dead letter.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/examples/internal/demo"
	"github.com/paddock-zk/paddock/queue"
)

const (
	jobsPath    = "/render/jobs"
	failedPath  = "/render/failed"
	resultsPath = "/render/results"
)

func main() {
	demo.Run(func(ctx context.Context, servers string) error {
		finished := errors.New("finished")
		group, ctx := errgroup.WithContext(ctx)
		for range 3 {
			group.Go(func() error { return work(ctx, servers) })
		}
		group.Go(func() error {
			if err := submit(ctx, servers); err != nil {
				return err
			}
			return finished // stops the workers
		})
		if err := group.Wait(); !errors.Is(err, finished) {
			return err
		}
		return nil
	})
}

// submit puts the jobs and reports what becomes of them.
func submit(ctx context.Context, servers string) error {
	c, err := client.Connect(ctx, servers)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.DeleteAll(ctx, resultsPath); err != nil {
		return err
	}
	pages := [][]byte{[]byte("home"), []byte("flaky"), []byte("corrupt"), []byte("about")}
	if err := queue.New(c, jobsPath).PutAll(ctx, pages); err != nil {
		return err
	}

	for rendered, err := range c.WatchChildren(ctx, resultsPath) {
		if err != nil {
			return err
		}
		if len(rendered) == len(pages)-1 {
			fmt.Println("rendered:", rendered)
			break
		}
	}
	failed, err := queue.New(c, failedPath).Take(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("gave up on: %s\n", failed.Data)
	return failed.Ack(ctx)
}

func work(ctx context.Context, servers string) error {
	c, err := client.Connect(ctx, servers)
	if err != nil {
		return err
	}
	defer c.Close()

	jobs := queue.New(c, jobsPath, queue.WithDeadLetters(failedPath, 3))
	for {
		job, err := jobs.Take(ctx)
		if err != nil {
			return err
		}
		html, err := render(job.Context(), job)
		if err != nil {
			err = job.Retry(ctx, time.Duration(job.Deliveries)*100*time.Millisecond)
		} else {
			// The result is stored with the Ack, so exactly once.
			err = job.Ack(ctx, client.CreateOp(resultsPath+"/"+string(job.Data), html, client.Parents))
		}
		if err != nil && ctx.Err() == nil {
			log.Print(err) // the job is delivered again
		}
	}
}

func render(ctx context.Context, job *queue.Item) ([]byte, error) {
	page := string(job.Data)
	if page == "corrupt" || page == "flaky" && job.Deliveries == 1 {
		return nil, fmt.Errorf("cannot render %s", page)
	}
	return fmt.Appendf(nil, "<h1>%s</h1>", page), ctx.Err()
}
