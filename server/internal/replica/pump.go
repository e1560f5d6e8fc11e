package replica

import (
	"time"

	"go.etcd.io/raft/v3"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// smallEntry is the size of an entry with a request or two.
const smallEntry = 512

// inboxBytes is the backlog at which the leader drops parcels. Their senders
// repeat whatever they do not see applied.
const inboxBytes = 64 * batchBytes

// pump moves proposals on: the leader's into the log, and others' to the leader.
func (r *Replica) pump() {
	switch leader := r.leader(); leader {
	case 0:
	case r.cfg.ID:
		r.cutEntry()
	default:
		r.want(leader) // so that its death shows at once
		for bulk := r.link(lane{leader, peer.Bulk}); bulk.up(); {
			if r.scratch = r.outbox.take(r.scratch[:0]); len(r.scratch) == 0 {
				break
			}
			bulk.out = peer.AppendMessage(bulk.out, peer.Forward, r.scratch)
		}
	}
}

// cutEntry is the leader's group commit: an entry takes all that arrived while
// the one before was in flight. Behind a small one, a second may go at once, so
// that a lock's release does not wait for another client's request. Under load
// that would only split the batches.
func (r *Replica) cutEntry() {
	if inFlight := r.last - min(r.commit, r.last); inFlight > 1 || inFlight == 1 && r.lastSize > smallEntry {
		return
	}
	r.inbox = r.outbox.take(r.inbox)
	if len(r.inbox) == 0 || r.node.BasicStatus().LeadTransferee != raft.None {
		return
	}
	d := wire.NewDecoder(r.inbox)
	for d.Len() > 0 && len(r.inbox)-d.Len() < batchBytes {
		readParcel(d)
	}
	r.scratch = append(appendEntryHeader(r.scratch[:0], time.Now()), r.inbox[:len(r.inbox)-d.Len()]...)
	_ = r.node.Propose(r.scratch) // which copies; senders repeat what is lost
	if r.inbox = r.inbox[:copy(r.inbox, d.Rest())]; len(r.inbox) == 0 && cap(r.inbox) > 8*batchBytes {
		r.inbox, r.scratch = nil, nil // a burst is over
	}
}

// submit queues whole parcels for the log. A member that does not lead drops them.
func (r *Replica) submit(parcels []byte) {
	if r.leads() && len(r.inbox) < inboxBytes {
		r.inbox = append(r.inbox, parcels...)
	}
}
