package front

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
)

func TestAnEventFollowsItsReadAndPrecedesItsChange(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c := n.connect()
		c.send(watching(wire.OpExists, "/a"), watching(wire.OpGetData, "/none"), create("/none"), create("/a"),
			watching(wire.OpGetData, "/a"), set("/a", "v1"), set("/a", "v2"),
			watching(wire.OpGetData, "/a"), watching(wire.OpGetChildren, "/a"), watching(wire.OpGetChildren2, "/"), remove("/a"))
		c.expect("exists NoNode", "getData NoNode", "create", "event created /a", "create",
			"getData v0", "event changed /a", "setData", "setData",
			"getData v2", "getChildren", "getChildren2", "event deleted /a", "event children /", "delete")
		equal(t, "watches left", n.Stats().Watches, 0)
	})
}

func TestAFailedTransactionFiresNothingAndASuccessfulOneEachChange(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c, flat, deep := n.connect(), n.connect(), n.connect()
		c.do(create("/a"))
		flat.do(typed(wire.OpAddWatch, "/a", wire.AddWatchPersistent))
		deep.do(typed(wire.OpAddWatch, "/a", wire.AddWatchRecursive), watching(wire.OpGetData, "/a"))
		resp := c.do(multi(set("/a", "v1"), create("/a/b"), remove("/none")))
		equal(t, "the last op", resp.Ops[2].Err, wire.ErrNoNode)
		flat.expectOnly()
		deep.expectOnly()
		c.do(multi(set("/a", "v1"), create("/a/b"), set("/a/b", "v1"), remove("/a/b"), remove("/a"), create("/a")))
		flat.expectOnly("event changed /a", "event children /a", "event children /a", "event deleted /a", "event created /a")
		deep.expectOnly("event changed /a", "event created /a/b", "event changed /a/b", "event deleted /a/b", "event deleted /a", "event created /a")
	})
}

func TestNoPathAndNoDigestLeaks(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		owner, spy := n.connect(), n.connect()
		spy.send(typed(wire.OpAddWatch, "/", wire.AddWatchRecursive), watching(wire.OpExists, "/secret"))
		spy.expect("addWatch", "exists NoNode")
		owner.do(login("alice:pw"), create("/secret", mine), set("/secret", "v1"))
		spy.send(watching(wire.OpExists, "/secret"))
		spy.expect("exists NoAuth")
		owner.do(remove("/secret"), create("/open", mine, wire.ACL{Perms: wire.PermRead, Scheme: "world", ID: "anyone"}))
		spy.expectOnly("event created /open")
		equal(t, "watches left", n.Stats().Watches, 1)
		equal(t, "the id in the ACL", spy.do(wire.Request{Op: wire.OpGetACL, Path: "/open"}).ACL[0].ID, "alice:x")
		spy.do(login("alice:pw"))
		owner.do(create("/secret", mine))
		spy.expectOnly("event created /secret")
	})
}

func TestSetWatchesSendsWhatWasMissedAndSetsTheRest(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		other, c := n.connect(), n.connect()
		since := other.do(create("/same"), create("/changed"), create("/gone")).Zxid
		other.do(set("/changed", "v1"), create("/changed/child"), remove("/gone"))
		paths := []string{"/same", "/changed", "/gone"}
		c.send(wire.Request{Op: wire.OpSetWatches2, Watches: &wire.Watches{
			SinceZxid: since, Data: paths, Exist: paths[1:], Child: paths, Persistent: []string{"/p"}, Recursive: []string{"/changed"},
		}})
		c.expect("event changed /changed", "event deleted /gone", "event created /changed", "event children /changed", "event deleted /gone", "setWatches2")
		other.do(set("/same", "v1"), create("/same/child"), create("/gone"), create("/p"), remove("/changed/child"))
		c.expectOnly("event changed /same", "event children /same", "event created /gone", "event created /p", "event deleted /changed/child")
	})
}

func TestCheckAndRemoveWatchesGoByKind(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c := n.connect()
		c.do(create("/a"), watching(wire.OpGetData, "/a"), typed(wire.OpAddWatch, "/a", wire.AddWatchPersistent))
		c.send(typed(wire.OpCheckWatches, "/a", wire.WatchChildren), typed(wire.OpCheckWatches, "/a", wire.WatchData),
			typed(wire.OpRemoveWatches, "/a", wire.WatchData), typed(wire.OpRemoveWatches, "/a", wire.WatchData),
			typed(wire.OpCheckWatches, "/a", wire.WatchPersistent), typed(wire.OpRemoveWatches, "/a", wire.WatchAny),
			typed(wire.OpCheckWatches, "/a", 9), typed(wire.OpAddWatch, "/a", 9), set("/a", "v1"))
		c.expect("checkWatches NoWatcher", "checkWatches", "removeWatches", "removeWatches NoWatcher", "checkWatches", "removeWatches",
			"checkWatches MarshallingError", "addWatch MarshallingError", "setData")
	})
}
