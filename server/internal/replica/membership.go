package replica

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// A Change is a change of membership.
type Change struct {
	Join        []member.Member // new members, or new addresses and roles for present ones
	Leave       []int
	Replace     bool  // every member not in Join leaves
	FromVersion int64 // the Status.ConfigVersion that must hold, or -1
}

// Reconfigure changes the membership, one member at a time, and returns once
// this member has applied the result. A new voter must be running, and catches
// up before it votes. Errors wrap a wire.Code; wire.ErrConnectionLoss means
// that some of the steps may have been taken.
func (r *Replica) Reconfigure(ctx context.Context, c Change) error {
	v, err := r.askLeader(ctx, question{Change: &c})
	for err == nil && v.Successor != 0 {
		c.FromVersion = wire.AnyVersion
		v, err = r.ask(ctx, v.Successor, question{Change: &c})
	}
	if err == nil && slices.ContainsFunc(v.Status.Members, func(m member.Member) bool { return m.ID == r.cfg.ID }) {
		await(ctx, patience, func() bool { return r.machine.applied.Load() >= v.Status.Applied })
	}
	return err
}

// Transfer hands leadership to the voter id, or with 0 to the one that is most up to date.
func (r *Replica) Transfer(ctx context.Context, id int) error {
	_, err := r.askLeader(ctx, question{Transfer: &id})
	return err
}

// change carries out c on the leader. If c takes the leader's own vote, it
// hands that last step to a successor: a member that has logged its own removal
// never stands again, though it may be the only one whose log could win.
func (r *Replica) change(ctx context.Context, c Change) (successor int, err error) {
	if !r.changing.try() {
		return 0, refuse(wire.ErrReconfigInProgress, "another change of membership is under way")
	}
	defer r.changing.leave()
	if err := r.barrier(ctx); err != nil {
		return 0, err
	}
	now := r.Status()
	if c.FromVersion != wire.AnyVersion && c.FromVersion != now.ConfigVersion {
		return 0, refuse(wire.ErrBadVersion, "the membership is at version %x, not %x", now.ConfigVersion, c.FromVersion)
	}
	target, err := r.plan(ctx, now.Members, c)
	if err != nil {
		return 0, err
	}
	// Voters are added before any is taken away, and those that are down go
	// first, so that no step on the way lacks a quorum.
	for _, m := range target {
		if err := r.enlist(ctx, m, find(now.Members, m.ID)); err != nil {
			return 0, err
		}
	}
	others := slices.DeleteFunc(now.Members, r.isOwnVote)
	slices.SortFunc(others, func(a, b member.Member) int { return cmp.Compare(r.links.progress(a.ID), r.links.progress(b.ID)) })
	for _, m := range others {
		if to := find(target, m.ID); to == nil {
			err = r.step(ctx, func() raft.IndexFuture { return r.raft.RemoveServer(serverID(m.ID), 0, 0) })
		} else if to.Observer && !m.Observer {
			err = r.step(ctx, func() raft.IndexFuture { return r.raft.DemoteVoter(serverID(m.ID), 0, 0) })
		}
		if err != nil {
			return 0, err
		}
	}
	if !slices.ContainsFunc(target, r.isOwnVote) {
		return r.transfer(ctx, 0)
	}
	r.log.Info("membership changed", "members", target)
	return 0, nil
}

func find(members []member.Member, id int) *member.Member {
	if i := slices.IndexFunc(members, func(m member.Member) bool { return m.ID == id }); i >= 0 {
		return &members[i]
	}
	return nil
}

// plan returns the membership that c asks for, if the ensemble can work with it.
func (r *Replica) plan(ctx context.Context, now []member.Member, c Change) ([]member.Member, error) {
	target := slices.DeleteFunc(slices.Concat(slices.DeleteFunc(slices.Clone(now), func(m member.Member) bool {
		return c.Replace || find(c.Join, m.ID) != nil
	}), c.Join), func(m member.Member) bool { return slices.Contains(c.Leave, m.ID) })
	if !r.leads() || !slices.ContainsFunc(now, r.isOwnVote) {
		return nil, raft.ErrNotLeader
	} else if countVoters(target) == 0 {
		return nil, refuse(wire.ErrBadArguments, "the ensemble needs a voter")
	}
	up := 0
	for i, m := range target {
		if slices.ContainsFunc(target[:i], func(o member.Member) bool { return o.ID == m.ID || o.PeerAddr() == m.PeerAddr() }) {
			return nil, refuse(wire.ErrBadArguments, "member %d has the id or the peer address of another", m.ID)
		}
		old := find(now, m.ID)
		switch {
		case r.cfg.TLS == nil && find(now, r.cfg.ID).Loopback() && !m.Loopback():
			return nil, refuse(wire.ErrBadArguments, "member %d is not on loopback, so every member needs a secret file first", m.ID)
		case m.Observer:
		case old == nil || old.Observer:
			if err := r.knock(ctx, m); err != nil {
				return nil, refuse(wire.ErrNewConfigNoQuorum, "start member %d before making it a voter: %v", m.ID, err)
			}
			up++
		case m.ID == r.cfg.ID || await(ctx, raftTimeout, func() bool { return r.links.progress(m.ID) > 0 }): // a new leader has yet to hear from it
			up++
		}
	}
	if n := countVoters(target); up <= n/2 {
		return nil, refuse(wire.ErrNewConfigNoQuorum, "only %d of the %d voters would be up", up, n)
	}
	return target, nil
}

// knock checks that m is running. A script may have started it only a moment ago.
func (r *Replica) knock(ctx context.Context, m member.Member) (err error) {
	await(ctx, peer.GreetTimeout, func() bool {
		var conn *peer.Conn
		if conn, err = r.reach(ctx, m); err == nil {
			conn.Close()
		}
		return !errors.Is(err, errRefused)
	})
	return err
}

// enlist adds m, or gives it its new address, and makes it a voter if it is to be one.
func (r *Replica) enlist(ctx context.Context, m member.Member, old *member.Member) error {
	s := toServer(m)
	if old == nil || toServer(*old).Address != s.Address {
		if err := r.step(ctx, func() raft.IndexFuture { return r.raft.AddNonvoter(s.ID, s.Address, 0, 0) }); err != nil { // a voter stays one
			return err
		}
	}
	if m.Observer || old != nil && !old.Observer {
		return nil
	}
	// A member serves only once it has caught up, and only then votes.
	var down time.Time
	caughtUp := await(ctx, askTimeout, func() bool {
		ctx, cancel := context.WithTimeout(ctx, peer.GreetTimeout)
		defer cancel()
		v, err := r.ask(ctx, m.ID, question{})
		if err == nil || down.IsZero() {
			down = time.Now()
		}
		return v.Status.Role == "observer" || !r.leads() || time.Since(down) > patience
	})
	if !caughtUp || time.Since(down) > patience {
		return refuse(wire.ErrNewConfigNoQuorum, "member %d did not catch up, and stays an observer", m.ID)
	}
	return r.step(ctx, func() raft.IndexFuture { return r.raft.AddVoter(s.ID, s.Address, 0, 0) })
}

// step asks Raft for one change, and waits until it is applied. Raft's future
// is no use for that: it may never complete if the member stops.
func (r *Replica) step(ctx context.Context, request func() raft.IndexFuture) error {
	before := r.machine.changes.Load()
	request()
	if !await(ctx, patience, func() bool { return r.machine.changes.Load() > before }) {
		return errors.New("a step of the change was not committed in time; list the members to see how far it got")
	}
	return nil
}

// successor returns the other voter that is most up to date, or nil if none answers.
func (r *Replica) successor() (best *member.Member) {
	most := uint64(0)
	for _, m := range r.members() {
		if m.ID == r.cfg.ID || m.Observer {
			continue
		}
		if stored := r.links.progress(m.ID); stored > most {
			best, most = &m, stored
		}
	}
	return best
}

// transfer hands over leadership, and returns the new leader once it is known.
func (r *Replica) transfer(ctx context.Context, id int) (leader int, err error) {
	to := find(r.members(), id)
	switch {
	case id == r.cfg.ID:
		return id, nil
	case id == 0:
		if to = r.successor(); to == nil {
			return 0, refuse(wire.ErrNewConfigNoQuorum, "no other voter is up")
		}
	case to == nil || to.Observer:
		return 0, refuse(wire.ErrBadArguments, "member %d is not a voter", id)
	}
	s := toServer(*to)
	r.raft.LeadershipTransferToServer(s.ID, s.Address)
	if !await(ctx, 2*raftTimeout, func() bool { return r.route.Load().leader == to.ID }) {
		return 0, refuse(wire.ErrOperationTimeout, "member %d did not take over in time", to.ID)
	}
	return to.ID, nil
}

// handOver spares the ensemble an election timeout when its leader stops.
func (r *Replica) handOver() {
	if r.voters() > 1 {
		if _, err := r.transfer(r.ctx, 0); err != nil {
			r.log.Debug("stopping without a successor", "reason", err)
		}
	}
}

// nominate asks another voter to stand for election now. Unlike transfer it
// needs nothing from Raft, which may be stuck on the disk or out of office.
func (r *Replica) nominate() {
	to := r.successor()
	for _, m := range r.members() {
		if to == nil && m.ID != r.cfg.ID && !m.Observer {
			to = &m
		}
	}
	if to != nil {
		_, _ = r.call(to.ID, &peer.Message{Kind: peer.TimeoutNow, Term: r.raft.CurrentTerm()}) // if it fails, the timeout does it later
	}
}
