// Package wal keeps the Raft log on disk.
//
// The files are an append-only journal in numbered segments: deleting entries
// appends a record that says so, and a segment is removed once none of its entries
// is left. A batch is one durable write, so at most one write is ever in doubt.
package wal

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// A Log is a run of durable entries without gaps. It is safe for concurrent use,
// and reads never wait for a sync. After an error, every later change fails.
type Log struct {
	fs   vfs.FS
	dir  string
	opts Options

	writer  vfs.Gate // guards these two, and is held for any change to those below mu
	tail    *segment
	witness vfs.File

	mu       sync.Mutex // never held across I/O
	index    index
	segments []*segment // consecutive, ending with tail
}

// Bounds returns the first and last index, or zeros if the log is empty.
func (l *Log) Bounds() (first, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.bounds()
}

// Used reports whether the log has ever had an entry.
func (l *Log) Used() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.used
}

// Term returns the term of an entry, or 0 if the log does not hold it.
func (l *Log) Term(index uint64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.index.holds(index) {
		return 0
	}
	return l.index.places[index-l.index.first].term
}

// Changes returns the indexes of the entries that change the membership.
func (l *Log) Changes() (indexes []uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, at := range l.index.places {
		if at.change {
			indexes = append(indexes, l.index.first+uint64(i))
		}
	}
	return indexes
}

// BytesAfter returns about how much space the entries after index take on disk.
// It takes time in proportion to the number of segments.
func (l *Log) BytesAfter(index uint64) (bytes int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	places := l.index.places
	if index >= l.index.first {
		places = places[min(index-l.index.first+1, uint64(len(places))):]
	}
	for len(places) > 0 {
		n, _ := slices.BinarySearchFunc(places, places[0].segment, func(p place, segment uint32) int {
			return int(p.segment-segment) - 1
		})
		bytes += places[n-1].offset + int64(places[n-1].size) - places[0].offset
		places = places[n:]
	}
	return bytes
}

// Entry returns an entry, which the caller must not change. If the log does not
// hold it, the error is raft.ErrCompacted.
func (l *Log) Entry(index uint64) (*pb.Entry, error) {
	cached, s, at, err := l.find(index)
	if s == nil {
		return cached, err
	}
	var rec record
	buf := make([]byte, at.size)
	if _, err = s.file.ReadAt(buf, at.offset); err != nil {
		if cached, again, _, err := l.find(index); again == nil {
			return cached, err // Compaction or Close took the file away.
		}
		return nil, fmt.Errorf("read entry %d from %s: %w", index, s.name, err)
	}
	if rec.parse(buf, s.seed()) == 0 || rec.entry.GetIndex() != index {
		return nil, Damaged(s.name, "has an unreadable record at byte %d", at.offset)
	}
	return rec.entry, nil
}

// find returns an entry from memory, or else where on disk it is.
func (l *Log) find(index uint64) (*pb.Entry, *segment, place, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, last := l.index.bounds()
	switch recent := l.index.recent; {
	case !l.index.holds(index):
		return nil, nil, place{}, raft.ErrCompacted
	case last-index < uint64(len(recent)):
		return recent[index-recent[0].GetIndex()], nil, place{}, nil
	case l.segments == nil:
		return nil, nil, place{}, vfs.ErrClosed
	}
	at := l.index.places[index-first]
	return nil, l.segmentAt(at), at, nil
}

func (l *Log) segmentAt(at place) *segment {
	return l.segments[at.segment-uint32(l.segments[0].number)]
}

// Close closes the log's files. It may be called again.
func (l *Log) Close() error {
	err := l.writer.Do(l.witness.Sync)
	l.writer.Close()
	l.mu.Lock()
	segments := l.segments
	l.segments = nil
	l.mu.Unlock()
	if segments == nil {
		return nil
	}
	return errors.Join(err, l.witness.Close(), closeAll(segments))
}
