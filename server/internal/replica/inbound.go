package replica

import (
	"errors"
	"net"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// maxPeerConns bounds the connections on the peer port. Each member needs about three.
const maxPeerConns = 1024

func (r *Replica) accept() {
	slots := make(semaphore, maxPeerConns)
	for slots.enter(r.ctx) {
		raw, err := r.cfg.Peers.Accept()
		if err != nil {
			slots.leave()
			if errors.Is(err, net.ErrClosed) || !pause(r.ctx, tick) {
				return
			}
			continue
		}
		r.tasks.Go(func() {
			defer slots.leave()
			if conn, err := peer.Server(r.ctx, raw, r.cfg.TLS); err == nil {
				defer conn.Close()
				r.serve(conn)
			}
		})
	}
}

// serve greets a peer, and if both belong to one ensemble does what it has come for.
func (r *Replica) serve(conn *peer.Conn) {
	if len(conn.Peer.Founders) > 0 && len(r.store.State().Founders) == 0 {
		// Probably the first candidate. Joining now saves it a timeout.
		r.poke.raise()
		r.running.wait(r.ctx, raftTimeout/2)
	}
	if conn.Greet(r.hello()) != nil || r.admit(conn.Peer) != nil || !r.running.await(r.ctx) {
		return
	}
	// After a failure the kind is 0. A failure further on shows to the peer, which tries again.
	switch kind, data, _ := conn.Receive(); kind {
	case peer.Control, peer.Bulk:
		r.converse(lane{conn.Peer.ID, kind}, conn, false)
	case peer.Snapshot:
		_ = r.receiveSnapshot(conn, uint64(wire.NewDecoder(data).Int64()))
	case peer.Ask:
		_ = r.answerAsk(conn, data)
	}
}

// takeIn takes in a message from a link. It is for the caller to drive.
func (r *Replica) takeIn(from int, kind peer.Kind, data []byte) error {
	switch kind {
	case peer.Control, peer.Bulk:
	case peer.Raft:
		m, err := peer.DecodeRaft(data)
		if err != nil || int(m.GetFrom()) != from || int(m.GetTo()) != r.cfg.ID || from == r.cfg.ID {
			return peer.ErrMalformed
		}
		r.locked(func() { r.step(m) })
	case peer.Notice:
		r.locked(func() { r.hearNotice(data) })
	case peer.Forward:
		if !wholeParcels(data) {
			return peer.ErrMalformed
		}
		r.locked(func() { r.submit(data) })
	case peer.Touch:
		r.office.hear(data)
	default:
		return peer.ErrMalformed
	}
	return nil
}
