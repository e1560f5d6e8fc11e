package replica

import (
	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// startTransfer sends a member the machine, unless that is under way.
func (r *Replica) startTransfer(id int) {
	if _, busy := r.transfers[id]; busy || !r.leads() {
		return
	}
	r.transfers[id] = r.machine.applied.Load()
	term := r.view.Load().term
	r.tasks.Go(func() {
		if err := r.sendSnapshot(id, term); err != nil && r.ctx.Err() == nil {
			r.log.Warn("cannot send a snapshot", "member", id, "reason", err)
		}
		// After a success the member's acknowledgement moves Raft on, and it gets
		// time to arrive. Raft probes again if it has not.
		pause(r.ctx, tick)
		r.drive(func() {
			delete(r.transfers, id)
			r.node.ReportSnapshot(uint64(id), raft.SnapshotFailure)
		})
	})
}

func (r *Replica) sendSnapshot(id int, term uint64) error {
	conn, err := r.connect(r.ctx, id)
	if err != nil {
		return err
	}
	defer conn.Close()
	im, chunks := r.machine.image(), &peer.Chunks{Conn: conn}
	r.log.Info("sending a snapshot", "member", id, "entry", im.Index)
	conn.Post(peer.AppendMessage(nil, peer.Snapshot, wire.AppendInt64(nil, int64(term))))
	if err := im.write(chunks); err != nil {
		return err
	}
	if err := chunks.Close(); err != nil {
		return err
	}
	conn.Allow(askTimeout) // a peer that dies meanwhile shows by TCP's keep-alive
	_, _, err = conn.Receive()
	return err
}

// receiveSnapshot offers Raft a leader's machine, and answers when that is
// installed or turns out not to be needed.
func (r *Replica) receiveSnapshot(conn *peer.Conn, term uint64) error {
	if term == 0 || !r.receiving.try() { // one at a time, since it is held in memory
		return nil
	}
	defer r.receiving.leave()
	im, err := readImage(&peer.Chunks{Conn: conn})
	if err != nil {
		return err
	}
	r.drive(func() {
		r.offered = im
		defer func() { r.offered = nil }()
		_ = r.node.Step(&pb.Message{Type: pb.MsgSnap.Enum(), From: new(uint64(conn.Peer.ID)), Term: &term, // always nil
			Snapshot: &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &im.Index, Term: &im.Term, ConfState: confState(im.Members)}}})
		r.takeReady()
	})
	await(r.ctx, askTimeout, func() (installed bool) {
		r.locked(func() { installed = r.machine.applied.Load() >= r.restored })
		return installed
	})
	return conn.Send(peer.Reply, nil)
}
