package recipes_test

import (
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

func session(t *testing.T, c *client.Client) *client.Session {
	t.Helper()
	return sdktest.Must(c.Session(t.Context()))(t)
}

func acquire(t *testing.T, c *client.Client) *recipes.Hold {
	t.Helper()
	return sdktest.Must(recipes.Line{Client: c, Path: "/line"}.Lock(t.Context(), nil))(t)
}

// read returns the current state of a node.
func read(t *testing.T, c *client.Client, path string) client.Result {
	return c.Batch(t.Context(), client.SyncOp(), client.GetOp(path))[1]
}
