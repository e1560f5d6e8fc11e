package replica

import (
	"bytes"
	"fmt"
	"log/slog"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// The core is Raft, and what is on its way in and out. Raft has no goroutine of
// its own: whoever has news for it takes mu, and sends what comes of the news.
// Nothing that holds mu waits for the network, a sync or the tree. It may read the log.
type core struct {
	mu   sync.Mutex
	node *raft.RawNode

	last, commit uint64        // indexes in the log
	lastSize     int           // of the last entry
	unheard      time.Duration // since the leader's last heartbeat
	notice       position      // the leader's latest
	inbox        []byte        // on the leader, parcels for the next entries
	scratch      []byte
	links        map[lane]*link
	transfers    map[int]uint64 // the snapshots being sent: their indexes, by member
	offered      *image         // the snapshot that Raft is being asked to take
	restored     uint64         // the index of the last one that it took

	writes   []write       // for the disk
	applies  []*pb.Message // for the machine
	applying bool          // a goroutine has an earlier batch of those
}

// A view says who leads, as far as the member knows.
type view struct {
	leader int // 0 if there is none
	term   uint64
}

func (r *Replica) leader() int { return r.view.Load().leader }
func (r *Replica) leads() bool { return r.leader() == r.cfg.ID }

// startRaft loads the snapshot, and has Raft carry on from there.
func (r *Replica) startRaft(founded bool) error {
	if err := r.loadSnapshot(); err != nil {
		return err
	}
	r.drive(func() {
		var err error
		r.node, err = raft.NewRawNode(&raft.Config{
			ID: uint64(r.cfg.ID), Storage: storage{r}, Applied: r.store.Snapshot().Index, AsyncStorageWrites: true,
			HeartbeatTick: int(tick / raftTick), ElectionTick: int(raftTimeout / raftTick),
			PreVote: true, CheckQuorum: true, StepDownOnRemoval: true, DisableProposalForwarding: true,
			MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 32, MaxInflightBytes: 16 << 20, MaxCommittedSizePerReady: 4 << 20,
			Logger: &raft.DefaultLogger{Logger: slog.NewLogLogger(r.log.Handler(), slog.LevelDebug)},
		})
		if err != nil {
			panic(err)
		}
		r.view.Store(&view{term: r.store.State().Term})
		r.commit = r.node.BasicStatus().GetCommit()
		for _, m := range r.members() {
			if m.ID != r.cfg.ID {
				r.want(m.ID) // so that a leader need not wait to dial again
			}
		}
		if founded || countVoters(r.members()) == 1 { // nobody else will, so there is no timeout to wait for
			r.campaign()
		}
	})
	close(r.running)
	return nil
}

// locked runs f with the core locked, unless the member has stopped. Raft
// panics when it cannot read the log or finds an invariant broken, and that
// stops only this member.
func (r *Replica) locked(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer func() {
		if p := recover(); p != nil {
			r.stop(fmt.Errorf("raft: %v\n%s", p, debug.Stack()))
		}
	}()
	if r.ctx.Err() == nil {
		f()
	}
}

// drive is locked for an f that has news, and passes on all that follows from it.
func (r *Replica) drive(f func()) { r.turn(f, false) }

// driveAndApply is drive for a caller that holds no lock and would otherwise go
// to sleep. Applying what is committed itself saves waking another thread.
func (r *Replica) driveAndApply(f func()) {
	if batch := r.turn(f, true); batch != nil {
		r.apply(batch)
	}
}

func (r *Replica) turn(f func(), mayApply bool) (own []*pb.Message) {
	r.locked(func() {
		f()
		for more := true; more; more = r.node.HasReady() {
			r.takeReady()
			r.commitOnNotice()
			r.pump()
		}
		r.sendNotices()
		r.flushLinks()
		if r.applying || len(r.applies) == 0 {
			return
		}
		batch := r.applies
		if r.applies, r.applying = nil, true; mayApply && len(r.writes) == 0 { // the disk must not wait
			own = batch
		} else {
			r.tasks.Go(func() { r.apply(batch) })
		}
	})
	return own
}

// takeReady hands Raft's output to the disk, the machine and the links.
func (r *Replica) takeReady() {
	if !r.node.HasReady() {
		return
	}
	rd := r.node.Ready()
	now, commit := *r.view.Load(), r.commit
	if rd.SoftState != nil {
		now.leader = int(rd.Lead)
	}
	if rd.HardState != nil {
		now.term, r.commit = rd.GetTerm(), rd.GetCommit()
	}
	if n := len(rd.Entries); n > 0 {
		r.last, r.lastSize = rd.Entries[n-1].GetIndex(), len(rd.Entries[n-1].Data)
	}
	r.see(now)
	for _, m := range rd.Messages {
		switch {
		case m.GetType() == pb.MsgStorageAppend:
			r.queueWrite(m, rd.MustSync)
		case m.GetType() == pb.MsgStorageApply:
			r.applies = append(r.applies, m)
		case m.GetType() == pb.MsgApp && len(m.Entries) == 0 && r.commit > commit: // a notice has said it
		default:
			r.send(m)
		}
	}
}

// see takes note of a change of leader or term, which may have lost proposals.
func (r *Replica) see(now view) {
	if now == *r.view.Load() {
		return
	}
	r.view.Store(new(now))
	r.inbox, r.unheard = nil, 0
	r.outbox.rewind()
	if now.leader != 0 && !r.standalone() {
		r.elections.Add(1)
		r.tasks.Go(func() { r.log.Info("leader elected", "leader", now.leader, "term", now.term) })
	}
}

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
