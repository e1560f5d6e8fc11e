// Package report is a small piece of a service, here to be tested with
// package servertest: see report_test.go.
package report

import (
	"context"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/lock"
)

// Build runs build, on one machine at a time.
func Build(ctx context.Context, c *client.Client, build func(context.Context) error) error {
	return lock.New(c, "/locks/report").Do(ctx, func(ctx context.Context, _ *lock.Hold) error {
		return build(ctx)
	})
}
