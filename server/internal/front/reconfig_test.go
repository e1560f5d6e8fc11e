package front

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

func reconfig(joining, leaving, all string, from int64) wire.Request {
	return wire.Request{Op: wire.OpReconfig, Reconfig: &wire.Reconfig{Joining: joining, Leaving: leaving, NewMembers: all, FromVersion: from}}
}

func TestALoneMemberRefusesReconfig(t *testing.T) {
	for enabled, want := range map[bool]string{false: "reconfig ReconfigDisabled", true: "reconfig Unimplemented"} {
		lone(t, Config{Reconfig: enabled}, func(t *testing.T, n *node) {
			c := n.connect()
			c.send(reconfig("", "1", "", -1), barrier)
			c.expect(want, "sync")
		})
	}
}

func TestReconfig(t *testing.T) {
	ensemble(t, Config{Reconfig: true, SkipACL: true, Secret: loadSecret(t)}, func(t *testing.T, nodes []*node) {
		c, leaver := nodes[1].connect(), strings.TrimPrefix(nodes[2].name, "m")
		c.send(reconfig("", leaver, "", -1), login("paddock:"+ensembleSecret), reconfig("", leaver, "", 999),
			reconfig("", "", "", -1), reconfig("", "x", "", -1), reconfig("server.4=nonsense", "", "", -1), reconfig("", "1", "server.1=m1:1:2", -1),
			reconfig("", "1, 2,3", "", -1))
		c.expect("reconfig NoAuth", "auth", "reconfig BadVersion",
			"reconfig BadArguments", "reconfig BadArguments", "reconfig BadArguments", "reconfig BadArguments", "reconfig BadArguments")

		c.send(create("/a"), watching(wire.OpExists, tree.ConfigPath), reconfig("", leaver, "", -1), get(tree.ConfigPath))
		c.expect("create", "exists", "event changed "+tree.ConfigPath)
		config := string(c.recv().Data)
		equal(t, "members", []int{strings.Count(config, "server."), strings.Count(config, fmt.Sprint("server.", leaver))}, []int{2, 0})
		c.expect("getData " + config)
	})
}
