package front

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// flood pipelines a write, and returns how many the server takes before any time passes.
func (n *node) flood(c *client, req wire.Request, writes int) int {
	before := n.Stats().Requests[req.Op]
	c.pour(c.encode(slices.Repeat([]wire.Request{req}, writes)...))
	synctest.Wait()
	taken := n.Stats().Requests[req.Op] - before
	c.expect(slices.Repeat([]string{req.Op.String()}, writes)...)
	return int(taken)
}

func TestAFloodIsPacedOnlyWhileOthersWrite(t *testing.T) {
	for _, tc := range []struct {
		size, writes, atOnce int
	}{{0, 1000, int(minRest / writeCost)}, {500_000, 4, 1}} {
		lone(t, Config{}, func(t *testing.T, n *node) {
			other, c, req := n.connect(), n.connect(), set("/a", megabyte[:tc.size])
			other.do(create("/a"))
			c.do(barrier)
			if taken := n.flood(c, req, tc.writes); taken > tc.atOnce {
				t.Errorf("beside a writer %d were taken at once, want at most %d", taken, tc.atOnce)
			}
			time.Sleep(sharedTime)
			other.do(barrier, get("/a"))
			equal(t, "taken at once beside a reader", n.flood(c, req, tc.writes), tc.writes)
		})
	}
}

func TestAWriterIsPacedByItsEvents(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c, path := n.connect(), "/"+megabyte[:50_000]
		for range 40 {
			n.connect().do(typed(wire.OpAddWatch, path, wire.AddWatchPersistent))
		}
		c.do(create(path))
		time.Sleep(sharedTime)
		c.do(slices.Repeat([]wire.Request{set(path, "")}, 4)...)
		time.Sleep(maxRest)
		equal(t, "watched writes taken at once", n.flood(c, set(path, ""), 20), 1)
		c.do(slices.Repeat([]wire.Request{set("/", "")}, 30)...)
		time.Sleep(maxRest)
		equal(t, "unwatched writes taken at once", n.flood(c, set("/", ""), 20), 20)
	})
}
