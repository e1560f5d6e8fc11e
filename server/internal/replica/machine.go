package replica

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/store"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// The machine is the replicated state: the tree, and what it takes to apply
// each proposal to it once.
type machine struct {
	applied atomic.Uint64 // ledger.Index, for those without the lock

	mu sync.RWMutex
	ledger
	tree    *tree.Tree
	digests [256]checkpoint
}

// A ledger is the state beside the tree. Snapshots hold it as JSON.
type ledger struct {
	Index, Term uint64          // of the last entry
	Clock       int64           // its time in Unix milliseconds
	Members     []member.Member // by ID; replaced, never changed
	Senders     map[int]sender
}

// A sender is the current incarnation of a member.
type sender struct{ Nonce, Incarnation, Next uint64 }

// A checkpoint lets members compare their trees while writes go on.
type checkpoint struct{ index, digest uint64 }

func (m *machine) advance(index, term uint64) {
	m.Index, m.Term = index, term
	m.digests[index%uint64(len(m.digests))] = checkpoint{index, m.tree.Digest()}
	m.applied.Store(index)
}

// keepApplying applies the batches that whoever learnt of their commit could not.
func (r *Replica) keepApplying() {
	for {
		select {
		case batch := <-r.unapplied:
			r.apply(batch)
		case <-r.ctx.Done():
			return
		}
	}
}

// apply applies a batch of committed entries. Only one runs at a time.
func (r *Replica) apply(batch []*pb.Message) {
	for _, m := range batch {
		for _, e := range m.Entries {
			if err := r.applyCommitted(e); err != nil {
				r.stop(fmt.Errorf("log entry %d: %w", e.GetIndex(), err))
				return
			}
		}
	}
	r.listener.Flush()
	r.drive(func() {
		r.applying = false
		for _, m := range batch {
			r.respond(m.Responses)
		}
	})
}

// applyCommitted applies an entry, and tells Raft if it changes the membership.
func (r *Replica) applyCommitted(e *pb.Entry) error {
	change, members, err := r.applyEntry(e)
	if change == nil {
		return err
	}
	err = r.fail(r.store.Update(func(s *store.State) { s.LastChange = e.GetIndex() }))
	r.drive(func() {
		if e.GetIndex() > r.restored { // else Raft has a later membership from a snapshot
			r.node.ApplyConfChange(change)
			r.membership.Store(&members)
		}
	})
	return err
}

// applyEntry returns the change of membership that e makes, if any, and its result.
func (r *Replica) applyEntry(e *pb.Entry) (change *pb.ConfChange, _ []member.Member, err error) {
	m := &r.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case e.GetIndex() <= m.Index: // a snapshot has overtaken it
		return nil, nil, nil
	case e.GetType() == pb.EntryConfChange:
		change = r.applyChange(e.Data)
	case len(e.Data) > 0: // else it opens a term
		err = r.applyParcels(e)
	}
	if err == nil {
		m.advance(e.GetIndex(), e.GetTerm())
	}
	return change, m.Members, err
}

// applyChange carries out a change of membership. Its context is the member, in JSON.
func (r *Replica) applyChange(data []byte) *pb.ConfChange {
	var subject member.Member
	m, change := &r.machine, new(pb.ConfChange)
	if proto.Unmarshal(data, change) != nil || json.Unmarshal(change.Context, &subject) != nil {
		return nil // as on every member
	}
	m.Members = slices.DeleteFunc(slices.Clone(m.Members), func(old member.Member) bool { return old.ID == subject.ID })
	if change.GetType() != pb.ConfChangeRemoveNode {
		m.Members = sortedByID(append(m.Members, subject))
	}
	r.listener.Changed(m.tree.SetConfig(m.Clock, configText(m.Members)))
	return change
}

func (r *Replica) applyParcels(e *pb.Entry) error {
	m, d := &r.machine, wire.NewDecoder(e.Data)
	now, err := readEntryHeader(d)
	if err != nil {
		return err
	}
	m.Clock = now
	for d.Len() > 0 && d.Err() == nil {
		switch p := readParcel(d); {
		case p.kind == parcelBegin:
			r.applyBegin(p, e.GetIndex())
		case p.kind == parcelProposals:
			r.applyProposals(p)
		case p.kind == parcelOffice && p.stamp == e.GetTerm():
			for cmds := wire.NewDecoder(p.commands); cmds.Len() > 0 && cmds.Err() == nil; {
				r.listener.Changed(m.tree.Apply(now, cmds.Buffer()))
			}
		}
	}
	return nil
}

func (r *Replica) applyBegin(p parcel, index uint64) {
	m := &r.machine
	switch current, ok := m.Senders[p.member]; {
	case ok && current.Nonce == p.stamp: // a repeat
		return
	case ok && current.Incarnation == index: // a second in one entry would share the first one's name
		if p.member == r.cfg.ID {
			r.outbox.rewind()
		}
		return
	}
	m.Senders[p.member] = sender{Nonce: p.stamp, Incarnation: index}
	switch {
	case p.member != r.cfg.ID:
	case r.outbox.begin(p.stamp, index):
		r.tasks.Go(r.caughtUp)
	case r.Serving():
		r.reset() // a late parcel of an earlier life displaced this one
	}
}

func (r *Replica) applyProposals(p parcel) {
	m := &r.machine
	from, ok := m.Senders[p.member]
	if !ok || from.Incarnation != p.stamp {
		return
	}
	own := p.member == r.cfg.ID && p.stamp == r.outbox.incarnation.Load()
	cmds := wire.NewDecoder(p.commands)
	for n := p.first; n <= from.Next && cmds.Len() > 0 && cmds.Err() == nil; n++ {
		if cmd := cmds.Buffer(); n == from.Next {
			from.Next++
			res := m.tree.Apply(m.Clock, cmd)
			r.listener.Changed(res)
			if !own {
				continue
			}
			if w := r.outbox.pop(); w != nil {
				w.Applied(m.tree, res)
			}
		}
	}
	m.Senders[p.member] = from
}

// reset drops the member's clients and proposals, and starts a new incarnation.
// The tree must be write-locked.
func (r *Replica) reset() {
	r.listener.Reset()
	r.outbox.restart(r.cfg.ID)
}
