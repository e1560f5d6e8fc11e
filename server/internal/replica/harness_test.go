package replica

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/memnet"
	"github.com/paddock-zk/paddock/server/internal/peer"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A cluster is an ensemble of bare replicas, in memory and in fake time.
type cluster struct {
	t      *testing.T
	net    *memnet.Network
	listed []member.Member
	tune   func(*Config)
	disks  map[int]*memfs.FS
	up     map[int]*Replica

	installs installCounter
}

// An installCounter reads the members' logs, and counts the snapshots that they
// take in. The disk would show their own snapshots too.
type installCounter struct{ atomic.Int32 }

func (c *installCounter) Write(line []byte) (int, error) {
	c.Add(int32(bytes.Count(line, []byte("installing a snapshot"))))
	return len(line), nil
}

func host(id int) string { return fmt.Sprint("m", id) }

func voter(id int) member.Member {
	return member.Member{ID: id, Host: host(id), PeerPort: 2888, ElectionPort: 3888}
}

// inCluster runs f with n voters listed and none started.
func inCluster(t *testing.T, n int, f func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, net: memnet.New(), tune: func(*Config) {}, disks: map[int]*memfs.FS{}, up: map[int]*Replica{}}
		for id := 1; id <= n; id++ {
			c.listed = append(c.listed, voter(id))
		}
		defer func() {
			for id := range c.up {
				c.kill(id)
			}
		}()
		f(t, c)
	})
}

// running is inCluster with every voter started and serving.
func running(t *testing.T, n int, f func(*testing.T, *cluster)) {
	inCluster(t, n, func(t *testing.T, c *cluster) { c.startAll(); f(t, c) })
}

func (c *cluster) disk(id int) *memfs.FS {
	if c.disks[id] == nil {
		c.disks[id] = memfs.New()
	}
	return c.disks[id]
}

func (c *cluster) open(id int) (*Replica, error) {
	h := c.net.Host(host(id))
	peers, err := h.Listen(voter(id).PeerAddr())
	if err != nil {
		c.t.Fatal(err)
	}
	cfg := Config{FS: c.disk(id), Dir: "/d", ID: id, Members: c.listed, Peers: peers, Dial: h.Dial, SnapshotBytes: 32 << 20,
		Logger: slog.New(slog.NewTextHandler(io.MultiWriter(c.t.Output(), &c.installs), nil)).With("id", id)}
	c.tune(&cfg)
	r, err := New(cfg)
	if err != nil {
		peers.Close()
	}
	return r, err
}

func (c *cluster) start(ids ...int) {
	c.t.Helper()
	for _, id := range ids {
		r, err := c.open(id)
		if err != nil {
			c.t.Fatal(err)
		}
		c.up[id] = r
		r.Start(nobody{})
	}
}

func (c *cluster) startAll() {
	for _, m := range c.listed {
		c.start(m.ID)
	}
	c.converge()
	c.installs.Store(0) // of the founder's first state
}

// kill cuts a member's power.
func (c *cluster) kill(id int) {
	c.up[id].stop(ErrClosed)
	c.net.Host(host(id)).Kill()
	c.disks[id] = c.disks[id].Crash(rand.New(rand.NewPCG(1, uint64(id))))
	_ = c.up[id].Close() // its disk is gone
	delete(c.up, id)
}

func (c *cluster) wipe(id int) {
	c.kill(id)
	delete(c.disks, id)
}

func (c *cluster) until(what string, met func() bool) {
	c.t.Helper()
	if !await(context.Background(), 30*time.Second, met) {
		for _, r := range c.up {
			c.t.Logf("%+v, cause %v", r.Status(), context.Cause(r.ctx))
		}
		c.t.Fatalf("timed out waiting until %s", what)
	}
}

// leader waits for a serving leader other than the members in not.
func (c *cluster) leader(not ...int) (id int) {
	c.t.Helper()
	c.until("there is a leader", func() bool {
		for i, r := range c.up {
			if r.Status().Role == "leader" && (len(not) == 0 || i != not[0]) {
				id = i
			}
		}
		return id != 0
	})
	return id
}

// followers returns the leader and the next two members of three.
func (c *cluster) roles() (leader, a, b int) {
	leader = c.leader()
	return leader, leader%3 + 1, (leader+1)%3 + 1
}

// converge waits until all running members serve the same tree.
func (c *cluster) converge() {
	c.t.Helper()
	c.until("the members agree", func() bool {
		seen := map[[2]uint64]bool{}
		for _, r := range c.up {
			s := r.Status()
			if s.Role == "looking" {
				return false
			}
			seen[[2]uint64{s.Applied, s.Digest}] = true
		}
		return len(seen) == 1
	})
}

// An outcome is a Waiter that keeps what its proposal came to.
type outcome chan tree.Result

func (o outcome) Applied(_ *tree.Tree, res *tree.Result) {
	kept := *res
	kept.Reply = append([]byte(nil), res.Reply...)
	o <- kept
}

func (c *cluster) propose(id int, cmd []byte) outcome {
	o := make(outcome, 2) // room to see a second delivery
	c.up[id].Propose(cmd, o)
	c.up[id].Hurry()
	return o
}

func (c *cluster) result(o outcome) tree.Result {
	c.t.Helper()
	select {
	case res := <-o:
		return res
	case <-time.After(patience):
		c.t.Fatal("a proposal was not applied")
		panic("unreachable")
	}
}

func createCommand(path string, mode wire.CreateMode, size int) []byte {
	req := wire.Request{Op: wire.OpCreate, Path: path, Mode: mode, ACL: wire.OpenACL(), Data: make([]byte, size)}
	return tree.AppendRequestCommand(nil, &tree.Caller{}, req.Append(nil))
}

func (c *cluster) create(id int, path string) {
	c.t.Helper()
	if res := c.result(c.propose(id, createCommand(path, wire.ModePersistent, 0))); res.Err != wire.OK {
		c.t.Fatalf("create %s on member %d: %v", path, id, res.Err)
	}
}

// fill writes n nodes of a KiB, each in an entry of its own.
func (c *cluster) fill(id, n int) {
	c.t.Helper()
	for range n {
		c.result(c.propose(id, createCommand("/fill-", wire.ModeSequential, 1<<10)))
	}
}

func (c *cluster) has(id int, path string) bool {
	defer c.up[id].RUnlock()
	_, ok := c.up[id].RLock().Stat(path)
	return ok
}

func (c *cluster) mustHave(path string) {
	c.t.Helper()
	c.converge()
	for id := range c.up {
		if !c.has(id, path) {
			c.t.Errorf("member %d lacks %s", id, path)
		}
	}
}

func (c *cluster) term(id int) uint64 { return c.up[id].Status().Term }

func (c *cluster) leadsIn(id int, term uint64) bool { return *c.up[id].view.Load() == view{id, term} }

// tell gives a member a message as if from another.
func (c *cluster) tell(to, from int, kind peer.Kind, data []byte) error {
	defer c.up[to].Hurry()
	return c.up[to].takeIn(from, kind, data)
}

// idle lets fake time pass.
func (c *cluster) idle(d time.Duration) { pause(context.Background(), d) }
