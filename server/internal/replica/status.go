package replica

import (
	"context"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// Status is one member's view of itself.
type Status struct {
	ID, Leader    int    // Leader is 0 if there is none
	Role          string // standalone, leader, follower, observer, or looking while not serving
	Term          uint64
	Applied       uint64 // the index of the last log entry applied
	Elections     uint64 // leaders seen since the member started
	Zxid          int64
	Digest        uint64 // of the tree at Zxid
	ConfigVersion int64  // the zxid of the last change of membership
	Members       []member.Member
}

// Status returns the member's status. The tree must not be locked by the caller.
func (r *Replica) Status() Status {
	now := r.view.Load()
	s := Status{ID: r.cfg.ID, Leader: now.leader, Term: now.term, Elections: r.elections.Load()}
	t := r.RLock()
	s.Applied, s.Zxid, s.Digest, s.ConfigVersion = r.machine.Index, t.Zxid(), t.Digest(), t.ConfigVersion()
	r.RUnlock()
	if !r.standalone() {
		s.Members = r.members()
	}
	switch {
	case !r.Serving() || s.Leader == 0:
		s.Role = "looking"
	case r.standalone():
		s.Role = "standalone"
	case s.Leader == s.ID:
		s.Role = "leader"
	case slices.ContainsFunc(s.Members, r.isOwnVote):
		s.Role = "follower"
	default:
		s.Role = "observer"
	}
	return s
}

// A Report is what Survey learnt of one member.
type Report struct {
	Member member.Member
	Status Status
	Err    error // why the member gave no Status
	Agrees *bool // whether its tree equalled this member's at the same entry; nil if too far apart to tell
}

// Survey asks every member for its status, this one included.
func (r *Replica) Survey(ctx context.Context) []Report {
	ctx, cancel := context.WithTimeout(ctx, peer.Timeout)
	defer cancel()
	own := r.Status()
	if r.standalone() {
		own.Members = []member.Member{{ID: own.ID}}
	}
	reports := make([]Report, len(own.Members))
	var wg sync.WaitGroup
	for i, m := range own.Members {
		wg.Go(func() {
			v, err := r.ask(ctx, m.ID, question{DigestAt: own.Applied})
			reports[i] = Report{Member: m, Status: v.Status, Err: err}
			if v.Digest != nil {
				reports[i].Agrees = new(*v.Digest == own.Digest)
			}
		})
	}
	wg.Wait()
	return reports
}

// digestAt returns the tree's digest after an entry, if that is recent or comes soon.
func (r *Replica) digestAt(ctx context.Context, index uint64) *uint64 {
	m := &r.machine
	await(ctx, reportDelay, func() bool { return m.applied.Load() >= index })
	m.mu.RLock()
	defer m.mu.RUnlock()
	if c := m.digests[index%uint64(len(m.digests))]; c.index == index && index != 0 {
		return &c.digest
	}
	return nil
}

// Lags returns, on the leader, how many applied entries each other member has
// yet to store. It leaves out those that have not answered lately.
func (r *Replica) Lags() map[int]uint64 {
	lags, applied := map[int]uint64{}, r.machine.applied.Load()
	if r.standalone() || !r.Serving() || !r.leads() {
		return nil
	}
	for id, stored := range r.stored() {
		lags[id] = applied - min(stored, applied)
	}
	return lags
}

// DiskUse returns the bytes in the member's snapshot and in its log.
func (r *Replica) DiskUse() (snapshot, log int64) {
	return r.store.Snapshot().Size, r.store.Log.BytesAfter(0)
}
