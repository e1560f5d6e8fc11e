package replica

import (
	"errors"
	"slices"

	"github.com/paddock-zk/paddock/server/internal/peer"
)

// A lane is one of the two ways to a member. Entries and proposals take
// peer.Bulk, so that heartbeats and votes on peer.Control never queue behind them.
type lane struct {
	member int
	kind   peer.Kind
}

// A link is a lane's connection. Either side dials when it has something to
// send. If both do so at once there are two, and each side sends on its newer one.
type link struct {
	lane
	conns    []*peer.Conn // oldest first
	out      []byte       // messages, sent at the end of drive or of the dial
	wanted   bool         // to be dialled though out is empty
	dialling bool
	delay    redial
	told     position // the last notice sent
}

func (l *link) up() bool { return len(l.conns) > 0 }

func (r *Replica) link(to lane) *link {
	if r.links[to] == nil {
		r.links[to] = &link{lane: to}
	}
	return r.links[to]
}

// want has both links to a member dialled, though there is nothing to send.
func (r *Replica) want(id int) {
	r.link(lane{id, peer.Control}).wanted, r.link(lane{id, peer.Bulk}).wanted = true, true
}

// pingLinks keeps idle connections from being taken for dead ones.
func (r *Replica) pingLinks() {
	for _, l := range r.links {
		for _, conn := range l.conns {
			conn.Post(peer.AppendMessage(nil, l.kind, nil))
		}
	}
}

func (r *Replica) flushLinks() {
	for _, l := range r.links {
		switch {
		case l.up() && len(l.out) > 0:
			l.conns[len(l.conns)-1].Post(l.out)
			if l.out = l.out[:0]; cap(l.out) > peer.KeptBuffer {
				l.out = nil
			}
		case !l.up() && !l.dialling && (l.wanted || len(l.out) > 0):
			l.dialling = true
			r.tasks.Go(func() { r.dial(l) })
		}
		l.wanted = false
	}
}

// dial makes one attempt to open l. If that fails, what waited is lost.
func (r *Replica) dial(l *link) {
	conn, err := r.connect(r.ctx, l.member)
	if err == nil {
		conn.Post(peer.AppendMessage(nil, l.kind, nil))
		l.delay = redial{}
		r.converse(l.lane, conn, true)
		return
	}
	if l.delay.last == 0 && l.kind == peer.Control && r.ctx.Err() == nil {
		r.log.Warn("cannot reach a member", "member", l.member, "reason", err)
	}
	r.drive(func() {
		if l.up() {
			return // the member has dialled meanwhile
		}
		l.out = nil
		r.node.ReportUnreachable(uint64(l.member))
		if now := *r.view.Load(); now.leader == l.member && errors.Is(err, errRefused) {
			_ = r.node.ForgetLeader() // always nil
			r.tasks.Go(func() { r.replaceLeader(now) })
		}
	})
	pause(r.ctx, l.delay.next())
	r.drive(func() { l.dialling = false })
}

// converse adds conn to its link, and takes in its messages until it ends.
func (r *Replica) converse(on lane, conn *peer.Conn, dialled bool) {
	defer conn.Close()
	r.drive(func() {
		l := r.link(on)
		l.conns, l.dialling = append(l.conns, conn), l.dialling && !dialled
		r.startOver(l)
	})
	pass := r.driveAndApply
	if on.kind == peer.Control { // which must stay free for heartbeats
		pass = r.drive
	}
	for {
		kind, data, err := conn.Receive()
		if err != nil || r.takeIn(on.member, kind, data) != nil {
			break
		} else if !conn.Pending() {
			pass(func() {})
		}
	}
	r.drive(func() {
		l := r.link(on)
		l.conns = slices.DeleteFunc(l.conns, func(c *peer.Conn) bool { return c == conn })
		r.startOver(l)
		r.node.ReportUnreachable(uint64(on.member))
	})
}

// startOver has a link repeat what a change of connection may have lost.
func (r *Replica) startOver(l *link) {
	if l.told = (position{}); l.lane == (lane{r.leader(), peer.Bulk}) {
		r.outbox.rewind()
	}
}
