package replica

import (
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/peer"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

const (
	// reportDelay is how late a follower's news of a session may be. Expiry
	// waits that much longer, so that it is never early.
	reportDelay = 2 * tick
	// sweepLimit bounds the nodes that one sweep deletes.
	sweepLimit = 10_000
)

// The office is what only the leader does: it ends silent sessions, and sweeps
// away empty containers and old TTL nodes.
type office struct {
	mu    sync.Mutex
	heard map[int64]struct{} // sessions active since the last tick, or not yet reported

	// Only supervise uses these.
	term    uint64
	vigils  map[int64]*vigil
	unswept time.Duration
}

// A vigil times one session's silence. It counts ticks, so a leader that was
// paused does not wake to find every session overdue.
type vigil struct {
	seen   tree.Session
	silent time.Duration
}

func (o *office) note(ids []int64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.heard == nil && len(ids) > 0 {
		o.heard = make(map[int64]struct{}, len(ids))
	}
	for _, id := range ids {
		o.heard[id] = struct{}{}
	}
}

func (o *office) drain() map[int64]struct{} {
	o.mu.Lock()
	defer o.mu.Unlock()
	heard := o.heard
	o.heard = nil
	return heard
}

// report tells the leader of the sessions that were active here, if it is in reach.
func (r *Replica) report() {
	if r.leader() == 0 || r.leads() || !r.inTouch(r.leader()) {
		return
	}
	var ids []byte
	for id := range r.office.drain() {
		ids = wire.AppendInt64(ids, id)
	}
	if l := r.link(lane{r.leader(), peer.Control}); len(ids) > 0 {
		l.out = peer.AppendMessage(l.out, peer.Touch, ids)
	}
}

// hear takes in a follower's report.
func (o *office) hear(report []byte) {
	ids := make([]int64, len(report)/8)
	d := wire.NewDecoder(report)
	for i := range ids {
		ids[i] = d.Int64()
	}
	o.note(ids)
}

func (o *office) leave() { o.term, o.vigils = 0, nil }

// govern does one tick of the leader's work.
func (r *Replica) govern(term uint64) {
	o := &r.office
	decisions := parcel{kind: parcelOffice, member: r.cfg.ID, stamp: term}
	t := r.RLock()
	if r.machine.Term == term { // an entry of this term is applied, and so all before it
		if o.term != term { // a new leader gives every session a full timeout
			o.term, o.vigils = term, map[int64]*vigil{}
		}
		for _, cmd := range append(o.expiries(t), o.sweep(t, r.cfg.SweepInterval)...) {
			decisions.commands = wire.AppendBuffer(decisions.commands, cmd)
		}
	}
	r.RUnlock()
	if len(decisions.commands) > 0 {
		r.drive(func() { r.submit(decisions.append(nil)) })
	}
}

func (o *office) expiries(t *tree.Tree) (cmds [][]byte) {
	heard, live := o.drain(), 0
	for s := range t.Sessions() {
		live++
		v := o.vigils[s.ID]
		if v == nil {
			v = new(vigil)
			o.vigils[s.ID] = v
		}
		// Any command of a session changes it, and voids an expiry decided before.
		if _, active := heard[s.ID]; active || v.seen != s {
			*v = vigil{seen: s}
		} else if v.silent += tick; v.silent >= s.Timeout+reportDelay {
			cmds = append(cmds, tree.ExpireCommand(s))
			v.silent -= time.Second // the time to ask again, should this entry be lost
		}
	}
	if len(o.vigils) > live {
		for id := range o.vigils {
			if _, ok := t.Session(id); !ok {
				delete(o.vigils, id)
			}
		}
	}
	return cmds
}

func (o *office) sweep(t *tree.Tree, interval time.Duration) [][]byte {
	if o.unswept += tick; o.unswept < interval {
		return nil
	}
	cmds := t.SweepCommands(time.Now().UnixMilli(), sweepLimit)
	if len(cmds) < sweepLimit { // else more are due, and the next tick takes them
		o.unswept = 0
	}
	return cmds
}
