package sim

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/client"
)

// A state is a member's tree after some log entry.
type state struct {
	zxid   int64
	digest uint64
}

// inspect checks that the members have the tree that any member had after the
// same entry. It reports whether all serve the same tree.
func (w *world) inspect() (agree bool) {
	seen := map[state]bool{}
	agree = true
	for _, m := range w.machines {
		s, up := m.status()
		now := state{s.Zxid, s.Digest}
		seen[now] = true
		agree = agree && up && s.Role != "looking"
		if before, ok := w.states[s.Applied]; ok && up && before != now {
			w.trial.Violate("digests differ: after entry %d, %s has %+v, and a member had %+v", s.Applied, m.name, now, before)
		}
		if up {
			w.states[s.Applied] = now
		}
	}
	return agree && len(seen) == 1
}

// watchOver inspects the members until the result is called.
func (w *world) watchOver() (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-time.After(50 * time.Millisecond):
				w.inspect()
			case done <- struct{}{}:
				return
			}
		}
	}()
	return func() { <-done }
}

// eventually records a violation unless check passes before ctx ends.
func (w *world) eventually(ctx context.Context, check func() error) {
	for err := check(); err != nil; err = check() {
		if time.Sleep(100 * time.Millisecond); ctx.Err() != nil {
			w.trial.Violate("after healing: %v", err)
			return
		}
	}
}

// checkAtRest closes the clients. No ephemeral may outlast them, and every member
// must come to serve the same tree.
func (w *world) checkAtRest(ctx context.Context) {
	for _, c := range w.clients {
		c.Close()
	}
	ctx, cancel := context.WithTimeout(ctx, recovery)
	defer cancel()
	w.eventually(ctx, func() error { return w.noEphemerals(ctx, root) })
	w.eventually(ctx, func() error {
		if w.inspect() {
			return nil
		}
		var report strings.Builder
		for _, m := range w.machines {
			s, _ := m.status()
			fmt.Fprintf(&report, "\n%s: %+v", m.name, s)
		}
		return fmt.Errorf("the members do not converge: %s", &report)
	})
}

func (w *world) noEphemerals(ctx context.Context, top string) error {
	for level := []client.Op{client.ChildrenOp(top)}; len(level) > 0; {
		results := w.operator.Batch(ctx, level...)
		level = nil
		for _, r := range results {
			if r.Err != nil {
				return r.Err
			} else if r.Stat.EphemeralOwner > 0 {
				return fmt.Errorf("the ephemeral %s is left over", r.Path)
			}
			for _, name := range r.Children {
				level = append(level, client.ChildrenOp(r.Path+"/"+name))
			}
		}
	}
	return nil
}
