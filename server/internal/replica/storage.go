package replica

import (
	"encoding/binary"
	"errors"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/server/internal/store"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

// logStore is the log as Raft sees it. Any failure stops the member.
type logStore struct {
	*wal.Log
	r *Replica

	started, finished atomic.Uint64 // writes and syncs, for the check on a stalled disk
	marker            atomic.Uint64 // see settleAfterSnapshot
}

// timed runs a write or a sync where supervise can see it hang.
func (s *logStore) timed(op func() error) error {
	if err := s.r.ctx.Err(); err != nil {
		return err
	}
	s.started.Add(1)
	defer s.finished.Add(1)
	return s.r.fail(op())
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs returns before the sync on a leader that needs a follower's
// agreement, so that the two disks work at once. Raft then counts this copy
// too early, which is harmless: no follower's success reaches Raft until
// flush has returned. A change of membership may shrink the quorum to this
// member alone, so it is synced here.
func (s *logStore) StoreLogs(entries []*raft.Log) error {
	if s.marker.Load() != 0 {
		return nil
	}
	overlap := s.r.isRunning() && s.r.leads() && s.r.voters() > 1
	for _, e := range entries {
		overlap = overlap && e.Type != raft.LogConfiguration
	}
	if overlap {
		return s.r.fail(s.Append(entries)) // which only queues them
	}
	return s.timed(func() error { return s.Log.StoreLogs(entries) })
}

// flush returns once the log is durable up to index.
func (s *logStore) flush(index uint64) error {
	if s.Durable() >= index {
		return nil
	}
	return s.timed(s.Sync)
}

func (s *logStore) flushAll() error {
	last, err := s.LastIndex()
	if err != nil {
		return err
	}
	return s.flush(last)
}

func (s *logStore) DeleteRange(from, to uint64) error {
	if s.marker.Load() != 0 {
		return nil
	}
	return s.timed(func() error { return s.Log.DeleteRange(from, to) })
}

// GetLog stops the member if an entry cannot be read. Raft would panic on the
// error, so it gets an empty entry, which a stopped member neither applies nor sends.
func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	if index == 0 || index != s.marker.Load() {
		err := s.Log.GetLog(index, entry)
		if errors.Is(err, raft.ErrLogNotFound) || s.r.fail(err) == nil {
			return err
		}
	}
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

// stableStore holds Raft's term and vote. Raft panics when it cannot store a
// term, so a failure stops the member instead and is not passed on.
//
// Raft stores a vote as two writes, the term and then the candidate. A crash
// between them would leave the previous candidate holding a vote in the new
// term, granted with no look at its log. Here they are one value.
type stableStore struct {
	r        *Replica
	voteTerm uint64 // stored with the candidate that follows; Raft's main loop only
}

const keyVote = "Vote"

func (s *stableStore) SetUint64(key []byte, v uint64) error {
	if string(key) == "LastVoteTerm" {
		s.voteTerm = v
	} else {
		_ = s.r.fail(s.r.store.State.SetUint64(key, v))
	}
	return nil
}

func (s *stableStore) Set(_, candidate []byte) error {
	return s.r.fail(s.r.store.State.Set([]byte(keyVote), append(binary.BigEndian.AppendUint64(nil, s.voteTerm), candidate...)))
}

func (s *stableStore) GetUint64(key []byte) (uint64, error) {
	if string(key) != "LastVoteTerm" {
		return s.r.store.State.GetUint64(key)
	}
	vote, err := s.r.store.State.Get([]byte(keyVote))
	if len(vote) < 8 {
		return 0, err
	}
	return binary.BigEndian.Uint64(vote), nil
}

func (s *stableStore) Get([]byte) ([]byte, error) {
	vote, err := s.r.store.State.Get([]byte(keyVote))
	if len(vote) < 8 {
		return nil, err
	}
	return vote[8:], nil
}

// snapshotStore stops the member when a snapshot cannot be written, or turns
// out to be damaged. Raft would only log that, and try again for ever.
type snapshotStore struct {
	raft.SnapshotStore
	r *Replica
}

func (s snapshotStore) Create(v raft.SnapshotVersion, index, term uint64, c raft.Configuration, configIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	sink, err := s.SnapshotStore.Create(v, index, term, c, configIndex, t)
	return snapshotSink{sink, s.r}, s.r.fail(err)
}

type snapshotSink struct {
	raft.SnapshotSink
	r *Replica
}

func (s snapshotSink) Write(p []byte) (int, error) {
	if err := s.r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := s.SnapshotSink.Write(p)
	return n, s.r.fail(err)
}

func (s snapshotSink) Close() error {
	err := s.SnapshotSink.Close()
	if errors.Is(err, store.ErrStaleSnapshot) { // no fault of the disk
		return err
	}
	return s.r.fail(err)
}

// checkedReader stops the member when its own snapshot cannot be read.
type checkedReader struct {
	io.Reader
	r *Replica
}

func (c checkedReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	if err != io.EOF {
		return n, c.r.fail(err)
	}
	return n, err
}
