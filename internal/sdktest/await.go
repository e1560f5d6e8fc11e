package sdktest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

// patience bounds every wait for a condition.
const patience = time.Minute

// Eventually waits until check returns nil, and fails the test with its last
// error if that takes a minute.
func (e *Env) Eventually(check func() error) {
	e.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, e.Timeout/20) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			e.t.Fatalf("after %v: %v", patience, err)
		}
		<-time.After(pause)
	}
}

// AwaitChildren waits until path has n children, and returns their sorted names.
// A missing node has none.
func (e *Env) AwaitChildren(path string, n int) (names []string) {
	e.t.Helper()
	e.Eventually(func() error {
		r := e.observer.Batch(e.t.Context(), client.SyncOp(), client.ChildrenOp(path))[1]
		if r.Err != nil && !errors.Is(r.Err, client.ErrNoNode) {
			return r.Err
		}
		if names = slices.Sorted(slices.Values(r.Children)); len(names) != n {
			return fmt.Errorf("%s has the children %q, want %d", path, names, n)
		}
		return nil
	})
	return names
}

// NoLeftovers waits until there is no node but those that may stay, and their ancestors.
func (e *Env) NoLeftovers(mayStay ...string) {
	e.t.Helper()
	e.awaitNone(func(path string, _ client.Stat) bool {
		return !slices.ContainsFunc(mayStay, func(p string) bool { return strings.HasPrefix(p+"/", path+"/") })
	})
}

// NoEphemerals waits until there is no ephemeral node.
func (e *Env) NoEphemerals() {
	e.t.Helper()
	e.awaitNone(func(_ string, stat client.Stat) bool { return stat.EphemeralOwner != 0 })
}

func (e *Env) awaitNone(unwanted func(string, client.Stat) bool) {
	e.t.Helper()
	e.Eventually(func() error {
		errs := []error{e.observer.Sync(e.t.Context())}
		for paths := []string{"/"}; len(paths) > 0; paths = paths[1:] {
			names, stat, err := e.observer.Children(e.t.Context(), paths[0])
			if err == nil && paths[0] != "/" && unwanted(paths[0], stat) {
				err = fmt.Errorf("%s is left over", paths[0])
			}
			if !errors.Is(err, client.ErrNoNode) {
				errs = append(errs, err)
			}
			for _, name := range names {
				paths = append(paths, wire.JoinPath(paths[0], name))
			}
		}
		return errors.Join(errs...)
	})
}
