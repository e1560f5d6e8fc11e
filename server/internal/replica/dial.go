package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// errRefused means that a member's host is up and nothing listens on its port.
var errRefused = errors.New("connection refused")

// greet opens a connection to the member at m's address, whether or not it
// belongs to this ensemble. The connection ends with ctx.
func (r *Replica) greet(ctx context.Context, m member.Member) (*peer.Conn, error) {
	dialCtx, cancel := context.WithTimeout(ctx, peer.Timeout/2)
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
