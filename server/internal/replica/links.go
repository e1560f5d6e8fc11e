package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// errRefused means that a member's host is up and nothing listens on its port.
var errRefused = errors.New("connection refused")

// greet opens a connection to the member at m's address, whether or not it
// belongs to this ensemble. The connection ends with ctx.
func (r *Replica) greet(ctx context.Context, m member.Member) (*peer.Conn, error) {
	dialCtx, cancel := context.WithTimeout(ctx, peer.GreetTimeout/2)
	defer cancel()
	raw, err := r.cfg.Dial(dialCtx, m.PeerAddr())
	if isRefused(err) {
		return nil, fmt.Errorf("%s: %w", m.PeerAddr(), errRefused)
	} else if err != nil {
		return nil, err
	}
	conn, err := peer.Client(ctx, raw, r.cfg.TLS, r.hello())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", m.PeerAddr(), err)
	}
	if conn.Peer.ID != m.ID {
		conn.Close()
		return nil, fmt.Errorf("%s is member %d, not member %d", m.PeerAddr(), conn.Peer.ID, m.ID)
	}
	conn.Within(0)
	return conn, nil
}

// reach is greet for a member that must belong to this ensemble.
func (r *Replica) reach(ctx context.Context, m member.Member) (*peer.Conn, error) {
	conn, err := r.greet(ctx, m)
	if err != nil {
		return nil, err
	}
	if err := r.admit(conn.Peer); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// connect reaches a member at the address in the configuration file, and else
// at the stored one, so that both editing the file and reconfig can move it.
func (r *Replica) connect(ctx context.Context, id int) (conn *peer.Conn, err error) {
	places := slices.DeleteFunc(slices.Concat(r.cfg.Members, r.members()), func(m member.Member) bool { return m.ID != id })
	err = fmt.Errorf("no address is known for member %d", id)
	for i, m := range slices.CompactFunc(places, func(a, b member.Member) bool { return a.PeerAddr() == b.PeerAddr() }) {
		conn, failure := r.reach(ctx, m)
		if failure == nil {
			return conn, nil
		}
		if i == 0 || errors.Is(err, errRefused) { // refused counts only if every address is
			err = failure
		}
	}
	return nil, err
}

// links holds the outgoing connections to the other members.
type links struct {
	mu        sync.Mutex
	byID      map[int]*link
	committed position // the last entry that this member applied
}

type position struct{ index, term uint64 }

// A link is the way to one member. Entries have a connection of their own, so
// that heartbeats and votes never queue behind them.
type link struct {
	id    int
	turn  gate            // held while data is in use
	data  *peer.Conn      // for entries, commit notices and snapshots
	spare chan *peer.Conn // for the rest

	// Guarded by links.mu.
	busy    bool      // a request is outstanding on data
	acked   position  // the last entry that the member confirmed, if made in the term of the request
	match   uint64    // the highest such entry since data was dialled
	told    uint64    // the highest commit index sent
	needs   uint64    // the oldest entry that it may still ask for
	reached time.Time // when it last answered
}

func (ls *links) to(id int) *link {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if ls.byID[id] == nil {
		if ls.byID == nil {
			ls.byID = map[int]*link{}
		}
		ls.byID[id] = &link{id: id, turn: newGate(), spare: make(chan *peer.Conn, 1)}
	}
	return ls.byID[id]
}

// update changes l's guarded fields, and sends any notice that is then due.
func (ls *links) update(l *link, change func()) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	change()
	ls.notify(l)
}

// announce tells followers at once that an entry is committed. Raft would tell
// them only with its next append, and their clients wait for that.
func (ls *links) announce(index, term uint64) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.committed = position{index, term}
	for _, l := range ls.byID {
		ls.notify(l)
	}
}

// notify sends a commit notice if l is idle. Both entries are of one term, in
// which this member led, so the earlier of them is committed and in both logs.
// The write cannot block: the member has answered, and so read, all before it.
func (ls *links) notify(l *link) {
	index := min(ls.committed.index, l.acked.index)
	if l.busy || l.acked.term != ls.committed.term || index <= l.told {
		return
	}
	l.told = index
	// The next append repeats a notice that is lost.
	_ = l.data.Send(&peer.Message{Kind: peer.Commit, Term: l.acked.term, Index: index, LogTerm: l.acked.term, Commit: index})
}

// oldestNeeded returns the oldest entry that a reachable member lacks, or 0.
func (ls *links) oldestNeeded() (index uint64) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.byID {
		inTouch := l.busy || time.Since(l.reached) < patience // a removed member's link just falls idle
		if inTouch && l.needs != 0 && (index == 0 || l.needs < index) {
			index = l.needs
		}
	}
	return index
}

// progress returns the index that a member has stored, as far as this leader
// knows, and 0 if it has not answered lately.
func (ls *links) progress(id int) uint64 {
	l := ls.to(id)
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if time.Since(l.reached) > raftTimeout {
		return 0
	}
	return l.match
}

// call sends a small request that is safe to repeat, and returns the reply.
func (r *Replica) call(id int, m *peer.Message) (peer.Message, error) {
	l := r.links.to(id)
	try := func(conn *peer.Conn) (peer.Message, error) {
		reply, err := conn.Call(m, 2*raftTimeout)
		if err == nil {
			select {
			case l.spare <- conn:
				return reply, nil
			default:
			}
		}
		conn.Close()
		return reply, err
	}
	if err := r.ctx.Err(); err != nil {
		return peer.Message{}, err
	}
	select {
	case conn := <-l.spare:
		// It may date from before the member restarted, so a failure gets a second try.
		if reply, err := try(conn); err == nil {
			return reply, nil
		}
	default:
	}
	conn, err := r.connect(r.ctx, id)
	if err != nil {
		return peer.Message{}, err
	}
	return try(conn)
}
