package replica

import (
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

func TestWriteThroughAFollowerOfThreeTakesOneRoundTripAndOneSync(t *testing.T) {
	const hop, sync = 10 * time.Millisecond, time.Millisecond
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, b := c.roles()
		for id := range c.up {
			c.slowDisk(id, sync)
		}
		for _, id := range []int{a, b} {
			c.net.SetDelay(host(leader), host(id), hop)
			c.net.SetDelay(host(id), host(leader), hop)
		}
		start := time.Now()
		if c.create(a, "/a"); time.Since(start) != 2*hop+sync {
			t.Errorf("the write took %v", time.Since(start))
		}
	})
}

func TestNoMemberAppliesWhatLacksAQuorumOfDisks(t *testing.T) {
	for _, voters := range []int{2, 3, 4, 5} {
		for stalledLeader := range 2 {
			inCluster(t, voters+1, func(t *testing.T, c *cluster) {
				c.listed[voters].Observer = true
				c.startAll()
				// Just enough voters stall to leave the rest one short of a quorum.
				leader, releases := c.leader(), []func(){}
				for i := range voters - voters/2 {
					release := stall(c.disk((leader-stalledLeader+i)%voters + 1))
					defer release()
					releases = append(releases, release)
				}
				c.idle(tick)
				o := c.propose(voters+1, createCommand("/a", wire.ModePersistent, 0))
				c.idle(2 * tick)
				for id := range c.up {
					if c.has(id, "/a") {
						t.Errorf("member %d of %d voters applied it", id, voters)
					}
				}
				releases[0]()
				c.result(o)
			})
		}
	}
}

func TestMemberWipedUnderOneLeaderCatchesUp(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, _ := c.roles()
		term := c.term(leader)
		c.create(a, "/kept")
		c.wipe(a)
		c.start(a)
		if c.mustHave("/kept"); !c.leadsIn(leader, term) || c.installs.Load() != 1 {
			t.Errorf("after %d snapshots: %+v", c.installs.Load(), c.up[leader].Status())
		}
	})
}
