package compat

import (
	"maps"
	"regexp"
	"testing"

	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

var sessionInCons = regexp.MustCompile(`sid=(0x[0-9a-f]+)`)

// hosts returns the member that each connected session is on.
func hosts(t *testing.T, c *cluster.Cluster) map[string]*cluster.Member {
	found := map[string]*cluster.Member{}
	for _, m := range c.Members {
		cons, _ := m.Word(t.Context(), "cons") // a dead member has no sessions
		for _, match := range sessionInCons.FindAllStringSubmatch(cons, -1) {
			found[match[1]] = m
		}
	}
	return found
}

// failOver kills the leader, and then every other member that a session was on,
// one at a time. So each client goes through an election and has to move. It
// returns with all members up and the same sessions connected.
func failOver(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	before := hosts(t, c)
	if len(before) == 0 {
		t.Fatal("no session is connected")
	}
	victim, err := c.Leader(testkit.Bounded(t))
	testkit.Must(t, err)
	for unmoved := maps.Clone(before); victim != nil; {
		victim.Kill()
		_, err := c.Leader(testkit.Bounded(t))
		testkit.Must(t, err)
		eventually(t, "every session is connected again", func() bool {
			return maps.EqualFunc(hosts(t, c), before, func(_, _ *cluster.Member) bool { return true })
		})
		testkit.Must(t, c.Start(testkit.Bounded(t)))
		maps.DeleteFunc(unmoved, func(_ string, m *cluster.Member) bool { return m == victim })
		victim = nil
		for _, victim = range unmoved {
			break
		}
	}
}
