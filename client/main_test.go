package client_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// is checks that err matches each of wants, or is nil if there are none.
func is(t *testing.T, err error, wants ...error) {
	t.Helper()
	if len(wants) == 0 && err != nil {
		t.Fatal(err)
	}
	for _, want := range wants {
		if !errors.Is(err, want) {
			t.Fatalf("got the error %v, want %v", err, want)
		}
	}
}

// isSure checks that err matches want, and says that nothing happened.
func isSure(t *testing.T, err, want error) {
	t.Helper()
	if is(t, err, want); errors.Is(err, client.ErrUnknownOutcome) {
		t.Fatalf("got the error %v, want a known outcome", err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func errOf[T any](_ T, err error) error { return err }

func get(t *testing.T, c *client.Client, path string) string {
	t.Helper()
	r := c.Batch(t.Context(), client.SyncOp(), client.GetOp(path))[1]
	is(t, r.Err)
	return string(r.Data)
}

func awaitState(e *sdktest.Env, c *client.Client, want client.State) {
	e.Eventually(func() error {
		if got := c.State(); got != want {
			return fmt.Errorf("the state is %v, want %v", got, want)
		}
		return nil
	})
}
