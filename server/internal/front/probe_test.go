package front

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

func TestIdleProbesShareAnEntry(t *testing.T) {
	ensemble(t, Config{}, func(t *testing.T, nodes []*node) {
		for _, n := range nodes {
			var clients []*client
			for range 20 {
				clients = append(clients, n.connect())
			}
			synctest.Wait() // a tick that is due now would send the first probe alone
			before := n.replica.Status().Applied
			for _, c := range clients {
				c.send(wire.IdleProbe)
				synctest.Wait()
			}
			for _, c := range clients {
				c.expect("sync")
			}
			equal(t, "entries", n.replica.Status().Applied-before, 1)
		}
	})
}

func TestARequestDoesNotWaitBehindAnIdleProbe(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c, start := n.connect(), time.Now()
		c.send(wire.IdleProbe)
		synctest.Wait()
		c.send(wire.Request{Op: wire.OpExists, Path: "/"})
		c.expect("sync", "exists")
		equal(t, "fake time taken", time.Since(start), 0*time.Second)
	})
}
