package replica

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// The leader sends another snapshot when one is turned away.
func TestSnapshotThatIsSentAgainIsInstalledOnce(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.tune = smallLog
		c.startAll()
		leader, _, b := c.roles()
		c.kill(b)
		c.fill(leader, 40)
		c.idle(5 * time.Second)
		r, err := c.open(b)
		if err != nil {
			t.Fatal(err)
		}
		r.receiving.try()
		c.up[b] = r
		r.Start(nobody{})
		c.idle(10 * time.Second)
		r.receiving.leave()
		if c.converge(); c.installs.Load() != 1 {
			t.Errorf("installed %d snapshots", c.installs.Load())
		}
	})
}

func TestUnreadableEntryStopsTheMemberWithoutAPanic(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		_, a, b := c.roles()
		c.fill(a, 3)
		c.kill(b)
		c.net.Isolate(host(b))
		c.start(b)
		c.idle(tick)
		c.disk(b).SetHook(func(op memfs.Op) error {
			if op.Kind == memfs.OpRead {
				return syscall.EIO
			}
			return nil
		})
		c.net.HealAll()
		r := c.up[b]
		if c.idle(time.Second); !errors.Is(context.Cause(r.ctx), syscall.EIO) || r.Status().Zxid != 1 {
			t.Errorf("cause %v, status %+v", context.Cause(r.ctx), r.Status())
		}
	})
}

func TestLateNominationDeposesNobody(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, b := c.roles()
		term := c.term(a)
		late := &pb.Message{Type: pb.MsgTimeoutNow.Enum(), From: new(uint64(b)), To: new(uint64(a)), Term: new(term - 1)}
		if err := c.tell(a, b, peer.Raft, peer.AppendRaft(nil, late)[5:]); err != nil {
			t.Fatal(err)
		}
		if c.idle(time.Second); !c.leadsIn(leader, term) {
			t.Error("the leader was deposed")
		}
	})
}

func TestSlowDisksReplaceAKilledLeaderInOneElection(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, b := c.roles()
		c.idle(time.Second)
		term := c.term(a)
		for _, id := range []int{a, b} {
			c.slowDisk(id, rankDelay/5)
		}
		c.kill(leader)
		if c.idle(raftTimeout); !c.leadsIn(min(a, b), term+1) {
			t.Errorf("after term %d: %+v", term, c.up[a].Status())
		}
	})
}

// A forgettable connection swallows what is written once its flag is set.
type forgettable struct {
	net.Conn
	forgotten *atomic.Bool
}

func (f forgettable) Write(p []byte) (int, error) {
	if f.forgotten.Load() {
		return len(p), nil
	}
	return f.Conn.Write(p)
}

func TestStreamThatAFirewallForgotIsDialledAgain(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		var forgotten, never atomic.Bool
		c.tune = func(cfg *Config) {
			dial := cfg.Dial
			cfg.Dial = func(ctx context.Context, addr string) (net.Conn, error) {
				conn, err := dial(ctx, addr)
				if cfg.ID != 3 || forgotten.Load() {
					return forgettable{conn, &never}, err
				}
				return forgettable{conn, &forgotten}, err
			}
		}
		c.startAll()
		forgotten.Store(true)
		c.create(3, "/a")
	})
}

func TestDeposedLeaderExpiresNoLiveSession(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		old, a, _ := c.roles()
		session := c.openSession(a)
		c.idle(sessionTimeout - 2*tick) // the leader is about to end it
		release := stall(c.disk(old))
		defer release()
		c.net.Isolate(host(old))
		keepAlive := func(d time.Duration) {
			for range d / tick {
				c.up[a].office.note([]int64{session})
				c.idle(tick)
			}
		}
		keepAlive(2 * sessionTimeout)
		release()
		c.net.HealAll()
		keepAlive(time.Second)
		if err := c.up[a].Transfer(t.Context(), old); err != nil {
			t.Fatal(err)
		}
		c.mustExpireAfter(a, session, sessionTimeout)
	})
}

func leaving(ids ...int) Change { return Change{Leave: ids, FromVersion: wire.AnyVersion} }

func TestRemovedMemberDoesNotPinTheLog(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.tune = smallLog
		c.startAll()
		leader, _, b := c.roles()
		if err := c.reconfigure(leader, leaving(b)); err != nil {
			t.Fatal(err)
		}
		c.fill(leader, 100)
		c.idle(2 * patience)
		if _, log := c.up[leader].DiskUse(); log > 20<<10 {
			t.Errorf("the leader keeps %d bytes of log", log)
		}
	})
}

func TestMembersThatAreDownLeaveFirst(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, b := c.roles()
		c.kill(max(a, b))
		if err := c.reconfigure(leader, leaving(a, b)); err != nil {
			t.Fatal(err)
		}
		c.create(leader, "/a")
	})
}

func TestLeaderOfTwoCannotStrandThemByLeaving(t *testing.T) {
	running(t, 2, func(t *testing.T, c *cluster) {
		leader := c.leader()
		c.idle(time.Second)
		r, writes := c.up[leader], new(atomic.Int32)
		c.disk(leader).SetHook(func(op memfs.Op) error {
			// The first entry is the barrier, and a second would be its own removal.
			if op.Kind == memfs.OpSync && r.leads() && writes.Add(1) == 2 {
				c.net.Isolate(host(leader))
			}
			return nil
		})
		_ = c.reconfigure(leader, leaving(leader)) // what counts is that the ensemble goes on
		c.kill(1)
		c.kill(2)
		c.net.HealAll()
		c.start(1, 2)
		c.leader()
	})
}
