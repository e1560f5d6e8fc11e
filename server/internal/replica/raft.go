package replica

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

func (r *Replica) raftConfig() *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = serverID(r.cfg.ID)
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = raftTimeout, raftTimeout, raftTimeout
	c.CommitTimeout = tick
	c.MaxAppendEntries = 32
	c.ShutdownOnRemove = false
	c.NoLegacyTelemetry = true
	// Snapshots and compaction are left to compact.
	c.SnapshotThreshold, c.TrailingLogs, c.SnapshotInterval = math.MaxInt64, math.MaxInt64, 24*time.Hour
	c.Logger = hclog.NewNullLogger()
	if r.log.Enabled(r.ctx, slog.LevelDebug) {
		c.Logger = hclog.New(&hclog.LoggerOptions{
			Name: "raft", Level: hclog.Warn, DisableTime: true,
			Output: slog.NewLogLogger(r.log.Handler(), slog.LevelDebug).Writer(),
		})
	}
	return c
}

// startRaft loads the newest snapshot and starts Raft, which runs until the
// member stops.
func (r *Replica) startRaft(founded bool) error {
	node, err := raft.NewRaft(r.raftConfig(), fsm{r}, r.disk, &stableStore{r: r}, snapshotStore{r.store.Snapshots, r}, transport{r})
	if err != nil {
		return err
	}
	r.raft = node
	changes := make(chan raft.Observation, 1)
	node.RegisterObserver(raft.NewObserver(changes, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.LeaderObservation, raft.RaftState:
			return true
		}
		return false
	}))
	close(r.running)
	r.tasks.Go(func() {
		for r.ctx.Err() == nil {
			r.noteLeader()
			select {
			case <-changes:
			case <-r.ctx.Done():
			}
		}
		_ = node.Shutdown().Error() // always nil
	})
	r.warnOfOtherMembers()
	if members := r.members(); founded || r.voters() == 1 && slices.ContainsFunc(members, r.isOwnVote) {
		r.campaign() // nobody else will, so there is no timeout to wait for
	}
	return context.Cause(r.ctx)
}

func (r *Replica) noteLeader() {
	_, id := r.raft.LeaderWithID()
	leader := memberID(id)
	if leader == r.cfg.ID && !r.leads() {
		leader = 0
	}
	if leader == r.route.Load().leader {
		return
	}
	r.setLeader(leader)
	if leader != 0 && !r.standalone() {
		r.elections.Add(1)
		r.log.Info("leader elected", "leader", leader, "term", r.raft.CurrentTerm())
	}
}

func (r *Replica) leads() bool { return r.raft.State() == raft.Leader }

// leadsIn reports whether the member is running, and still leads in term.
func (r *Replica) leadsIn(term uint64) bool {
	return r.ctx.Err() == nil && r.leads() && r.raft.CurrentTerm() == term
}

// campaign starts an election at once, with no pre-vote.
func (r *Replica) campaign() {
	_, _ = r.deliver(r.cfg.ID, &peer.Message{Kind: peer.TimeoutNow, Term: r.raft.CurrentTerm()}, nil) // if it fails, the timeout does it later
}

// rankDelay separates the voters' attempts to replace a dead leader. It is
// more than an election takes, so that they do not split the vote.
const rankDelay = 30 * time.Millisecond

// replaceLeader stands for election without waiting for a timeout, because the
// leader's port refuses connections: its process is gone.
func (r *Replica) replaceLeader(dead int) {
	rivals := slices.DeleteFunc(r.members(), func(m member.Member) bool { return m.Observer || m.ID == dead })
	rank := slices.IndexFunc(rivals, r.isOwnVote)
	if rank < 0 || !pause(r.ctx, time.Duration(rank)*rankDelay) || !r.inbound.enter(r.ctx) {
		return
	}
	// On slow disks a rival's election may still be under way, with this member's vote.
	_, id := r.raft.LeaderWithID()
	vacant := (memberID(id) == dead || id == "" && r.votedFor == 0) && r.raft.State() == raft.Follower
	if r.inbound.leave(); vacant {
		r.campaign()
	}
}

func (r *Replica) isOwnVote(m member.Member) bool { return m.ID == r.cfg.ID && !m.Observer }

// Raft's configuration is the one record of membership. A server's ID is the
// member's in decimal, and its address is the rest of its server.N line.

func serverID(id int) raft.ServerID { return raft.ServerID(strconv.Itoa(id)) }

func memberID(id raft.ServerID) int {
	n, _ := strconv.Atoi(string(id)) // no leader is "", and so 0
	return n
}

// loneAddress stands for a server that has no peer port.
const loneAddress = "standalone"

func toServer(m member.Member) raft.Server {
	s := raft.Server{ID: serverID(m.ID), Address: loneAddress}
	if m.Observer {
		s.Suffrage = raft.Nonvoter
	}
	if m.Observer = false; m.Host != "" {
		s.Address = raft.ServerAddress(m.Spec())
	}
	return s
}

func toMembers(c raft.Configuration) []member.Member {
	members := make([]member.Member, len(c.Servers))
	for i, s := range c.Servers {
		members[i], _ = member.Parse(memberID(s.ID), string(s.Address)) // a lone server has only an ID
		members[i].ID, members[i].Observer = memberID(s.ID), s.Suffrage != raft.Voter
	}
	slices.SortFunc(members, func(a, b member.Member) int { return cmp.Compare(a.ID, b.ID) })
	return members
}

// members returns the latest membership, which may not be committed yet, or
// the configured one if the member has learnt none.
func (r *Replica) members() []member.Member {
	if r.isRunning() {
		if members := toMembers(r.raft.GetConfiguration().Configuration()); len(members) > 0 {
			return members
		}
	}
	return slices.Clone(r.cfg.Members)
}

func (r *Replica) voters() (n int) {
	for _, s := range r.raft.GetConfiguration().Configuration().Servers {
		if s.Suffrage == raft.Voter {
			n++
		}
	}
	return n
}

// configText returns the server lines of /zookeeper/config. They leave out
// client addresses: Curator would replace its connection string with them,
// whether or not it can reach them.
func configText(c raft.Configuration) string {
	var text strings.Builder
	for _, m := range toMembers(c) {
		if m.Client = ""; m.Host != "" {
			text.WriteString(m.String() + "\n")
		}
	}
	return text.String()
}

func (r *Replica) warnOfOtherMembers() {
	same := func(a, b member.Member) bool { return a.ID == b.ID && a.Observer == b.Observer }
	listed := slices.SortedFunc(slices.Values(r.cfg.Members), func(a, b member.Member) int { return cmp.Compare(a.ID, b.ID) })
	if stored := toMembers(r.raft.GetConfiguration().Configuration()); len(listed) > 0 && len(stored) > 0 && !slices.EqualFunc(listed, stored, same) {
		r.log.Warn("the server.N lines differ from the stored membership, which counts; change it with `paddock members`", "stored", stored)
	}
}
