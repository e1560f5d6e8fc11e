package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/trial"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

var storms = flag.Int("storms", 1, "how many times to go through the faults")

// sessionTimeout is short, so that a fault can outlast it.
const sessionTimeout = 3 * time.Second

// A storm puts three members through each fault while a trial runs.
type storm struct {
	*cluster.Cluster
	t       *testing.T
	network *network
	record  *trial.Trial
}

func TestPaddockUnderKillsPausesAndPartitions(t *testing.T) {
	t.Parallel()
	opts := cluster.Options{Kind: cluster.Paddock, HTTP: true, Keys: keys{"snapSizeLimitInKb": "64"}}
	awaitAgreement(t, weather(t, opts, trial.All))
}

func TestTheLeaseHoldsOnZooKeeper(t *testing.T) {
	t.Parallel()
	// With syncLimit, a leader that is cut off keeps answering for longer than a session lasts.
	opts := cluster.Options{Kind: cluster.ZooKeeper, Keys: keys{
		"initLimit": "20", "syncLimit": "8", "preAllocSize": "1024", "fastleader.maxNotificationInterval": "1000",
	}}
	weather(t, opts, []trial.Workload{trial.Locks, trial.Elections})
}

func weather(t *testing.T, opts cluster.Options, workloads []trial.Workload) *cluster.Cluster {
	opts.Size, opts.Keys["tickTime"] = 3, "500"
	s := &storm{t: t, record: trial.New()}
	s.Cluster, s.network = startBehindProxies(t, opts)
	// One client is tied to each member and shares its fate, and one may move.
	var clients []*client.Client
	for _, servers := range append(s.Addrs(), s.ConnectString()) {
		clients = append(clients, connect(t, servers, client.WithSessionTimeout(sessionTimeout)))
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.record.History())
		}
	})
	testkit.Must(t, s.record.Start(t.Context(), trial.Config{Clients: clients, Root: "/trial", Pace: 50 * time.Millisecond, Workloads: workloads}))
	for range *storms {
		s.kill(s.follower())
		s.kill(s.leader())
		s.outlast("pause the leader", s.leader(), s.pause)
		s.outlast("isolate the leader", s.leader(), s.isolate)
		s.outlast("isolate a follower", s.follower(), s.isolate)
		s.kill(s.Members...)
	}
	s.record.Finish(testkit.Bounded(t))
	testkit.Must(t, s.record.Check())
	t.Logf("rounds: %v", s.record.Rounds())
	return s.Cluster
}

func (s *storm) note(format string, args ...any) {
	s.record.Note(format, args...)
	s.t.Log(time.Now().Format(time.StampMilli), fmt.Sprintf(format, args...))
}

func (s *storm) leader() *cluster.Member {
	m, err := s.Leader(testkit.Bounded(s.t))
	testkit.Must(s.t, err)
	return m
}

func (s *storm) follower() *cluster.Member { return s.Members[s.leader().ID%len(s.Members)] }

// awaitWork waits until some locks have changed hands, so that no fault falls on an idle ensemble.
func (s *storm) awaitWork() {
	want := s.record.Rounds()["locks"] + 4
	eventually(s.t, func() error {
		if s.record.Rounds()["locks"] < want {
			return errors.New("the lock does not change hands")
		}
		return nil
	})
}

func (s *storm) kill(members ...*cluster.Member) {
	s.awaitWork()
	s.note("FAULT: kill %v", members)
	for _, m := range members {
		m.Kill()
	}
	testkit.Must(s.t, s.Start(testkit.Bounded(s.t)))
	s.note("HEALED")
}

func (s *storm) pause(m *cluster.Member) (heal func()) {
	testkit.Must(s.t, m.Pause())
	return func() { testkit.Must(s.t, m.Resume()) }
}

func (s *storm) isolate(m *cluster.Member) (heal func()) { return s.network.isolate(m.ID) }

// outlast keeps up a fault on m until a lock that was held through m has passed
// to a client of the other members. By then the first hold must have ended.
func (s *storm) outlast(name string, m *cluster.Member, fault func(*cluster.Member) (heal func())) {
	s.awaitWork()
	t, ctx := s.t, testkit.Bounded(s.t)
	victim := connect(t, m.Addr, client.WithSessionTimeout(sessionTimeout))
	defer victim.Close()
	others := slices.DeleteFunc(s.Addrs(), func(addr string) bool { return addr == m.Addr })
	rival := connect(t, others[0]+","+others[1])
	defer rival.Close()

	first := acquire(t, victim, "/outlast")
	s.note("FAULT: %s, %v", name, m)
	heal := fault(m)
	second := acquire(t, rival, "/outlast")
	if first.Context().Err() == nil || second.Token() <= first.Token() {
		s.record.Violate("%s: token %d holds, and the hold of token %d has the cause %v", name, second.Token(), first.Token(), context.Cause(first.Context()))
	}
	heal()
	testkit.Must(t, s.Start(ctx))
	s.note("HEALED")
}

// acquire takes a lock, through any outage.
func acquire(t *testing.T, c *client.Client, path string) (hold *lock.Hold) {
	t.Helper()
	ctx := testkit.Bounded(t)
	eventually(t, func() (err error) {
		hold, err = lock.New(c, path).Lock(ctx)
		return err
	})
	return hold
}
