package tree

import (
	"cmp"
	"crypto/subtle"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A Session is the replicated state of a client's session.
type Session struct {
	ID       int64 // the zxid that opened it; 0 marks a free slot
	Timeout  time.Duration
	Password [wire.PasswordSize]byte

	// Generation counts the connections that have taken the session. Only the
	// latest may write; otherwise a create that waited on a cut-off member could
	// land after the client had reconnected and looked for it.
	Generation int64

	// Commands counts the commands applied for the session. An expiry that was
	// decided before the latest of them is void.
	Commands int64
}

// A liveSession is the index entry of a session.
type liveSession struct {
	slot       ref
	ephemerals map[ref]struct{}
}

func (s *Session) digest() uint64 { return mix(hashText(string(s.Password[:])), s.ID) }

// Session returns the live session with the given id.
func (t *Tree) Session(id int64) (Session, bool) {
	if l := t.live[id]; l != nil {
		return *t.sessions.at(l.slot), true
	}
	return Session{}, false
}

// Sessions yields the live sessions, in no defined order.
func (t *Tree) Sessions() iter.Seq[Session] {
	return func(yield func(Session) bool) {
		for _, s := range t.sessions.slots() {
			if s.ID != 0 && !yield(*s) {
				return
			}
		}
	}
}

func (t *Tree) addSession(s Session) {
	t.live[s.ID] = &liveSession{t.sessions.add(s), map[ref]struct{}{}}
	t.digest += s.digest()
}

func (t *Tree) openSession(timeout time.Duration, password []byte) {
	t.zxid++
	s := Session{ID: t.zxid, Timeout: timeout, Generation: 1}
	copy(s.Password[:], password)
	t.addSession(s)
	t.txn.report(Opened, &s)
}

func (t *Tree) resumeSession(id int64, timeout time.Duration, password []byte) {
	l := t.live[id]
	if l == nil || subtle.ConstantTimeCompare(t.sessions.at(l.slot).Password[:], password) != 1 {
		t.txn.Err = wire.ErrSessionExpired
		return
	}
	s := t.sessions.edit(l.slot)
	s.Timeout = timeout
	s.Generation++
	s.Commands++
	t.txn.report(Resumed, s)
}

func (t *Tree) expireSession(id, commands int64) {
	if s, ok := t.Session(id); ok && s.Commands == commands {
		t.zxid++
		t.endSession(id)
	}
}

// endSession deletes a live session and its ephemerals, oldest first, so that
// every member sends the same events in the same order.
func (t *Tree) endSession(id int64) {
	l := t.live[id]
	for _, r := range t.oldestFirst(slices.Collect(maps.Keys(l.ephemerals))) {
		t.deleteNode(r)
	}
	s := t.sessions.at(l.slot)
	t.txn.report(Ended, s)
	t.digest -= s.digest()
	t.sessions.remove(l.slot)
	delete(t.live, id)
}

// oldestFirst sorts nodes by czxid and then by path.
func (t *Tree) oldestFirst(nodes []ref) []ref {
	slices.SortFunc(nodes, func(a, b ref) int {
		m, n := t.nodes.at(a), t.nodes.at(b)
		if m.czxid != n.czxid {
			return cmp.Compare(m.czxid, n.czxid)
		}
		return strings.Compare(m.path(), n.path())
	})
	return nodes
}
