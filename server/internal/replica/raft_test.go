package replica

import (
	"context"
	"net"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// These tests hold the seams between paddock and the Raft library.

func (c *cluster) slowDisk(id int, d time.Duration) {
	c.disk(id).SetHook(func(op memfs.Op) error {
		if op.Kind == memfs.OpSync || op.Kind == memfs.OpSyncDir {
			c.idle(d)
		}
		return nil
	})
}

// A candidate whose disk hangs could win on the others' votes, and forget the term in a crash.
func TestNobodyLeadsOneTermTwice(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		old, x, witness := c.roles()
		c.idle(5 * time.Second)
		dead := make(chan struct{})
		c.disk(x).SetHook(func(op memfs.Op) error {
			if op.Kind == memfs.OpSync {
				<-dead
				return syscall.EIO
			}
			return nil
		})
		c.net.SetDelay(host(old), host(x), 10*time.Millisecond)
		c.up[old].drive(func() { c.up[old].node.TransferLeader(uint64(x)) })
		c.idle(15 * time.Millisecond) // old has voted
		c.kill(old)
		c.idle(10 * time.Millisecond)
		c.propose(x, createCommand("/ghost", wire.ModePersistent, 0))
		c.idle(time.Millisecond)
		c.net.Isolate(host(witness))
		close(dead)
		c.kill(x)
		c.disk(x).SetHook(nil)
		c.start(old, x)
		c.idle(tick)
		c.up[x].drive(c.up[x].campaign) // its timer is the first to run out
		leader := c.leader()
		c.create(leader, "/real")
		c.net.HealAll()
		c.idle(10 * time.Second)
		c.mustHave("/real")
	})
}

// The successor ignores MsgTimeoutNow while it has a change to apply.
func TestLeaderLeavesThoughOthersHaveSlowerDisks(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.startAll()
		leader, a, _ := c.roles()
		c.listed = append(c.listed, voter(4))
		c.start(4)
		for id := range c.up {
			c.slowDisk(id, 3*time.Millisecond)
		}
		c.slowDisk(leader, time.Millisecond)
		if err := c.reconfigure(a, Change{Join: []member.Member{voter(4)}, Leave: []int{leader}, FromVersion: -1}); err != nil {
			t.Errorf("%v; members %v", err, c.up[a].members())
		}
	})
}

// A notice from a replaced connection arrives after a later one.
func TestLateNoticeHoldsNothingBack(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, b := c.roles()
		c.idle(5 * time.Second)
		s := c.up[a].Status()
		release := stall(c.disk(a))
		defer release()
		c.create(b, "/a")
		c.idle(time.Millisecond)
		_ = c.tell(a, leader, peer.Notice, wire.AppendInt64(wire.AppendInt64(nil, int64(s.Term)), int64(s.Applied)))
		release()
		if c.idle(time.Minute); !c.has(a, "/a") {
			t.Errorf("not applied after a minute: %+v", c.up[a].Status())
		}
	})
}

// The leader reads the log for a member that lags with the core locked.
func TestCatchUpReadsLittleAtOnce(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, _, b := c.roles()
		r := c.up[leader]
		c.kill(b)
		data := (&parcel{kind: parcelOffice, commands: make([]byte, 64)}).append(appendEntryHeader(nil, time.Now()))
		c.idle(tick)
		for range 20 {
			r.drive(func() {
				for range 1000 {
					_ = r.node.Propose(data)
				}
			})
			c.idle(time.Millisecond)
		}
		var run, longest int
		var commitSeen uint64
		c.disk(leader).SetHook(func(op memfs.Op) error {
			if op.Kind == memfs.OpRead { // the reader holds the core
				if m := r.progress()[b].Match; m != commitSeen {
					commitSeen, run = m, 0
				}
				run++
				longest = max(longest, run)
			}
			return nil
		})
		c.start(b)
		c.converge()
		r.locked(func() {
			if longest > 5000 {
				t.Errorf("%d reads for one acknowledgement", longest)
			}
		})
	})
}

type counted struct {
	net.Conn
	n *atomic.Int64
}

func (c counted) Write(p []byte) (int, error) { c.n.Add(int64(len(p))); return c.Conn.Write(p) }
func (c counted) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.n.Add(int64(n))
	return n, err
}

// The leader goes on probing a wiped member while that installs its snapshot.
func TestWipedMemberIsNotFlooded(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		var bytes atomic.Int64
		c.tune = func(cfg *Config) {
			dial := cfg.Dial
			cfg.Dial = func(ctx context.Context, addr string) (net.Conn, error) {
				conn, err := dial(ctx, addr)
				return counted{conn, &bytes}, err
			}
		}
		c.startAll()
		leader, a, _ := c.roles()
		c.wipe(a)
		c.result(c.propose(leader, createCommand("/big", wire.ModePersistent, 900<<10)))
		c.idle(tick)
		r, err := c.open(a)
		if err != nil {
			t.Fatal(err)
		}
		c.up[a] = r
		r.Start(nobody{})
		<-r.running
		release := stall(c.disk(a)) // a long install
		defer release()
		bytes.Store(0)
		if c.idle(10 * time.Second); bytes.Load() > 5<<20 {
			t.Errorf("%d MiB sent in 10 s for a tree of 0.9 MiB", bytes.Load()>>20)
		}
	})
}

type slowFlush struct {
	nobody
	hold chan struct{}
	on   *atomic.Bool
}

func (s slowFlush) Flush() {
	if s.on.Load() {
		<-s.hold
	}
}

// A member's first snapshot of its own raises FirstIndex, and a campaign reads what is not applied.
func TestCampaignDuringTheFirstSnapshot(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.tune = smallLog
		c.startAll()
		leader, a, _ := c.roles()
		c.wipe(a)
		c.start(a)
		c.converge()
		c.kill(a)
		c.fill(leader, 10)
		r, err := c.open(a)
		if err != nil {
			t.Fatal(err)
		}
		l := slowFlush{hold: make(chan struct{}), on: new(atomic.Bool)} // stands for a long batch
		defer close(l.hold)
		l.on.Store(true)
		c.up[a] = r
		r.Start(l)
		c.idle(3 * tick)
		r.drive(r.campaign)
		if err := context.Cause(r.ctx); err != nil {
			t.Errorf("%.150v", err)
		}
	})
}

func TestEndsThatDialAtOnceStayConnected(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		var dials atomic.Int32
		c.tune = func(cfg *Config) {
			dial := cfg.Dial
			cfg.Dial = func(ctx context.Context, addr string) (net.Conn, error) { dials.Add(1); return dial(ctx, addr) }
		}
		c.startAll()
		leader, a, _ := c.roles()
		for _, ends := range [][2]int{{leader, a}, {a, leader}} {
			c.net.SetDelay(host(ends[0]), host(ends[1]), 20*time.Millisecond)
			r := c.up[ends[0]]
			r.locked(func() {
				for _, conn := range r.link(lane{ends[1], peer.Control}).conns {
					conn.Close()
				}
			})
		}
		c.up[leader].drive(func() { c.up[leader].want(a) })
		c.idle(time.Second)
		dials.Store(0)
		if c.idle(time.Minute); dials.Load() > 0 {
			t.Errorf("%d dials on a quiet network", dials.Load())
		}
	})
}
