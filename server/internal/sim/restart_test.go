package sim

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/lock"
)

func TestRollingRestartFailsNoRequestElsewhereAndLosesNoHold(t *testing.T) {
	inTurn(t, func(f fault) { f.restart() })
}

func TestKillingEachMemberFailsNoRequestElsewhereAndLosesNoHold(t *testing.T) {
	inTurn(t, func(f fault) { f.kill() })
}

// inTurn strikes each member, and then the leader, while a lock is held and a
// client of another member writes.
func inTurn(t *testing.T, strike func(fault)) {
	synctest.Test(t, func(t *testing.T) {
		rng := rand.New(rand.NewPCG(*first, 0))
		w := newWorld(rng)
		defer w.close()
		for _, m := range w.machines {
			m.cfg.SnapshotBytes = 0 // a member that is sent a snapshot drops its clients
		}
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatalf("%v\n%s", err, w.trial.History())
			}
		}
		must(w.populate(t.Context()))
		holder, err := w.connect(t.Context(), "holder", func(string) {})
		must(err)
		defer holder.Close()
		hold, err := lock.New(holder, "/lock").Lock(t.Context())
		must(err)
		for i := range len(w.machines) + 1 {
			victim := w.leader()
			if i < len(w.machines) {
				victim = w.machines[i]
			}
			other := w.machines[victim.cfg.ID%len(w.machines)]
			must(whileWriting(t.Context(), other, func() {
				strike(fault{world: w, rng: rng, length: 300 * time.Millisecond, victim: victim})
				must(victim.server().Ready(t.Context()))
			}))
			must(context.Cause(hold.Context()))
		}
		must(w.trial.Check())
	})
}

// whileWriting runs f while a client of m writes, and fails unless each write
// is applied exactly once.
func whileWriting(ctx context.Context, m *machine, f func()) error {
	c, err := client.Connect(ctx, m.name, client.WithDialer(m.world.net.Host("writer").Dial))
	if err != nil {
		return err
	}
	defer c.Close()
	path, err := c.Create(ctx, "/written-", nil, client.Sequential)
	var writer sync.WaitGroup
	var stop atomic.Bool
	writer.Go(func() {
		for version := int32(0); err == nil && !stop.Load(); version++ {
			_, err = c.Set(ctx, path, nil, version)
			time.Sleep(5 * time.Millisecond)
		}
	})
	f()
	stop.Store(true)
	writer.Wait()
	return err
}
