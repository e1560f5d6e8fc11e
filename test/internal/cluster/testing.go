package cluster

import (
	"context"
	"testing"
	"time"
)

// NewT is New for a test. The cluster is closed when the test ends, and its
// logs are shown if the test failed.
func NewT(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(c.Logs())
		}
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// StartT is NewT, and then waits until every member serves clients.
func StartT(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c := NewT(t, opts)
	ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
	defer cancel()
	if err := c.Start(ctx); err != nil {
		t.Fatal(err)
	}
	return c
}
