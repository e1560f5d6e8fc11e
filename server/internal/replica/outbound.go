package replica

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/server/internal/peer"
)

// transport is the Replica as Raft's way to the other members.
type transport struct{ *Replica }

var (
	errNoVote  = errors.New("this member does not vote until it has caught up")
	errStalled = errors.New("this member's disk has stalled")
)

func (r transport) Consumer() <-chan raft.RPC            { return r.rpcs }
func (r transport) LocalAddr() raft.ServerAddress        { return raft.ServerAddress(serverID(r.cfg.ID)) }
func (transport) DecodePeer(b []byte) raft.ServerAddress { return raft.ServerAddress(b) }

func (transport) EncodePeer(_ raft.ServerID, a raft.ServerAddress) []byte { return []byte(a) }

// Close hides the Replica's from Raft. Connections end with the Replica's context.
func (transport) Close() error { return nil }

// SetHeartbeatHandler ignores Raft's fast path, which changes the term from a
// second goroutine. See Replica.answer for what takes its place.
func (transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline declines: with one entry in flight there is nothing to pipeline.
func (transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func (r transport) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	reply, err := r.canvass(id, &peer.Message{Kind: peer.PreVote, Term: req.Term, Index: req.LastLogIndex, LogTerm: req.LastLogTerm})
	resp.Term, resp.Granted = reply.Term, reply.OK
	return err
}

func (r transport) RequestVote(id raft.ServerID, _ raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	reply, err := r.canvass(id, &peer.Message{Kind: peer.Vote, Term: req.Term, Index: req.LastLogIndex, LogTerm: req.LastLogTerm, Hurry: req.LeadershipTransfer})
	resp.Term, resp.Granted = reply.Term, reply.OK
	return err
}

func (r transport) canvass(id raft.ServerID, m *peer.Message) (peer.Message, error) {
	if !r.me.mayVote.Load() {
		return peer.Message{}, errNoVote
	}
	return r.call(memberID(id), m)
}

func (r transport) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, _ *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	_, err := r.call(memberID(id), &peer.Message{Kind: peer.TimeoutNow, Term: r.raft.CurrentTerm()})
	return err
}

func (r transport) AppendEntries(id raft.ServerID, _ raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) (err error) {
	var reply peer.Message
	switch {
	case r.office.stalled.Load():
		return errStalled // so that followers stop hearing from a leader that cannot commit
	case req.PrevLogEntry == 0 && len(req.Entries) == 0:
		reply, err = r.call(memberID(id), &peer.Message{Kind: peer.Heartbeat, Term: req.Term})
	default:
		reply, err = r.sendEntries(r.links.to(memberID(id)), req)
	}
	*resp = raft.AppendEntriesResponse{Term: reply.Term, LastLog: reply.Index, Success: reply.OK, NoRetryBackoff: reply.Hurry}
	return err
}

// appendBytes is the size at which an append takes no more entries.
const appendBytes = 4 << 20

func (r transport) sendEntries(l *link, req *raft.AppendEntriesRequest) (peer.Message, error) {
	size, last := 0, position{req.PrevLogEntry, req.PrevLogTerm}
	for i, e := range req.Entries {
		if size >= appendBytes {
			req.Entries = req.Entries[:i] // Raft reads what was sent from here
			break
		}
		size, last = size+len(e.Data), position{e.Index, e.Term}
	}
	// A follower would apply a commit index beyond these entries to whatever
	// stale tail it has there.
	m := &peer.Message{Kind: peer.Append, Term: req.Term, Index: req.PrevLogEntry, LogTerm: req.PrevLogTerm,
		Commit: min(req.LeaderCommitIndex, last.index), Entries: req.Entries}
	// Raft goes on reading the log after it has lost office, when the next leader
	// may be rewriting it. A request counts only if it was whole before that.
	for r.leadsIn(req.Term) {
		if err := r.occupy(l, req.Term); err != nil {
			return peer.Message{}, err
		}
		reply, err := r.exchange(l.data, m, last.index, size)
		r.vacate(l, err, func() {
			l.told, l.needs = max(l.told, m.Commit), max(1, min(last.index, reply.Index))
			if reply.OK && last.term == req.Term {
				l.acked, l.needs = last, last.index
			}
		})
		if err == nil || !pause(r.ctx, 10*time.Millisecond) {
			return reply, err
		}
	}
	return peer.Message{}, raft.ErrLeadershipLost
}

// exchange syncs the leader's log while the follower syncs its own, and
// returns the follower's reply only when both are done.
func (r transport) exchange(conn *peer.Conn, m *peer.Message, last uint64, size int) (peer.Message, error) {
	conn.Within(transferTime(size))
	if err := conn.Send(m); err != nil {
		return peer.Message{}, err
	}
	if err := r.disk.flush(last); err != nil {
		return peer.Message{}, err
	}
	return conn.Receive()
}

// transferTime is how long a member may take to receive and store size bytes.
func transferTime(size int) time.Duration {
	return 3*time.Second + time.Duration(size)*time.Microsecond
}

func (r transport) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, body io.Reader) error {
	l := r.links.to(memberID(id))
	if err := r.occupy(l, req.Term); err != nil {
		return err
	}
	r.links.update(l, func() { l.needs = req.LastLogIndex })
	r.log.Info("sending a snapshot", "member", l.id, "bytes", req.Size)
	reply, err := sendSnapshot(l.data, req, checkedReader{body, r.Replica})
	r.vacate(l, err, func() {})
	resp.Term, resp.Success = reply.Term, reply.OK
	return err
}

func sendSnapshot(conn *peer.Conn, req *raft.InstallSnapshotRequest, body io.Reader) (peer.Message, error) {
	conn.Within(transferTime(0))
	err := conn.Send(&peer.Message{Kind: peer.Snapshot, Term: req.Term, Index: req.LastLogIndex, LogTerm: req.LastLogTerm,
		Size: uint64(req.Size), Data: req.Configuration, Commit: req.ConfigurationIndex})
	chunks := &peer.Chunks{Conn: conn}
	if err == nil {
		_, err = io.Copy(chunks, body)
	}
	if err == nil {
		err = chunks.Close()
	}
	if err != nil {
		return peer.Message{}, err
	}
	conn.Within(transferTime(int(req.Size)))
	return conn.Receive()
}

// occupy takes l's data connection, dialling for as long as this member leads
// in term. Raft's own retries back off to ten seconds, which would leave a
// restarted member stale for that long.
func (r transport) occupy(l *link, term uint64) error {
	if !l.turn.enter(r.ctx) {
		return ErrClosed
	}
	r.links.update(l, func() { l.busy, l.acked = true, position{} })
	for delay := (redial{}); l.data == nil; {
		conn, err := r.connect(r.ctx, l.id)
		if err == nil {
			l.data = conn
			break
		}
		if delay.last == 0 && r.ctx.Err() == nil {
			r.log.Warn("cannot reach a member", "member", l.id, "reason", err)
		}
		if !pause(r.ctx, delay.next()) || !r.replicatesTo(l.id, term) {
			r.vacate(l, err, nil)
			return err
		}
	}
	return nil
}

func (r transport) replicatesTo(id int, term uint64) bool {
	servers := r.raft.GetConfiguration().Configuration().Servers
	return r.leadsIn(term) && slices.ContainsFunc(servers, func(s raft.Server) bool { return s.ID == serverID(id) })
}

// vacate gives back the data connection. After a success it runs record under
// the lock of the links; after a failure it closes the connection.
func (r transport) vacate(l *link, err error, record func()) {
	defer l.turn.leave()
	if err != nil && l.data != nil {
		l.data.Close()
		l.data = nil
	}
	r.links.update(l, func() {
		if l.busy = false; err != nil {
			l.needs, l.told, l.match = 0, 0, 0
			return
		}
		l.reached = time.Now()
		record()
		l.match = max(l.match, l.acked.index)
	})
}
