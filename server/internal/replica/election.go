package replica

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/server/internal/member"
)

// keepTime runs Raft's clock. It never waits for the tree, as supervise does.
func (r *Replica) keepTime() {
	for n := 1; pause(r.ctx, raftTick); n++ {
		r.drive(func() {
			if r.store.State().MayVote {
				r.node.Tick()
			}
			if r.unheard += raftTick; r.unheard > 2*raftTimeout {
				_ = r.node.ForgetLeader() // which an observer would never do
			}
			if n%int(raftTimeout/raftTick) == 0 {
				r.pingLinks()
			}
		})
	}
}

func (r *Replica) campaign() {
	if r.store.State().MayVote {
		_ = r.node.Campaign() // always nil
	}
}

// rankDelay separates the voters' attempts to replace a dead leader. It is
// more than an election takes, so that they do not split the vote.
const rankDelay = 30 * time.Millisecond

// replaceLeader stands for election without waiting for a timeout, because the
// leader's port refuses connections: its process is gone. The other voters must
// have seen that too, or they ignore the pre-vote.
func (r *Replica) replaceLeader(dead view) {
	rivals := slices.DeleteFunc(r.members(), func(m member.Member) bool { return m.Observer || m.ID == dead.leader })
	rank := slices.IndexFunc(rivals, r.isOwnVote)
	if rank < 0 || !pause(r.ctx, time.Duration(rank)*rankDelay) {
		return
	}
	await(r.ctx, raftTimeout, func() (filled bool) {
		r.drive(func() {
			if filled = *r.view.Load() != (view{term: dead.term}); !filled {
				r.campaign()
			}
		})
		return filled
	})
}
