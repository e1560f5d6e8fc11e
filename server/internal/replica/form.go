package replica

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// A record says whose data directory this is. It is stored as JSON beside
// Raft's term.
type record struct {
	ID         int
	Standalone bool
	Birth      uint64   // tells this directory from a wiped one with the same ID
	Founders   []uint64 // the births of the ensemble's first voters
	MayVote    bool     // a founder, or has once caught up
}

type identity struct {
	mayVote atomic.Bool
	stored  atomic.Pointer[record]
	seed    string // the hash of the seed file, if there is one
}

var (
	keyIdentity = []byte("Identity")
	keyTerm     = []byte("CurrentTerm") // Raft's own key
)

func (r *Replica) loadIdentity() (err error) {
	rec := record{ID: r.cfg.ID, Standalone: r.standalone(), Birth: rand.Uint64()}
	if data, _ := r.store.State.Get(keyIdentity); len(data) > 0 { // the only error is that it is absent
		if err := json.Unmarshal(data, &rec); err != nil {
			return fmt.Errorf("the state file in %s: %w", r.cfg.Dir, err)
		}
	}
	const move = "to move the data, take `paddock backup` and `paddock restore` it into an empty directory"
	switch {
	case len(rec.Founders) == 0:
		rec.ID, rec.Standalone = r.cfg.ID, r.standalone()
		if r.me.seed, err = seedHash(r.cfg.FS, r.cfg.Dir); err != nil {
			return err
		}
		if r.standalone() { // nobody has to hear of its birth, so founding stores it
			r.me.stored.Store(&rec)
			return nil
		}
	case rec.Standalone && !r.standalone():
		return fmt.Errorf("%s belongs to a standalone server, but the configuration lists an ensemble; %s", r.cfg.Dir, move)
	case !rec.Standalone && r.standalone():
		return fmt.Errorf("%s belongs to member %d of an ensemble, but the configuration lists none; %s", r.cfg.Dir, rec.ID, move)
	case rec.ID != r.cfg.ID:
		return fmt.Errorf("%s belongs to member %d, but myid says %d", r.cfg.Dir, rec.ID, r.cfg.ID)
	}
	return r.saveIdentity(rec)
}

func (r *Replica) saveIdentity(rec record) error {
	data, err := json.Marshal(rec)
	if err == nil {
		err = r.store.State.Set(keyIdentity, data)
	}
	if err == nil {
		r.me.stored.Store(&rec)
		r.me.mayVote.Store(rec.MayVote)
	}
	return err
}

// caughtUp runs when the member has applied a proposal of its own, and so holds
// every write that was acknowledged before it started.
func (r *Replica) caughtUp() {
	if rec := *r.me.stored.Load(); !rec.MayVote {
		rec.MayVote = true
		_ = r.fail(r.saveIdentity(rec))
	}
	r.readyOnce.Do(func() { close(r.ready) })
}

func (r *Replica) hello() peer.Hello {
	rec := r.me.stored.Load()
	term, _ := r.store.State.GetUint64(keyTerm) // absent is 0
	return peer.Hello{ID: r.cfg.ID, Birth: rec.Birth, Founders: rec.Founders, Term: term, Seed: r.me.seed, Members: r.members()}
}

// admit returns nil if the peer belongs to this member's ensemble.
func (r *Replica) admit(h peer.Hello) error {
	switch own := r.me.stored.Load().Founders; {
	case len(own) == 0 || len(h.Founders) == 0:
		return fmt.Errorf("member %d has not joined yet", h.ID)
	case !slices.Equal(own, h.Founders):
		return fmt.Errorf("member %d has the data of another ensemble", h.ID)
	}
	return nil
}

// join returns once the member belongs to an ensemble, and reports whether it
// has just founded it.
func (r *Replica) join() (founded bool, err error) {
	var delay redial
	for reported := time.Now().Add(-9 * time.Second); len(r.me.stored.Load().Founders) == 0; {
		hellos, absent := r.poll()
		if slices.ContainsFunc(hellos, func(h peer.Hello) bool { return len(h.Founders) > 0 }) {
			err = r.adopt(hellos)
		} else if len(absent) == 0 || r.cfg.FormWithMajority && len(hellos) > len(absent) {
			founded, err = r.found(hellos)
		}
		if err != nil || len(r.me.stored.Load().Founders) > 0 {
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
	founder, rec := hellos[0], *r.me.stored.Load()
	for _, h := range hellos {
		if h.Seed != "" && founder.Seed != "" && h.Seed != founder.Seed {
			return false, fmt.Errorf("members %d and %d were given different data; import or restore on one member, and start the others empty", founder.ID, h.ID)
		}
		if (h.Seed == founder.Seed && h.ID < founder.ID) || len(h.Seed) > len(founder.Seed) {
			founder = h
		}
		rec.Founders = append(rec.Founders, h.Birth)
	}
	if founder.ID != r.cfg.ID {
		return false, nil
	}
	members := slices.Clone(r.cfg.Members)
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
	rec.MayVote = true
	return true, r.saveIdentity(rec)
}

// adopt joins an ensemble that exists, once that is safe. A member that was not
// there at the founding may be a wiped voter, which has forgotten its votes and
// its log. It does not vote until it has caught up; and it first learns the
// term from enough voters to overlap any quorum, so that it never helps a
// deposed leader to commit.
func (r *Replica) adopt(hellos []peer.Hello) error {
	rec := *r.me.stored.Load()
	hellos = slices.DeleteFunc(hellos, func(h peer.Hello) bool { return len(h.Founders) == 0 })
	rec.Founders = hellos[0].Founders
	rec.MayVote = slices.Contains(rec.Founders, rec.Birth)
	if r.me.seed != "" && !rec.MayVote {
		return fmt.Errorf("%s holds imported or restored data, but member %d already belongs to an ensemble; empty the data directories of all other members", r.cfg.Dir, hellos[0].ID)
	}
	term, needed := uint64(0), 0
	for _, h := range hellos {
		if !slices.Equal(h.Founders, rec.Founders) {
			return fmt.Errorf("members %d and %d have the data of different ensembles", hellos[0].ID, h.ID)
		}
		if n := countVoters(h.Members); !rec.MayVote && slices.ContainsFunc(h.Members, r.isOwnVote) {
			needed = max(needed, n-n/2)
		}
		term = max(term, h.Term)
	}
	if len(hellos) < needed {
		return nil
	}
	if !rec.MayVote {
		if err := r.store.State.SetUint64(keyTerm, term); err != nil {
			return err
		}
	}
	return r.saveIdentity(rec)
}

func countVoters(members []member.Member) (n int) {
	for _, m := range members {
		if !m.Observer {
			n++
		}
	}
	return n
}
