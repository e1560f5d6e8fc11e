// Package testkit holds what the suites that drive real servers share.
package testkit

import (
	"context"
	"testing"
	"time"
)

// Patience bounds every wait for something that must happen.
const Patience = 2 * time.Minute

// Must ends the test if err is not nil.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Bounded returns a context that ends when Patience or the test does.
func Bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	t.Cleanup(cancel)
	return ctx
}
