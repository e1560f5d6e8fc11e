package replica

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/store"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

func (c *cluster) mustStayLeaderless() {
	c.t.Helper()
	c.idle(10 * time.Second)
	for id, r := range c.up {
		if r.Serving() {
			c.t.Fatalf("member %d serves", id)
		}
	}
}

func TestFirstStartWaitsForEveryVoter(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.start(3, 1)
		c.mustStayLeaderless()
		c.start(2)
		c.converge()
		c.kill(1)
		c.create(2, "/a")
	})
}

func TestFormWithMajority(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.tune = func(cfg *Config) { cfg.FormWithMajority = true }
		c.start(2, 3)
		c.converge()
		c.create(2, "/a")
		c.start(1)
		c.mustHave("/a")
	})
}

func TestWipedMemberDoesNotElectOneThatLacksWrites(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, b := c.roles()
		c.kill(b)
		c.create(a, "/kept")
		c.wipe(a)
		c.net.Isolate(host(leader))
		c.start(a, b)
		c.mustStayLeaderless()
		c.net.HealAll()
		c.mustHave("/kept")
		c.kill(c.leader())
		c.leader() // it has caught up, and votes again
	})
}

func TestWipedMajorityFormsNoSecondEnsemble(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		c.kill(3)
		c.wipe(1)
		c.wipe(2)
		c.start(1, 2)
		c.mustStayLeaderless()
		c.start(3)
		c.mustStayLeaderless()
	})
}

func TestMemberOfAnotherEnsembleIsRefused(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		c.create(1, "/foreign")
		c.kill(3)
		foreign := c.disks[3]
		delete(c.disks, 3)
		c.wipe(1)
		c.wipe(2)
		c.startAll()
		c.kill(3)
		c.disks[3] = foreign
		c.start(3)
		c.create(1, "/own")
		c.idle(10 * time.Second)
		if c.up[3].Serving() || c.has(3, "/own") || c.has(1, "/foreign") {
			t.Error("the two ensembles mixed")
		}
	})
}

func TestDataDirectoryKeepsItsMember(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		c.kill(1)
		c.kill(2)
		c.disks[2] = c.disks[1]
		if _, err := c.open(2); err == nil || !strings.Contains(err.Error(), "myid says 2") {
			t.Errorf("with another id: %v", err)
		}
		c.listed = nil
		if _, err := c.open(1); err == nil || !strings.Contains(err.Error(), "lists none") {
			t.Errorf("as a standalone server: %v", err)
		}
	})
}

func TestObserverServesAndDoesNotVote(t *testing.T) {
	inCluster(t, 4, func(t *testing.T, c *cluster) {
		c.listed[3].Observer = true
		c.startAll()
		c.create(4, "/a")
		if role := c.up[4].Status().Role; role != "observer" {
			t.Errorf("role %q", role)
		}
		_, a, b := c.roles()
		c.kill(a)
		c.kill(b)
		o := c.propose(4, nil)
		if c.mustStayLeaderless(); len(o) > 0 {
			t.Error("the leader and an observer made a quorum")
		}
	})
}

func (c *cluster) reconfigure(id int, change Change) error {
	return c.up[id].Reconfigure(context.Background(), change)
}

func TestGrowAndShrink(t *testing.T) {
	inCluster(t, 1, func(t *testing.T, c *cluster) {
		c.tune = smallLog
		c.startAll()
		c.fill(1, 40)
		c.idle(time.Second)
		c.listed = []member.Member{voter(1), voter(2), voter(3)}
		grow := Change{Join: c.listed[1:], FromVersion: -1}
		if err := c.reconfigure(1, grow); !errors.Is(err, wire.ErrNewConfigNoQuorum) {
			t.Fatalf("adding voters that are down: %v", err)
		}
		c.start(2, 3)
		if err := c.reconfigure(1, grow); err != nil {
			t.Fatal(err)
		}
		c.converge()
		if err := c.reconfigure(2, Change{Leave: []int{1}, FromVersion: 1}); !errors.Is(err, wire.ErrBadVersion) {
			t.Errorf("from an old version: %v", err)
		}
		if err := c.reconfigure(2, Change{Leave: []int{1, 2, 3}, FromVersion: -1}); !errors.Is(err, wire.ErrBadArguments) {
			t.Errorf("removing everyone: %v", err)
		}
		if err := c.reconfigure(2, Change{Leave: []int{1}, FromVersion: c.up[2].Status().ConfigVersion}); err != nil {
			t.Fatalf("removing the leader: %v", err)
		}
		c.kill(1)
		c.create(3, "/a")
		c.mustHave("/a")
		node, _ := c.up[2].RLock().Node(tree.ConfigPath)
		c.up[2].RUnlock()
		if want := "server.2=m2:2888:3888:participant\nserver.3=m3:2888:3888:participant\nversion="; !strings.HasPrefix(string(node.Data), want) {
			t.Errorf("config node = %q", node.Data)
		}
	})
}

func TestTransfer(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		_, a, b := c.roles()
		if err := c.up[a].Transfer(t.Context(), b); err != nil || c.leader() != b {
			t.Errorf("Transfer = %v, and member %d leads, want %d", err, c.leader(), b)
		}
		if err := c.up[b].Transfer(t.Context(), 9); !errors.Is(err, wire.ErrBadArguments) {
			t.Errorf("to a stranger: %v", err)
		}
	})
}

func TestRecoveryFromTheLastMember(t *testing.T) {
	inCluster(t, 3, func(t *testing.T, c *cluster) {
		c.tune = smallLog
		c.startAll()
		c.fill(1, 20)
		c.idle(time.Second)
		c.create(3, "/kept")
		c.kill(3)
		var backup bytes.Buffer
		if err := Salvage(Config{FS: c.disk(3), Dir: "/d"}, &backup); err != nil {
			t.Fatal(err)
		}
		c.wipe(1)
		c.wipe(2)
		delete(c.disks, 3)
		saved, err := tree.Read(&backup)
		if err != nil {
			t.Fatal(err)
		}
		if err := Seed(c.disk(2), "/d", saved); err != nil {
			t.Fatal(err)
		}
		c.startAll()
		c.mustHave("/kept")
		if err := Seed(c.disk(1).Crash(nil), "/d", saved); err == nil {
			t.Error("Seed overwrote a member's data")
		}
	})
}

func TestLastVoterRestartsWithoutThoseThatLeft(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, b := c.roles()
		if err := c.reconfigure(leader, leaving(a, b)); err != nil {
			t.Fatal(err)
		}
		for id := range c.up {
			c.kill(id)
		}
		c.start(leader)
		c.create(c.leader(), "/a")
	})
}

// Majorities of memberships that are two changes apart need not overlap.
func TestRestartedMemberIsAtMostOneChangeBehindItsLog(t *testing.T) {
	running(t, 5, func(t *testing.T, c *cluster) {
		if err := c.reconfigure(c.leader(), leaving(4, 5)); err != nil {
			t.Fatal(err)
		}
		c.idle(tick)
		// As if the power had failed after both changes were stored, and before either was applied.
		if err := c.up[2].store.Update(func(s *store.State) { s.LastChange = 0 }); err != nil {
			t.Fatal(err)
		}
		c.kill(2)
		c.net.Isolate(host(2))
		c.start(2)
		if c.idle(tick); len(c.up[2].members()) != 4 {
			t.Errorf("members = %v, want the first change and not yet the second", c.up[2].members())
		}
	})
}

func TestObserverThatIsCutOffStopsServing(t *testing.T) {
	inCluster(t, 4, func(t *testing.T, c *cluster) {
		c.listed[3].Observer = true
		c.startAll()
		c.net.Isolate(host(4))
		if c.idle(patience + 3*raftTimeout); c.up[4].Serving() {
			t.Error("still serving")
		}
	})
}
