// Package cause says why a context has ended.
package cause

import (
	"context"
	"errors"
	"fmt"
)

// Of returns an error that matches both ctx.Err and its cause, or nil while ctx lasts.
func Of(ctx context.Context) error {
	err := ctx.Err()
	if err == nil {
		return nil
	}
	cause := context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}
