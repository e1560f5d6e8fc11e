package replica

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/server/internal/peer"
)

// A route names the leader. Its context ends when the leader changes.
type route struct {
	leader int // 0 if there is none
	ctx    context.Context
	cancel context.CancelFunc
}

func (r *Replica) setLeader(id int) {
	next := &route{leader: id}
	next.ctx, next.cancel = context.WithCancel(r.ctx)
	if old := r.route.Swap(next); old != nil {
		old.cancel()
	}
}

// pump carries the outbox to whoever leads, and starts over from the oldest
// proposal whenever that may have lost some.
func (r *Replica) pump() {
	for r.ctx.Err() == nil {
		switch to := r.route.Load(); to.leader {
		case 0:
			<-to.ctx.Done()
		case r.cfg.ID:
			r.resend()
			r.batch(to.ctx)
		default:
			r.forward(to)
		}
	}
}

func (r *Replica) resend() {
	r.outbox.rewind()
	r.work.raise()
}

func (r *Replica) awaitWork(ctx context.Context) bool {
	select {
	case <-r.work:
		return true
	case <-ctx.Done():
		return false
	}
}

// batch is the leader's group commit: one entry is in flight, and the next
// takes everything that arrived meanwhile. An entry that Raft refuses is
// dropped, since its senders repeat whatever they do not see applied.
func (r *Replica) batch(ctx context.Context) {
	defer r.inbox.discard()
	var scratch []byte
	for r.awaitWork(ctx) {
		entry := appendEntryHeader(scratch[:0], time.Now())
		empty := len(entry)
		entry, moreOwn := r.outbox.take(entry)
		entry, more := r.inbox.take(entry)
		if scratch = entry; moreOwn || more {
			r.work.raise()
		}
		if len(entry) > empty {
			r.committed.clear()
			// The future is not awaited: it never completes if Raft stops first.
			r.raft.Apply(append([]byte(nil), entry...), 0)
			r.committed.wait(ctx, raftTimeout)
		}
	}
}

// forward streams the outbox, and news of sessions, to another member.
func (r *Replica) forward(to *route) {
	var delay redial
	for suspected := false; ; {
		conn, err := r.connect(to.ctx, to.leader)
		if err == nil {
			r.resend()
			r.stream(to.ctx, conn)
		} else if errors.Is(err, errRefused) && !suspected {
			suspected = true
			r.tasks.Go(func() { r.replaceLeader(to.leader) })
		}
		if !pause(to.ctx, delay.next()) {
			return
		}
	}
}

func (r *Replica) stream(ctx context.Context, conn *peer.Conn) {
	defer conn.Close()
	r.upstream.Store(conn)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	r.tasks.Go(func() {
		_, _ = conn.Receive() // the leader sends nothing, so this is the end of the stream
		cancel()
		conn.Close()
	})
	var buf []byte
	for r.awaitWork(ctx) {
		var more bool
		if buf, more = r.outbox.take(buf[:0]); more {
			r.work.raise()
		}
		if len(buf) > 0 && conn.Send(&peer.Message{Kind: peer.Forward, Data: buf}) != nil {
			return
		}
		if buf = r.office.takeHeard(buf[:0]); len(buf) > 0 && conn.Send(&peer.Message{Kind: peer.Touch, Data: buf}) != nil {
			return
		}
	}
}

// inboxBytes is the backlog at which the leader stops reading from followers.
const inboxBytes = 8 * batchBytes

// The inbox holds the parcels that wait for the leader's next entry.
type inbox struct {
	room signal

	mu      sync.Mutex
	parcels [][]byte
	size    int
}

// submit queues parcels for the log, and reports whether there is room for more.
// A member that does not lead drops them.
func (r *Replica) submit(parcels []byte) (room bool) {
	if !r.leads() {
		return true
	}
	defer r.work.raise()
	in := &r.inbox
	in.mu.Lock()
	defer in.mu.Unlock()
	in.parcels = append(in.parcels, parcels)
	in.size += len(parcels)
	return in.size < inboxBytes
}

func (in *inbox) take(b []byte) (_ []byte, more bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	n := 0
	for start := len(b); n < len(in.parcels) && len(b)-start < batchBytes; n++ {
		b = append(b, in.parcels[n]...)
		in.size -= len(in.parcels[n])
	}
	rest := copy(in.parcels, in.parcels[n:])
	clear(in.parcels[rest:])
	in.parcels = in.parcels[:rest]
	in.room.raise()
	return b, rest > 0
}

func (in *inbox) full() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.size >= inboxBytes
}

func (in *inbox) discard() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.parcels, in.size = nil, 0
}
