package compat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// listing matches a configuration that has a server.N line, with or without its
// client address, and captures the version.
func listing(line string) string {
	peer, _, _ := strings.Cut(line, ";")
	return `(?s)^` + regexp.QuoteMeta(peer) + `\b.*^version=(\w+)$`
}

func TestReconfigWithZkCli(t *testing.T) {
	opts := options(subject(), 3, keys{"reconfigEnabled": "true"})
	opts.Observers = 1
	c := cluster.StartT(t, opts)
	// The shell's member leads, so that no change below takes the leader away.
	leader, err := c.Leader(testkit.Bounded(t))
	testkit.Must(t, err)
	leaver, observer := c.Members[leader.ID%3], c.Members[3]
	cli := zkCli(t, leader.Addr)
	remove := fmt.Sprint("reconfig -remove ", leaver.ID)

	version := cli.ask("config -w", listing(observer.Line()))
	cli.ask(remove, "^Insufficient permission")
	cli.say("addauth digest " + superCredential)
	cli.ask(remove+" -v 7fffffff", "^version No is not valid")
	cli.ask("reconfig -add server.9=nonsense", "^Arguments are not valid")
	cli.ask("reconfig -remove 1,2,3", "^Arguments are not valid")

	voter := strings.Replace(observer.Line(), "observer", "participant", 1)
	promoted := cli.ask("reconfig -v "+version+" -add "+voter, listing(voter))
	if promoted == version {
		t.Errorf("the version is still %s", version)
	}
	eventually(t, "the observer votes", func() bool { return observer.Mode(t.Context()) == "follower" })
	left := cli.ask(remove, `(?s)^Committed new configuration:$(.*)^version=\w+$`)
	if strings.Count(left, "server.") != 3 || strings.Contains(left, fmt.Sprintf("server.%d=", leaver.ID)) {
		t.Fatalf("members after removing %d:%s", leaver.ID, left)
	}
	cli.read = 0
	cli.expect("type:NodeDataChanged path:/zookeeper/config$")

	// Two of the first three voters die. Only the new set still has a majority.
	leaver.Kill()
	leader.Kill()
	next, err := c.Leader(testkit.Bounded(t))
	testkit.Must(t, err)
	conn := dial(t, next.Addr)
	do(t, conn, raw.Create("/after", nil, wire.ModePersistent))

	// A whole list in place of a change.
	testkit.Must(t, leader.Start())
	testkit.Must(t, leader.Ready(testkit.Bounded(t)))
	var whole []string
	for line := range strings.FieldsSeq(left) {
		if strings.HasPrefix(line, fmt.Sprintf("server.%d=", leader.ID)) {
			line = strings.Replace(line, "participant", "observer", 1)
		}
		whole = append(whole, line)
	}
	cli = zkCli(t, next.Addr)
	cli.say("addauth digest " + superCredential)
	cli.ask("reconfig -members "+strings.Join(whole, ","), fmt.Sprintf(`^server\.%d=\S+:observer\b`, leader.ID))
	eventually(t, "the old leader observes", func() bool { return leader.Mode(t.Context()) == "observer" })
}
