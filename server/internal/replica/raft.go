package replica

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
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
		r.node, _ = raft.NewRawNode(&raft.Config{ // which fails only by panicking
			ID: uint64(r.cfg.ID), Storage: storage{r}, Applied: r.store.Snapshot().Index, AsyncStorageWrites: true,
			HeartbeatTick: int(tick / raftTick), ElectionTick: int(raftTimeout / raftTick),
			PreVote: true, CheckQuorum: true, StepDownOnRemoval: true, DisableProposalForwarding: true,
			// What is in flight to a member that lags may all be read from the disk in one turn.
			MaxSizePerMsg: 1 << 20, MaxInflightMsgs: 32, MaxInflightBytes: 4 << 20, MaxCommittedSizePerReady: 4 << 20,
			Logger: &raft.DefaultLogger{Logger: slog.NewLogLogger(r.log.Handler(), slog.LevelDebug)},
		})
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
	return context.Cause(r.ctx)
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
			r.unapplied <- batch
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
