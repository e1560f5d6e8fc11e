package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/client"
)

// waitFlag bounds a command's wait for others.
type waitFlag struct{ limit time.Duration }

func (w *waitFlag) register(cmd *cobra.Command) {
	cmd.Flags().VarP(w, "wait", "w", "give up after this long, as in 30s (default: never)")
}

func (w *waitFlag) Type() string { return "duration" }

func (w *waitFlag) String() string { return "" }

func (w *waitFlag) Set(text string) (err error) {
	if w.limit, err = time.ParseDuration(text); err == nil && w.limit <= 0 {
		return errors.New("it must be above 0")
	}
	return err
}

// await calls f with a context that ends at the limit.
func await[T any](ctx context.Context, w waitFlag, f func(context.Context) (T, error)) (T, error) {
	if w.limit == 0 {
		return f(ctx)
	}
	late := fmt.Errorf("%w after %v", errWaited, w.limit)
	ctx, cancel := context.WithTimeoutCause(ctx, w.limit, late)
	defer cancel()
	v, err := f(ctx)
	if errors.Is(err, late) && !errors.Is(err, client.ErrUnknownOutcome) {
		err = late
	}
	return v, err
}
