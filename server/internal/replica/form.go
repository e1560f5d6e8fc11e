package replica

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/peer"
	"github.com/paddock-zk/paddock/server/internal/store"
)

// loadIdentity checks that the data directory is this member's, or makes it so.
func (r *Replica) loadIdentity() (err error) {
	const move = "to move the data, take `paddock backup` and `paddock restore` it into an empty directory"
	switch s := r.store.State(); {
	case len(s.Founders) == 0:
	case s.Standalone && !r.standalone():
		return fmt.Errorf("%s belongs to a standalone server, but the configuration lists an ensemble; %s", r.cfg.Dir, move)
	case !s.Standalone && r.standalone():
		return fmt.Errorf("%s belongs to member %d of an ensemble, but the configuration lists none; %s", r.cfg.Dir, s.ID, move)
	case s.ID != r.cfg.ID:
		return fmt.Errorf("%s belongs to member %d, but myid says %d", r.cfg.Dir, s.ID, r.cfg.ID)
	default:
		return nil
	}
	if r.seed, err = seedHash(r.cfg.FS, r.cfg.Dir); err != nil {
		return err
	}
	// A snapshot is from a founding that was cut short, and another may have succeeded since.
	return errors.Join(r.store.RemoveSnapshot(), r.store.Update(func(s *store.State) {
		if s.ID, s.Standalone = r.cfg.ID, r.standalone(); s.Birth == 0 {
			s.Birth = rand.Uint64()
		}
	}))
}

// caughtUp runs when the member has applied a proposal of its own, and so holds
// every write that was acknowledged before it started.
func (r *Replica) caughtUp() {
	_ = r.fail(r.store.Update(func(s *store.State) { s.MayVote = true }))
	r.readyOnce.Do(func() {
		r.warnOfOtherMembers()
		close(r.ready)
	})
}

func (r *Replica) hello() peer.Hello {
	s := r.store.State()
	return peer.Hello{ID: r.cfg.ID, Birth: s.Birth, Founders: s.Founders, Term: s.Term, Seed: r.seed, Members: r.members()}
}

// admit returns nil if the peer belongs to this member's ensemble.
func (r *Replica) admit(h peer.Hello) error {
	switch own := r.store.State().Founders; {
	case len(own) == 0 || len(h.Founders) == 0:
		return fmt.Errorf("member %d has not joined yet: an empty member waits for the other voters", h.ID)
	case !slices.Equal(own, h.Founders):
		return fmt.Errorf("member %d has the data of another ensemble", h.ID)
	}
	return nil
}

// join returns once the member belongs to an ensemble, and reports whether it
// has just founded it.
func (r *Replica) join() (founded bool, err error) {
	var delay redial
	for reported := time.Now().Add(-9 * time.Second); len(r.store.State().Founders) == 0; {
		hellos, absent := r.poll()
		if slices.ContainsFunc(hellos, func(h peer.Hello) bool { return len(h.Founders) > 0 }) {
			err = r.adopt(hellos)
		} else if len(absent) == 0 || r.cfg.FormWithMajority && len(hellos) > len(absent) {
			founded, err = r.found(hellos)
		}
		if err != nil || len(r.store.State().Founders) > 0 {
			break
		}
		if time.Since(reported) >= 10*time.Second {
			reported = time.Now()
			r.log.Warn("waiting for the other voters: an empty member needs them all", "absent", errors.Join(absent...))
		}
		if !r.poke.wait(r.ctx, delay.next()) {
			return false, ErrClosed
		}
	}
	if err != nil {
		return false, err
	}
	return founded, removeSeed(r.cfg.FS, r.cfg.Dir)
}

// poll greets every listed voter, this one included, in the order of the list.
func (r *Replica) poll() (hellos []peer.Hello, absent []error) {
	if r.standalone() {
		return []peer.Hello{r.hello()}, nil
	}
	voters := slices.DeleteFunc(slices.Clone(r.cfg.Members), func(m member.Member) bool { return m.Observer })
	hellos, absent = make([]peer.Hello, len(voters)), make([]error, len(voters))
	var wg sync.WaitGroup
	for i, m := range voters {
		wg.Go(func() {
			if m.ID == r.cfg.ID {
				hellos[i] = r.hello()
			} else if conn, err := r.greet(r.ctx, m); err != nil {
				absent[i] = fmt.Errorf("member %d: %w", m.ID, err)
			} else {
				hellos[i] = conn.Peer
				conn.Close()
			}
		})
	}
	wg.Wait()
	return slices.DeleteFunc(hellos, func(h peer.Hello) bool { return h.Birth == 0 }),
		slices.DeleteFunc(absent, func(err error) bool { return err == nil })
}

// found starts a new ensemble of empty voters, if this member is the one to do
// it: the lowest with imported data, or else the lowest.
func (r *Replica) found(hellos []peer.Hello) (bool, error) {
	founder, births := hellos[0], []uint64{}
	for _, h := range hellos {
		if h.Seed != "" && founder.Seed != "" && h.Seed != founder.Seed {
			return false, fmt.Errorf("members %d and %d were given different data; import or restore on one member, and start the others empty", founder.ID, h.ID)
		}
		if (h.Seed == founder.Seed && h.ID < founder.ID) || len(h.Seed) > len(founder.Seed) {
			founder = h
		}
		births = append(births, h.Birth)
	}
	if founder.ID != r.cfg.ID {
		return false, nil
	}
	members := sortedByID(r.cfg.Members)
	if r.standalone() {
		members = []member.Member{{ID: r.cfg.ID}}
	}
	// A member often lists itself as 0.0.0.0, which only it can use.
	own := slices.IndexFunc(members, r.isOwnVote)
	for _, h := range hellos {
		if i := slices.IndexFunc(h.Members, r.isOwnVote); i >= 0 && net.ParseIP(members[own].Host).IsUnspecified() {
			members[own].Host = h.Members[i].Host
		}
	}
	if err := r.writeFirstState(members); err != nil {
		return false, err
	}
	return true, r.store.Update(func(s *store.State) { s.Founders, s.MayVote, s.Term = births, true, 1 })
}

// adopt joins an ensemble that exists, once that is safe. A member that was not
// there at the founding may be a wiped voter, which has forgotten its votes and
// its log. It does not vote until it has caught up; and it first learns the
// term from enough voters to overlap any quorum, so that it never helps a
// deposed leader to commit.
func (r *Replica) adopt(hellos []peer.Hello) error {
	rec := r.store.State()
	hellos = slices.DeleteFunc(hellos, func(h peer.Hello) bool { return len(h.Founders) == 0 })
	rec.Founders = hellos[0].Founders
	rec.MayVote = slices.Contains(rec.Founders, rec.Birth)
	if r.seed != "" && !rec.MayVote {
		return fmt.Errorf("%s holds imported or restored data, but member %d already belongs to an ensemble; empty the data directories of all other members", r.cfg.Dir, hellos[0].ID)
	}
	needed := 0
	for _, h := range hellos {
		if !slices.Equal(h.Founders, rec.Founders) {
			return fmt.Errorf("members %d and %d have the data of different ensembles", hellos[0].ID, h.ID)
		}
		if n := countVoters(h.Members); !rec.MayVote && slices.ContainsFunc(h.Members, r.isOwnVote) {
			needed = max(needed, n-n/2)
		}
		if !rec.MayVote {
			rec.Term = max(rec.Term, h.Term)
		}
	}
	if len(hellos) < needed {
		return nil
	}
	return r.store.Update(func(s *store.State) { *s = rec })
}
