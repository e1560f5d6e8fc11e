package replica

import (
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// The machine is the replicated state: the tree, and what it takes to apply
// each proposal to it once.
type machine struct {
	applied atomic.Uint64 // Raft's own figure counts entries that are only queued
	changes atomic.Uint64 // of membership, since the member started

	mu sync.RWMutex
	ledger
	tree    *tree.Tree
	term    uint64 // of the last entry
	digests [256]checkpoint
}

// A ledger is the state beside the tree. Snapshots hold it as JSON.
type ledger struct {
	Index   uint64 // of the last entry
	Clock   int64  // its time in Unix milliseconds
	Senders map[int]sender
}

// A sender is the current incarnation of a member.
type sender struct{ Nonce, Incarnation, Next uint64 }

// A checkpoint lets members compare their trees while writes go on.
type checkpoint struct{ index, digest uint64 }

func (m *machine) init() {
	m.tree, m.Senders = tree.New(), map[int]sender{}
}

func (m *machine) advance(index uint64) {
	m.Index = index
	m.digests[index%uint64(len(m.digests))] = checkpoint{index, m.tree.Digest()}
	m.applied.Store(index)
}

// fsm is the Replica as Raft's state machine. Raft calls it from one goroutine.
type fsm struct{ *Replica }

// Apply applies one committed entry. Results reach Waiters, not Raft's futures.
func (r fsm) Apply(entry *raft.Log) any {
	if r.ctx.Err() != nil {
		return nil // an entry may have been skipped
	}
	r.links.announce(entry.Index, entry.Term)
	if err := r.applyEntry(entry); err != nil {
		r.stop(fmt.Errorf("log entry %d: %w", entry.Index, err))
	}
	r.listener.Flush()
	r.committed.raise()
	return nil
}

func (r *Replica) applyEntry(entry *raft.Log) error {
	d := wire.NewDecoder(entry.Data)
	now, err := readEntryHeader(d)
	if err != nil {
		return err
	}
	m := &r.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Clock = now
	for d.Len() > 0 && d.Err() == nil {
		switch p := readParcel(d); {
		case p.kind == parcelBegin:
			r.applyBegin(p, entry.Index)
		case p.kind == parcelProposals:
			r.applyProposals(p)
		case p.kind == parcelOffice && p.stamp == entry.Term:
			for cmds := wire.NewDecoder(p.commands); cmds.Len() > 0 && cmds.Err() == nil; {
				r.listener.Changed(m.tree.Apply(now, cmds.Buffer()))
			}
		}
	}
	if m.term != entry.Term {
		m.term = entry.Term
		r.resend() // the same member may lead again, having dropped what it was sent
	}
	m.advance(entry.Index)
	return nil
}

func (r *Replica) applyBegin(p parcel, index uint64) {
	m := &r.machine
	if current, ok := m.Senders[p.member]; ok && (current.Nonce == p.stamp || current.Incarnation == index) {
		return // a repeat; or a second in one entry, which would share the first one's name
	}
	m.Senders[p.member] = sender{Nonce: p.stamp, Incarnation: index}
	switch {
	case p.member != r.cfg.ID:
	case r.outbox.begin(p.stamp, index):
		r.work.raise()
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

// StoreConfiguration applies a committed change of membership.
func (r fsm) StoreConfiguration(index uint64, c raft.Configuration) {
	if r.ctx.Err() != nil {
		return
	}
	defer r.listener.Flush()
	m := &r.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	if text := configText(c); text != "" {
		r.listener.Changed(m.tree.SetConfig(m.Clock, text))
	}
	m.changes.Add(1)
	m.advance(index)
}

// reset drops the member's clients and proposals, and starts a new incarnation.
// The tree must be write-locked.
func (r *Replica) reset() {
	r.listener.Reset()
	r.outbox.restart(r.cfg.ID)
	r.work.raise()
}
