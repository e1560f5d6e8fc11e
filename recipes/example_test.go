package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes"
)

// Once runs job in one process at a time, until one has recorded its success.
func Once(ctx context.Context, c *client.Client, path string, job func(context.Context) error) error {
	hold, err := recipes.Line{Client: c, Path: path + "/line"}.Lock(ctx, nil)
	if err != nil {
		return err
	}
	return hold.Do(ctx, func(ctx context.Context, h *recipes.Hold) error {
		if _, done, err := h.Session().Exists(ctx, path+"/done"); done || err != nil {
			return err
		}
		if err := job(ctx); err != nil {
			return err
		}
		return h.Finish(ctx, client.CreateOp(path+"/done", nil))
	})
}

// Once is a whole recipe: a line for exclusion, and Finish to record the result.
func Example() {
	c, stop := sdktest.Connect()
	defer stop()

	for try := range 3 {
		err := Once(context.Background(), c, "/migrations/7", func(context.Context) error {
			fmt.Println("migrating")
			if try == 0 {
				return errors.New("the database is busy")
			}
			return nil
		})
		fmt.Println("try", try, "gives", err)
	}
	// Output:
	// migrating
	// try 0 gives the database is busy
	// migrating
	// try 1 gives <nil>
	// try 2 gives <nil>
}

func TestOnceRunsAgainOnlyAfterAnError(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, runs := s.Client(), 0
		job := func(context.Context) error { runs++; return nil }
		err := Once(s.Arm(c), c, "/job", job)
		s.Disarm()
		sdktest.Is(t, Once(t.Context(), s.Client(), "/job", job), nil)
		if runs == 0 || err == nil && runs > 1 {
			t.Errorf("the job ran %d times, and the first call gave %v", runs, err)
		}
		s.NoLeftovers("/job/line", "/job/done")
	})
}

func ExampleAnnounce() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	p, err := recipes.Announce(ctx, c, "/workers/a", []byte("idle"))
	if err != nil {
		log.Fatal(err)
	}
	if err := c.Delete(ctx, p.Path(), client.AnyVersion); err != nil {
		log.Fatal(err)
	}
	for node, err := range c.WatchData(ctx, p.Path()) {
		if err != nil {
			log.Fatal(err)
		}
		if node.Exists {
			fmt.Printf("back, and %s\n", node.Data)
			break
		}
	}
	// Output: back, and idle
}
