package cluster

import (
	"context"
	"testing"
	"time"
)

func TestLeaderIsReplacedAndRejoins(t *testing.T) {
	for _, kind := range []Kind{Paddock, ZooKeeper} {
		t.Run(string(kind), func(t *testing.T) {
			c := StartT(t, Options{Kind: kind, Size: 3, Keys: map[string]string{"tickTime": "500"}})
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			must := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			replace := func(fault func(*Member)) *Member {
				t.Helper()
				old, err := c.Leader(ctx)
				must(err)
				fault(old)
				next, err := c.Leader(ctx)
				must(err)
				if next == old {
					t.Fatalf("%s still leads", old)
				}
				return old
			}

			if killed := replace((*Member).Kill); killed.Pid() != 0 {
				t.Errorf("pid after Kill = %d, want 0", killed.Pid())
			}
			must(c.Start(ctx))
			paused := replace(func(m *Member) { must(m.Pause()) })
			must(paused.Resume())
			must(paused.Stop(ctx))
			if err := paused.Ready(ctx); err == nil {
				t.Error("a stopped member is ready")
			}
		})
	}
}
