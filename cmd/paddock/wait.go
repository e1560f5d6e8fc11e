package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

// waitFlags bound a command's wait for others.
type waitFlags struct {
	limit  time.Duration
	noWait bool
}

// register adds --wait, and --no-wait for the case that busy describes.
func (w *waitFlags) register(cmd *cobra.Command, busy string) {
	w.registerLimit(cmd)
	cmd.Flags().BoolVarP(&w.noWait, "no-wait", "n", false, "give up at once if "+busy)
	cmd.MarkFlagsMutuallyExclusive("wait", "no-wait")
}

func (w *waitFlags) registerLimit(cmd *cobra.Command) {
	cmd.Flags().FuncP("wait", "w", "give up after this `duration`, as in 30s (default: never)", func(text string) (err error) {
		if w.limit, err = time.ParseDuration(text); err == nil && w.limit <= 0 {
			return errors.New("it must be above 0")
		}
		return err
	})
}

// limited calls f with a context that ends at the limit.
func (w waitFlags) limited(ctx context.Context, f func(context.Context) error) error {
	if w.limit == 0 {
		return f(ctx)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, w.limit, fmt.Errorf("%w after %v", errWaited, w.limit))
	defer cancel()
	err := f(ctx)
	if cutShort(ctx, err) {
		return context.Cause(ctx)
	}
	return err
}

// await calls wait, or try under --no-wait.
func await[T any](ctx context.Context, w waitFlags, wait, try func(context.Context) (T, error)) (got T, err error) {
	if w.noWait {
		return try(ctx)
	}
	err = w.limited(ctx, func(ctx context.Context) error {
		got, err = wait(ctx)
		return err
	})
	return got, err
}
