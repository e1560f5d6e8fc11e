package replica

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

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
// hands that last step to a successor, which spares the ensemble an election.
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
	others, stored := slices.DeleteFunc(now.Members, r.isOwnVote), r.stored()
	slices.SortFunc(others, func(a, b member.Member) int { return cmp.Compare(stored[a.ID], stored[b.ID]) })
	for _, m := range others {
		if to := find(target, m.ID); to == nil {
			err = r.amend(ctx, m.ID, nil)
		} else if to.Observer && !m.Observer {
			err = r.amend(ctx, m.ID, to)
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

// plan returns the membership that c asks for, if the ensemble can work with it.
func (r *Replica) plan(ctx context.Context, now []member.Member, c Change) ([]member.Member, error) {
	target := slices.DeleteFunc(slices.Concat(slices.DeleteFunc(slices.Clone(now), func(m member.Member) bool {
		return c.Replace || find(c.Join, m.ID) != nil
	}), c.Join), func(m member.Member) bool { return slices.Contains(c.Leave, m.ID) })
	if !r.leads() || !slices.ContainsFunc(now, r.isOwnVote) {
		return nil, errors.New("this member no longer leads")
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
		case m.ID == r.cfg.ID || await(ctx, raftTimeout, func() bool { return r.stored()[m.ID] > 0 }): // a new leader has yet to hear from it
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
	await(ctx, peer.Timeout, func() bool {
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
	moved := m
	moved.Observer = old == nil || old.Observer
	if err := r.amend(ctx, m.ID, &moved); err != nil || m.Observer || !moved.Observer {
		return err
	}
	// A member serves only once it has caught up, and only then votes.
	var down time.Time
	caughtUp := await(ctx, askTimeout, func() bool {
		ctx, cancel := context.WithTimeout(ctx, peer.Timeout)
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
	return r.amend(ctx, m.ID, &m)
}

// amend makes to the member id, or with nil removes it, and waits until that is
// applied. Raft ignores a change while it has another to apply, so it is repeated.
func (r *Replica) amend(ctx context.Context, id int, to *member.Member) error {
	kind, subject := pb.ConfChangeRemoveNode, member.Member{ID: id}
	if to != nil {
		if kind, subject = pb.ConfChangeAddNode, *to; to.Observer {
			kind = pb.ConfChangeAddLearnerNode
		}
	}
	data, err := json.Marshal(subject)
	if err != nil {
		return err
	}
	term := r.view.Load().term
	if !await(ctx, patience, func() (done bool) {
		r.drive(func() {
			is := find(r.members(), id)
			if done = is == nil && to == nil || is != nil && to != nil && *is == *to; !done && r.view.Load().term == term {
				_ = r.node.ProposeConfChange(&pb.ConfChange{Type: &kind, NodeId: new(uint64(id)), Context: data})
			}
		})
		return done
	}) {
		return errors.New("a step of the change was not committed in time; list the members to see how far it got")
	}
	return nil
}

// transfer hands over leadership, to id or with 0 to the voter that is most up
// to date, and returns the new leader once it is known.
func (r *Replica) transfer(ctx context.Context, id int) (leader int, err error) {
	if id == 0 {
		stored := r.stored()
		for _, m := range r.members() {
			if !m.Observer && stored[m.ID] > stored[id] {
				id = m.ID
			}
		}
	}
	if to := find(r.members(), id); id == 0 {
		return 0, refuse(wire.ErrNewConfigNoQuorum, "no other voter is up")
	} else if to == nil || to.Observer {
		return 0, refuse(wire.ErrBadArguments, "member %d is not a voter", id)
	}
	// Raft asks a successor only once, and one that has a change to apply does not
	// stand. Handing over to oneself ends an attempt, and lets writes go on.
	attempt := func(to int) {
		r.drive(func() {
			if r.leads() {
				r.node.TransferLeader(uint64(r.cfg.ID))
				r.node.TransferLeader(uint64(to))
			}
		})
	}
	if !await(ctx, 2*raftTimeout, func() bool { attempt(id); return r.leader() == id }) {
		attempt(r.cfg.ID)
		return 0, refuse(wire.ErrOperationTimeout, "member %d did not take over in time", id)
	}
	return id, nil
}

// handOver spares the ensemble an election timeout when its leader cannot go on.
func (r *Replica) handOver() {
	if _, err := r.transfer(r.ctx, 0); err != nil {
		r.log.Debug("found no successor", "reason", err)
	}
}
