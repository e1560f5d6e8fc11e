package replica

import (
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/peer"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

const sessionTimeout = 4 * time.Second

func (c *cluster) openSession(id int) int64 {
	return c.result(c.propose(id, tree.OpenCommand(sessionTimeout, [16]byte{}))).Session
}

func (c *cluster) session(id int, session int64) (tree.Session, bool) {
	defer c.up[id].RUnlock()
	return c.up[id].RLock().Session(session)
}

// mustExpireAfter checks that a session lasts d more, and little longer.
func (c *cluster) mustExpireAfter(id int, session int64, d time.Duration) {
	c.t.Helper()
	c.idle(d)
	if _, live := c.session(id, session); !live {
		c.t.Fatal("the session expired early")
	}
	c.idle(6 * tick)
	if _, live := c.session(id, session); live {
		c.t.Fatal("the session did not expire")
	}
}

func TestActivityOnAFollowerKeepsASession(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		_, a, _ := c.roles()
		session := c.openSession(a)
		for range 5 {
			c.idle(sessionTimeout - tick)
			c.up[a].office.note([]int64{session})
		}
		c.mustExpireAfter(a, session, sessionTimeout)
	})
}

func TestNewLeaderGivesSessionsAFullTimeout(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, _ := c.roles()
		session := c.openSession(a)
		c.idle(sessionTimeout - time.Second)
		c.kill(leader)
		c.mustExpireAfter(a, session, sessionTimeout)
	})
}

func TestExpiryIsVoidOutsideItsTerm(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		old, a, _ := c.roles()
		s, _ := c.session(a, c.openSession(a))
		decision := parcel{kind: parcelOffice, member: old, stamp: c.term(old), commands: wire.AppendBuffer(nil, tree.ExpireCommand(s))}
		c.kill(old)
		leader := c.leader()
		for _, want := range []bool{true, false} {
			if err := c.tell(leader, old, peer.Forward, decision.append(nil)); err != nil {
				t.Fatal(err)
			}
			c.idle(tick)
			if _, live := c.session(a, s.ID); live != want {
				t.Fatalf("after an expiry decided in term %d, live = %v", decision.stamp, live)
			}
			decision.stamp = c.term(leader)
		}
	})
}

func TestFollowerCutOffWhileASessionEndsAgreesAfterwards(t *testing.T) {
	running(t, 3, func(t *testing.T, c *cluster) {
		leader, a, _ := c.roles()
		session := c.openSession(a)
		s, _ := c.session(a, session)
		req := wire.Request{Op: wire.OpCreate, Path: "/e", Mode: wire.ModeEphemeral, ACL: wire.OpenACL()}
		c.result(c.propose(a, tree.AppendRequestCommand(nil, &tree.Caller{Session: session, Generation: s.Generation}, req.Append(nil))))
		c.mustHave("/e")
		c.net.Isolate(host(a))
		c.mustExpireAfter(leader, session, sessionTimeout-time.Second/10)
		c.net.HealAll()
		if c.converge(); c.has(a, "/e") {
			t.Error("the ephemeral outlived its session")
		}
		for _, report := range c.up[a].Survey(t.Context()) {
			if report.Agrees == nil || !*report.Agrees {
				t.Errorf("survey: %+v", report)
			}
		}
	})
}
