package replica

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/peer"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

func TestLoneMemberServesAtOnceAndKeepsWrites(t *testing.T) {
	inCluster(t, 0, func(t *testing.T, c *cluster) {
		for _, path := range []string{"/a", "/b"} {
			start := time.Now()
			c.start(1)
			<-c.up[1].Ready()
			c.create(1, path)
			if waited := time.Since(start); waited > 0 {
				t.Errorf("the first write waited %v for a timer", waited)
			}
			c.mustHave("/a")
			c.kill(1)
		}
	})
}

func TestWriteThroughAFollowerWaitsForNoTimer(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		_, follower, _ := c.roles()
		start := time.Now()
		c.fill(follower, 50)
		if waited := time.Since(start); waited > 0 {
			t.Errorf("writes waited %v for timers", waited)
		}
	})
}

func TestProposalsApplyOnceAndInOrderAcrossFailures(t *testing.T) {
	for name, tc := range map[string]struct {
		fail   func(c *cluster, leader int)
		within time.Duration
	}{
		"killed": {(*cluster).kill, 100 * time.Millisecond},
		"silent": {func(c *cluster, id int) { c.net.Isolate(host(id)) }, 2500 * time.Millisecond},
		"closed": {func(c *cluster, id int) { _ = c.up[id].Close() }, 100 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			running(t, 3, func(t *testing.T, c *cluster) {
				leader, a, _ := c.roles()
				c.net.SetDelay(host(leader), host(a), time.Millisecond)
				var outcomes []outcome
				var start time.Time
				for i := range 40 {
					outcomes = append(outcomes, c.propose(a, createCommand("/n-", wire.ModeSequential, 0)))
					if c.idle(300 * time.Microsecond); i == 20 {
						start = time.Now()
						tc.fail(c, leader)
					}
				}
				for i, o := range outcomes {
					if got, want := wire.NewDecoder(c.result(o).Reply).Text(), fmt.Sprintf("/n-%010d", i); got != want {
						t.Fatalf("proposal %d made %q, want %q", i, got, want)
					}
				}
				if took := time.Since(start); took > tc.within {
					t.Errorf("failover took %v of fake time, want at most %v", took, tc.within)
				}
				if c.idle(3 * time.Second); c.has(a, "/n-0000000040") {
					t.Error("a proposal was applied twice")
				}
			})
		})
	}
}

func TestAcknowledgedWritesSurviveACrashOfAll(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, b := c.roles()
		c.kill(b)
		c.create(a, "/kept")
		c.kill(leader)
		c.kill(a)
		c.start(leader, b) // only the leader's own sync can have kept it
		c.mustHave("/kept")
	})
}

// stall makes every sync on a disk hang until the returned function is called.
func stall(disk *memfs.FS) (release func()) {
	released := make(chan struct{})
	disk.SetHook(func(op memfs.Op) error {
		if op.Kind == memfs.OpSync {
			<-released
		}
		return nil
	})
	return sync.OnceFunc(func() { close(released) })
}

func TestLeaderWithAHungDiskIsReplaced(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, _ := c.roles()
		release := stall(c.disk(leader))
		defer release()
		start := time.Now()
		if c.create(a, "/a"); time.Since(start) > 0 {
			t.Errorf("the write waited %v, though both followers have stored it", time.Since(start))
		}
		if c.leader(leader); time.Since(start) < stallLimit/2 || time.Since(start) > 2*time.Second {
			t.Errorf("another member leads after %v, want about %v", time.Since(start), stallLimit)
		}
		c.create(a, "/b")
		release()
		c.mustHave("/a")
	})
}

func TestFailedSyncStopsTheMemberUnacknowledged(t *testing.T) {
	inCluster(t, 0, func(t *testing.T, c *cluster) {
		c.start(1)
		c.converge()
		c.disk(1).SetHook(func(memfs.Op) error { return syscall.ENOSPC })
		o := c.propose(1, createCommand("/a", wire.ModePersistent, 0))
		<-c.up[1].Context().Done()
		if err := context.Cause(c.up[1].Context()); !errors.Is(err, syscall.ENOSPC) || len(o) > 0 || c.up[1].Serving() {
			t.Errorf("cause %v, %d acknowledgements, serving %v", err, len(o), c.up[1].Serving())
		}
	})
}

func TestMemberWithoutALeaderStopsServing(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		_, a, b := c.roles()
		c.net.Isolate(host(a))
		o := c.propose(a, createCommand("/lost", wire.ModePersistent, 0))
		if c.idle(patience + 2*tick); c.up[a].Serving() {
			t.Error("still serving")
		}
		c.create(b, "/kept")
		c.net.HealAll()
		if c.mustHave("/kept"); len(o) > 0 {
			t.Error("a Waiter ran after Reset")
		}
	})
}

func smallLog(cfg *Config) { cfg.SnapshotBytes = 8 << 10 }

func TestFollowerWithAStaleTailPastTheSnapshotCatchesUp(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.tune = smallLog
		c.startAll()
		old, a, _ := c.roles()
		c.net.Isolate(host(old))
		for range 200 {
			c.up[old].drive(func() { _ = c.up[old].node.Propose(appendEntryHeader(nil, time.Now())) }) // it still leads
		}
		c.leader(old)
		c.fill(a, 40)
		c.idle(5 * time.Second) // for compaction, and for what was on its way to time out
		c.net.HealAll()
		c.create(a, "/after")
		c.mustHave("/after")
		if _, last := c.up[old].store.Log.Bounds(); c.installs.Load() != 1 || last >= 200 {
			t.Errorf("%d snapshots, last index %d: want one, and the tail forgotten", c.installs.Load(), last)
		}
	})
}

func TestMemberJoinsThoughASnapshotOutlastsTheLog(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.tune = smallLog
		c.startAll()
		leader, a, b := c.roles()
		c.kill(b)
		c.fill(leader, 40)
		c.idle(5 * time.Second)
		c.disk(b).SetHook(func(op memfs.Op) error {
			if op.Kind == memfs.OpRename && strings.Contains(op.Name, "snapshot") {
				c.idle(2 * time.Second)
			}
			return nil
		})
		c.start(b)
		for range 100 {
			set := wire.Request{Op: wire.OpSetData, Path: "/", Version: -1, Data: make([]byte, 16<<10)}
			c.result(c.propose(a, tree.AppendRequestCommand(nil, &tree.Caller{}, set.Append(nil))))
			c.idle(50 * time.Millisecond)
		}
		if snapshots := c.installs.Load(); !c.up[b].Serving() || snapshots != 1 {
			t.Errorf("serving %v after %d snapshots, want true after one", c.up[b].Serving(), snapshots)
		}
	})
}

func TestDiskUseReturnsAfterABurst(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.tune = func(cfg *Config) { cfg.SnapshotBytes = 256 << 10 }
		c.startAll()
		set := wire.Request{Op: wire.OpSetData, Path: "/", Version: -1, Data: make([]byte, 32<<10)}
		for range 200 {
			c.result(c.propose(1, tree.AppendRequestCommand(nil, &tree.Caller{}, set.Append(nil))))
		}
		c.idle(time.Second)
		for id := range c.up {
			// A follower that lagged has many entries in one segment.
			if used := c.disk(id).Used(); used > 2<<20 {
				t.Errorf("member %d keeps %d bytes of a burst of 6 MiB", id, used)
			}
		}
	})
}

func TestFollowerRestartsWithNothingAfterItsSnapshot(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		_, a, _ := c.roles()
		if err := c.up[a].save(c.up[a].machine.image()); err != nil {
			t.Fatal(err)
		}
		c.kill(a)
		c.start(a)
		c.converge()
	})
}

func TestMemberThatBeginsTwiceInOneEntryWaitsForNoTimer(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, _ := c.roles()
		r := c.up[a]
		var both []byte
		r.locked(func() {
			for range 2 {
				r.outbox.restart(a)
				both = r.outbox.take(both)
			}
		})
		if err := c.tell(leader, a, peer.Forward, both); err != nil {
			t.Fatal(err)
		}
		if c.idle(time.Millisecond); !r.Serving() {
			t.Error("not serving")
		}
	})
}

// FuzzForwardedParcels checks that nothing a peer forwards stops a member or
// makes members differ.
func FuzzForwardedParcels(f *testing.F) {
	commands := wire.AppendBuffer(nil, createCommand("/a", wire.ModePersistent, 1))
	f.Add((&parcel{kind: parcelBegin, member: 2, stamp: 7}).append(nil))
	f.Add((&parcel{kind: parcelProposals, member: 1, stamp: 3, commands: commands}).append(nil))
	f.Add((&parcel{kind: parcelOffice, stamp: 2, commands: commands}).append(nil))
	f.Fuzz(func(t *testing.T, parcels []byte) {
		running(t, 2, func(t *testing.T, c *cluster) {
			_ = c.tell(c.leader(), 3-c.leader(), peer.Forward, parcels) // it may be refused
			c.idle(tick)
			c.converge()
		})
	})
}
