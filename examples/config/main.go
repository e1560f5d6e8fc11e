// Config shows a service that follows its settings while an operator changes
// them, and that keeps the last good ones when the operator makes a mistake.
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/examples/internal/demo"
	"github.com/paddock-zk/paddock/recipes/config"
)

const path = "/shop/config/limits"

type limits struct {
	Rate  int `json:"rate"`
	Burst int `json:"burst"`
}

func (l limits) check() error {
	if l.Rate < 1 {
		return errors.New("rate must be positive")
	}
	return nil
}

func followLimits(c *client.Client) *config.Value[limits] {
	return config.New(c, path, limits{Rate: 100, Burst: 10}, config.WithCheck(limits.check))
}

func main() { demo.Run(run) }

func run(ctx context.Context, servers string) error {
	service, err := client.Connect(ctx, servers)
	if err != nil {
		return err
	}
	defer service.Close()
	operator, err := client.Connect(ctx, servers)
	if err != nil {
		return err
	}
	defer operator.Close()

	edits := operatorsEdits(ctx, operator)
	settings := followLimits(service) // a request handler would call settings.Get()
	defer settings.Close()
	for current, err := range settings.Observe(ctx) {
		switch {
		case errors.Is(err, config.ErrInvalid):
			fmt.Printf("keeping %+v: %v\n", current, err)
		case err != nil:
			return err
		default:
			fmt.Printf("using %+v\n", current)
		}

		if len(edits) == 0 {
			break
		} else if err := edits[0](); err != nil {
			return err
		}
		edits = edits[1:]
	}
	return nil
}

// operatorsEdits returns what the operator does, one step after each that the service has seen.
func operatorsEdits(ctx context.Context, c *client.Client) []func() error {
	settings := followLimits(c) // ends with the client
	return []func() error{
		func() error {
			return settings.Update(ctx, func(l limits) (limits, error) {
				l.Rate *= 2
				return l, nil
			})
		},
		func() error { // by hand, with a typo
			_, err := c.Set(ctx, path, []byte(`{"rat": 500, "burst": 50}`), client.AnyVersion)
			return err
		},
		func() error { return settings.Set(ctx, limits{Rate: 500, Burst: 50}) },
		func() error { return c.Delete(ctx, path, client.AnyVersion) },
	}
}
