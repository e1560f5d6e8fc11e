package replica

import (
	"bytes"

	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/paddock-zk/paddock/server/internal/peer"
)

// send puts one of Raft's messages on its way.
func (r *Replica) send(m *pb.Message) {
	to := lane{int(m.GetTo()), peer.Control}
	switch m.GetType() {
	case pb.MsgSnap:
		r.startTransfer(to.member)
		return
	case pb.MsgApp:
		if _, busy := r.transfers[to.member]; busy && r.progress()[to.member].State == tracker.StateProbe {
			m.Entries = nil // it could only refuse them, ten times a second
		}
		to.kind = peer.Bulk
	case pb.MsgAppResp:
		to.kind = peer.Bulk
	case pb.MsgHeartbeatResp:
		if bytes.Equal(m.Context, fromNotice) {
			return
		}
	}
	l := r.link(to)
	l.out = peer.AppendRaft(l.out, m)
}

// step gives Raft a message from another member.
func (r *Replica) step(m *pb.Message) {
	switch m.GetType() {
	case pb.MsgPreVote, pb.MsgVote, pb.MsgTimeoutNow:
		if !r.store.State().MayVote {
			return
		}
	case pb.MsgVoteResp:
		// Raft would take office on others' votes before its own term is stored. After a
		// crash it could then lead that term again, and give one index two entries.
		if r.takeReady(); m.GetTerm() == r.view.Load().term && m.GetTerm() > r.store.State().Term {
			r.queueWrite(&pb.Message{Responses: []*pb.Message{m}}, true)
			return
		}
	case pb.MsgHeartbeat:
		// Raft takes a heartbeat's commit index on trust, and this member may
		// have lost its disk since the leader saw it store that entry.
		m.Commit, r.unheard = nil, 0
	case pb.MsgAppResp:
		// Nor does a leader ever forget what a member once stored, and so only a
		// snapshot brings back one that lacks it.
		if id := int(m.GetFrom()); m.GetReject() && m.GetTerm() == r.view.Load().term && m.GetIndex() <= r.progress()[id].Match {
			r.startTransfer(id)
			return
		}
	}
	_ = r.node.Step(m) // which refuses responses from strangers
}
