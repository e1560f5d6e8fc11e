package replica

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// Raft tells a follower of a commit after the follower's own answer has reached
// the leader, which costs its clients a round trip. A notice says sooner that an
// entry lacks at most this follower for a quorum, and so is committed as soon as
// the follower has stored it. Of three voters, that is when the leader has.

type position struct{ term, index uint64 }

// sendNotices tells each member of the last entry that lacks at most its copy.
func (r *Replica) sendNotices() {
	if !r.leads() {
		return
	}
	stored := make([]uint64, 0, 8) // by each voter
	r.node.WithProgress(func(_ uint64, _ raft.ProgressType, p tracker.Progress) {
		if !p.IsLearner {
			stored = append(stored, p.Match)
		}
	})
	slices.Sort(stored)
	quorum := stored[(len(stored)-1)/2:] // the majority that has the most
	r.node.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		notice := position{r.view.Load().term, quorum[0]}
		if !p.IsLearner && len(quorum) > 1 && p.Match < quorum[1] {
			notice.index = quorum[1]
		}
		if int(id) == r.cfg.ID {
			return
		}
		if l := r.link(lane{int(id), peer.Bulk}); l.up() && l.told != notice {
			l.told = notice
			r.scratch = wire.AppendInt64(wire.AppendInt64(r.scratch[:0], int64(notice.term)), int64(notice.index))
			l.out = peer.AppendMessage(l.out, peer.Notice, r.scratch)
		}
	})
}

// hearNotice keeps the later one, since an old connection may deliver late.
func (r *Replica) hearNotice(data []byte) {
	d := wire.NewDecoder(data)
	n := position{uint64(d.Int64()), uint64(d.Int64())}
	if n.term > r.notice.term || n.term == r.notice.term && n.index > r.notice.index {
		r.notice = n
	}
}

// fromNotice marks the heartbeat with which Raft is told of a commit, and which needs no answer.
var fromNotice = []byte("notice")

// commitOnNotice commits what the leader's notice and this member's disk both
// have. The entry must be of the leader's term, as Raft demands of any entry
// that is committed by counting, and that also proves it to be the leader's.
func (r *Replica) commitOnNotice() {
	now := r.view.Load()
	if r.notice.term != now.term || r.notice.index <= r.commit || now.leader == 0 {
		return
	}
	_, stored := r.store.Log.Bounds()
	if index := min(r.notice.index, stored); index > r.commit && r.store.Log.Term(index) == now.term {
		_ = r.node.Step(&pb.Message{Type: pb.MsgHeartbeat.Enum(), From: new(uint64(now.leader)), Term: &now.term, Commit: &index, Context: fromNotice})
	}
}
