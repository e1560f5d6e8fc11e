package replica

import (
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/server/internal/peer"
)

// maxPeerConns bounds the connections on the peer port. Each member needs four.
const maxPeerConns = 1024

func (r *Replica) accept() {
	slots := make(gate, maxPeerConns)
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

// serve greets a peer, and if both belong to one ensemble answers its requests.
func (r *Replica) serve(conn *peer.Conn) {
	if len(conn.Peer.Founders) > 0 && !r.isRunning() {
		// Probably the first candidate. Joining now saves it a timeout.
		r.poke.raise()
		signal(r.running).wait(r.ctx, raftTimeout/2)
	}
	if conn.Greet(r.hello()) != nil || r.admit(conn.Peer) != nil {
		return
	}
	select {
	case <-r.running:
	case <-r.ctx.Done():
		return
	}
	for conn.Within(0); ; {
		m, err := conn.Receive()
		if err != nil {
			return
		}
		reply, err := r.answer(conn, &m)
		if err != nil || r.ctx.Err() != nil || reply.Kind == peer.Reply && conn.Send(&reply) != nil {
			return
		}
	}
}

// answer handles one request. The zero Message means that it gets no reply.
func (r *Replica) answer(conn *peer.Conn, m *peer.Message) (none peer.Message, err error) {
	switch m.Kind {
	case peer.Forward:
		if !wholeParcels(m.Data) {
			return none, errors.New("malformed proposals")
		}
		for room := r.submit(m.Data); !room && r.inbox.room.wait(r.ctx, tick); {
			room = !r.inbox.full()
		}
		return none, nil
	case peer.Touch:
		r.office.hear(m.Data)
		return none, nil
	case peer.Ask:
		return r.answerAsk(m.Data)
	case peer.Heartbeat:
		// Raft is busy with this leader's entries or snapshot, which may take
		// long. The member is alive all the same.
		if m.Term == r.following.Load() && m.Term == r.raft.CurrentTerm() {
			return peer.Message{Kind: peer.Reply, Term: m.Term, OK: true}, nil
		}
	case peer.Commit:
		_, err := r.deliver(conn.Peer.ID, m, nil)
		return none, err
	case peer.Snapshot:
		if !r.snapping.enter(r.ctx) {
			return none, ErrClosed
		}
		defer r.snapping.leave()
		defer conn.Within(0)
		return r.deliver(conn.Peer.ID, m, &peer.Chunks{Conn: conn})
	}
	return r.deliver(conn.Peer.ID, m, nil)
}

// deliver hands a request to Raft, one at a time, and returns the reply once
// all that it speaks for is durable.
func (r *Replica) deliver(from int, m *peer.Message, body io.Reader) (peer.Message, error) {
	if (m.Kind == peer.PreVote || m.Kind == peer.Vote || m.Kind == peer.TimeoutNow) && !r.me.mayVote.Load() {
		return peer.Message{Kind: peer.Reply}, nil
	}
	if !r.inbound.enter(r.ctx) {
		return peer.Message{}, ErrClosed
	}
	defer r.inbound.leave()
	switch m.Kind {
	case peer.Append, peer.Commit, peer.Snapshot:
		return r.follow(from, m, body)
	case peer.TimeoutNow:
		if m.Term < r.raft.CurrentTerm() { // it was held up, and would depose a later leader
			return peer.Message{Kind: peer.Reply}, nil
		}
	}
	reply, err := r.process(from, m, nil)
	if m.Kind == peer.Vote && reply.OK {
		r.votedFor = from
	}
	return reply, err
}

// follow takes in a leader's entries, commit notice or snapshot.
func (r *Replica) follow(from int, m *peer.Message, body io.Reader) (reply peer.Message, err error) {
	r.following.Store(m.Term)
	defer r.following.Store(0)
	r.votedFor = 0
	if m.Kind == peer.Snapshot {
		reply, err = r.receiveSnapshot(from, m, body)
	} else {
		r.skipCompacted(m)
		reply, err = r.process(from, m, nil)
	}
	if err == nil && reply.OK && m.Kind != peer.Commit {
		err = r.disk.flushAll() // a former leader may have had the entries already, unsynced
	}
	return reply, err
}

// skipCompacted cuts from an append the entries that this member has applied
// and dropped. Raft would refuse the append for want of the previous entry,
// which must match, being committed.
func (r *Replica) skipCompacted(m *peer.Message) {
	applied := r.machine.applied.Load()
	if first, _ := r.disk.FirstIndex(); m.Index <= applied && (first == 0 || m.Index < first) {
		m.Entries = m.Entries[min(applied-m.Index, uint64(len(m.Entries))):]
		m.Index, m.LogTerm = 0, 0
	}
}

// receiveSnapshot installs a snapshot, unless this member already has all that
// it covers. Installing empties the log, and with it later entries that the
// leader may be counting on. The caller holds inbound, so none arrives between
// the test and the installation.
func (r *Replica) receiveSnapshot(from int, m *peer.Message, body io.Reader) (peer.Message, error) {
	var entry raft.Log
	if m.Index <= r.machine.applied.Load() || r.disk.GetLog(m.Index, &entry) == nil && entry.Term == m.LogTerm {
		if _, err := io.Copy(io.Discard, body); err != nil {
			return peer.Message{}, err
		}
		return r.process(from, &peer.Message{Kind: peer.Append, Term: m.Term}, nil)
	}
	r.log.Info("receiving a snapshot", "leader", from, "bytes", m.Size)
	reply, err := r.process(from, m, body)
	if err == nil && reply.OK {
		err = r.settleAfterSnapshot(from, m)
	}
	return reply, err
}

// settleAfterSnapshot corrects Raft's note of its last entry. Installing a
// snapshot empties the log but keeps that note, so a member whose stale tail
// reached past the snapshot would refuse every append, and vote by entries that
// it does not have. The one way to move the note back is a conflicting append,
// so this makes one up, which the log pretends to store.
func (r *Replica) settleAfterSnapshot(from int, m *peer.Message) error {
	r.disk.marker.Store(m.Index)
	defer r.disk.marker.Store(0)
	last := &raft.Log{Index: m.Index, Term: m.LogTerm, Type: raft.LogNoop}
	_, err := r.process(from, &peer.Message{Kind: peer.Append, Term: max(m.Term, r.raft.CurrentTerm()), Entries: []*raft.Log{last}}, nil)
	return err
}

// process turns a message into Raft's request, and Raft's response into a message.
func (r *Replica) process(from int, m *peer.Message, body io.Reader) (peer.Message, error) {
	id := []byte(serverID(from))
	header := raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}
	done := make(chan raft.RPCResponse, 1)
	rpc := raft.RPC{Reader: body, RespChan: done}
	switch m.Kind {
	case peer.Append, peer.Commit, peer.Heartbeat:
		rpc.Command = &raft.AppendEntriesRequest{RPCHeader: header, Term: m.Term, PrevLogEntry: m.Index, PrevLogTerm: m.LogTerm,
			Entries: m.Entries, LeaderCommitIndex: m.Commit}
	case peer.PreVote:
		rpc.Command = &raft.RequestPreVoteRequest{RPCHeader: header, Term: m.Term, LastLogIndex: m.Index, LastLogTerm: m.LogTerm}
	case peer.Vote:
		rpc.Command = &raft.RequestVoteRequest{RPCHeader: header, Term: m.Term, LastLogIndex: m.Index, LastLogTerm: m.LogTerm,
			LeadershipTransfer: m.Hurry}
	case peer.TimeoutNow:
		rpc.Command = &raft.TimeoutNowRequest{RPCHeader: header}
	case peer.Snapshot:
		rpc.Command = &raft.InstallSnapshotRequest{RPCHeader: header, SnapshotVersion: raft.SnapshotVersionMax, Term: m.Term,
			LastLogIndex: m.Index, LastLogTerm: m.LogTerm, Size: int64(m.Size), Configuration: m.Data, ConfigurationIndex: m.Commit}
	default:
		return peer.Message{}, fmt.Errorf("unexpected message of kind %d", m.Kind)
	}
	select {
	case r.rpcs <- rpc:
	case <-r.ctx.Done():
		return peer.Message{}, ErrClosed
	}
	out := <-done // Raft answers whatever it takes
	reply := peer.Message{Kind: peer.Reply}
	switch resp := out.Response.(type) {
	case *raft.AppendEntriesResponse:
		reply.Term, reply.OK, reply.Index, reply.Hurry = resp.Term, resp.Success, resp.LastLog, resp.NoRetryBackoff
	case *raft.RequestPreVoteResponse:
		reply.Term, reply.OK = resp.Term, resp.Granted
	case *raft.RequestVoteResponse:
		reply.Term, reply.OK = resp.Term, resp.Granted
	case *raft.InstallSnapshotResponse:
		reply.Term, reply.OK = resp.Term, resp.Success
	}
	return reply, out.Error
}
