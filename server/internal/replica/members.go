package replica

import (
	"cmp"
	"slices"
	"strings"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// members returns the membership, or the configured one if the member has learnt none.
func (r *Replica) members() []member.Member {
	if members := *r.membership.Load(); len(members) > 0 {
		return slices.Clone(members)
	}
	return slices.Clone(r.cfg.Members)
}

func (r *Replica) isOwnVote(m member.Member) bool { return m.ID == r.cfg.ID && !m.Observer }

func sortedByID(members []member.Member) []member.Member {
	return slices.SortedFunc(slices.Values(members), func(a, b member.Member) int { return cmp.Compare(a.ID, b.ID) })
}

func find(members []member.Member, id int) *member.Member {
	if i := slices.IndexFunc(members, func(m member.Member) bool { return m.ID == id }); i >= 0 {
		return &members[i]
	}
	return nil
}

func confState(members []member.Member) *pb.ConfState {
	c := pb.EnsureConfState(nil)
	for _, m := range members {
		if m.Observer {
			c.Learners = append(c.Learners, uint64(m.ID))
		} else {
			c.Voters = append(c.Voters, uint64(m.ID))
		}
	}
	return c
}

func countVoters(members []member.Member) int { return len(confState(members).Voters) }

// configText returns the server lines of /zookeeper/config. They leave out
// client addresses: Curator would replace its connection string with them,
// whether or not it can reach them.
func configText(members []member.Member) string {
	var text strings.Builder
	for _, m := range members {
		m.Client = ""
		text.WriteString(m.String() + "\n")
	}
	return text.String()
}

func (r *Replica) warnOfOtherMembers() {
	same := func(a, b member.Member) bool { return a.ID == b.ID && a.Observer == b.Observer }
	if stored := r.members(); !r.standalone() && !slices.EqualFunc(sortedByID(r.cfg.Members), stored, same) {
		r.log.Warn("the server.N lines differ from the stored membership, which counts; change it with `paddock members`", "stored", stored)
	}
}

// progress returns what a leader knows of the other members. The core is locked.
func (r *Replica) progress() map[int]tracker.Progress {
	all := map[int]tracker.Progress{}
	r.node.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		if int(id) != r.cfg.ID && r.leads() {
			all[int(id)] = p
		}
	})
	return all
}

// inTouch reports whether a member has been heard from lately. The core is locked.
func (r *Replica) inTouch(id int) bool { return r.link(lane{id, peer.Control}).up() }

// stored returns, on the leader, the last entry that each member in touch has stored.
func (r *Replica) stored() map[int]uint64 {
	stored := map[int]uint64{}
	r.locked(func() {
		for id, p := range r.progress() {
			if r.inTouch(id) && p.Match > 0 {
				stored[id] = p.Match
			}
		}
	})
	return stored
}
