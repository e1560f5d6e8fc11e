package sdktest

import (
	"fmt"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/server/servertest"
)

// Connect starts an in-memory server for an Example, and returns a client of it.
func Connect() (c *client.Client, stop func()) {
	t := &exampleT{}
	return servertest.Start(t).Client(t), func() {
		for _, f := range slices.Backward(t.cleanups) {
			f()
		}
	}
}

// An exampleT has the part of testing.TB that servertest uses.
type exampleT struct {
	testing.TB
	cleanups []func()
}

func (t *exampleT) Helper()                           {}
func (t *exampleT) Cleanup(f func())                  { t.cleanups = append(t.cleanups, f) }
func (t *exampleT) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
