package replica

import (
	"math"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/server/internal/store"
)

// A write is a request of Raft's to store something. Its responses, votes and
// acknowledgements among them, are sent only when that is durable.
type write struct {
	*pb.Message
	image *image // a leader's snapshot, which replaces the log
}

// queueWrite skips a request that has only a new commit index, which is not stored.
func (r *Replica) queueWrite(m *pb.Message, mustSync bool) {
	w := write{Message: m}
	if m.Snapshot != nil {
		w.image, r.restored = r.offered, r.offered.Index
	} else if !mustSync && (len(m.Responses) == 0 || m.Responses[0].GetType() == pb.MsgStorageAppendResp) {
		return
	}
	r.writes = append(r.writes, w)
	r.unwritten.raise()
}

// persist stores all that waits with one sync, again and again. The leader's
// entries are on their way to the followers by then, so the disks work at once.
func (r *Replica) persist() {
	for r.unwritten.await(r.ctx) {
		var batch []write
		r.locked(func() { batch, r.writes = r.writes, nil })
		r.diskSteps.Add(1)
		err := r.fail(r.write(batch))
		if r.diskSteps.Add(1); err != nil {
			return
		}
		r.driveAndApply(func() {
			for _, w := range batch {
				r.respond(w.Responses)
			}
		})
	}
}

func (r *Replica) respond(responses []*pb.Message) {
	for _, m := range responses {
		if int(m.GetTo()) == r.cfg.ID {
			_ = r.node.Step(m) // which refuses only a member that has been removed
		} else {
			r.send(m)
		}
	}
}

func (r *Replica) write(batch []write) (err error) {
	var entries []*pb.Entry
	for _, w := range batch {
		if s := r.store.State(); w.Term != nil && (s.Term != w.GetTerm() || s.Vote != w.GetVote()) {
			err = r.store.Update(func(s *store.State) { s.Term, s.Vote = w.GetTerm(), w.GetVote() })
		}
		if err == nil && w.image != nil {
			entries, err = nil, r.install(w.image)
		}
		if err != nil {
			return err
		}
		for len(w.Entries) > 0 && len(entries) > 0 && entries[len(entries)-1].GetIndex() >= w.Entries[0].GetIndex() {
			entries = entries[:len(entries)-1] // a later leader has replaced it
		}
		entries = append(entries, w.Entries...)
	}
	if len(entries) == 0 {
		return nil
	}
	if err := r.store.Log.Delete(entries[0].GetIndex(), math.MaxUint64); err != nil {
		return err
	}
	return r.store.Log.Append(entries)
}

// storage is the store as Raft reads it.
type storage struct{ *Replica }

// InitialState restores as much of the commit index as membership depends on,
// since a change counts from when it is applied. A leader logs a change only
// once the one before is committed, so that one is, whether or not it got that far here.
func (s storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	state, changes := s.store.State(), s.store.Log.Changes()
	commit := max(s.store.Snapshot().Index, state.LastChange)
	if len(changes) > 1 {
		commit = max(commit, changes[len(changes)-2])
	}
	return &pb.HardState{Term: &state.Term, Vote: &state.Vote, Commit: &commit}, confState(*s.membership.Load()), nil
}

// FirstIndex holds back the log's first entry, whose term Raft needs, unless
// the snapshot has the term of the one before.
func (s storage) FirstIndex() (uint64, error) {
	first, _ := s.store.Log.Bounds()
	if index := s.store.Snapshot().Index; first == 0 || first > index {
		return index + 1, nil
	}
	return first + 1, nil
}

func (s storage) LastIndex() (uint64, error) {
	_, last := s.store.Log.Bounds()
	return max(last, s.store.Snapshot().Index), nil
}

func (s storage) Term(index uint64) (uint64, error) {
	if snapshot := s.store.Snapshot(); index == snapshot.Index {
		return snapshot.Term, nil
	} else if term := s.store.Log.Term(index); term != 0 {
		return term, nil
	}
	return 0, raft.ErrCompacted
}

// Entries returns few at a time, since each may take a read with the core locked.
func (s storage) Entries(from, until, limit uint64) (entries []*pb.Entry, _ error) {
	for size := uint64(0); from < until && len(entries) < 64; from++ {
		e, err := s.store.Log.Entry(from)
		if err == raft.ErrCompacted { //nolint:errorlint // Raft compares it with ==.
			return nil, err
		} else if err != nil {
			return nil, s.fail(err)
		}
		if size += uint64(len(e.Data)); size > limit && len(entries) > 0 {
			break
		}
		entries = append(entries, e)
	}
	return entries, nil
}

// Snapshot only names one. What a member is sent is the machine as it is then.
func (s storage) Snapshot() (*pb.Snapshot, error) {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: new(s.store.Snapshot().Index)}}, nil
}
