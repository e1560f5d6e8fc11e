// Package wal keeps the Raft log on disk.
//
// The files are an append-only journal in numbered segments: deleting entries
// appends a record that says so, and a segment is removed once none of its entries
// is left. Append only queues entries in memory, and Sync writes the queue with
// one write and one sync, so at most one write is ever in doubt.
package wal

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// Log is a raft.LogStore without gaps. It is safe for concurrent use, and only
// the methods that make something durable wait for a sync. After a disk error,
// every later change fails with that error.
type Log struct {
	fs   vfs.FS
	dir  string
	opts Options

	// Only the writer, the goroutine that set writing, uses these.
	tail *segment
	buf  []byte

	mu       sync.Mutex // never held across I/O
	idle     sync.Cond  // signals that writing is false
	writing  bool
	index    index
	segments []*segment // consecutive, ending with tail
	appended uint64     // counts entries since Open
	err      error
}

// IsMonotonic tells Raft to empty the log when it installs a snapshot.
func (l *Log) IsMonotonic() bool { return true }

// Bounds returns the first and last index, or zeros if the log is empty.
func (l *Log) Bounds() (first, last uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.bounds()
}

// FirstIndex implements raft.LogStore. It never fails.
func (l *Log) FirstIndex() (uint64, error) {
	first, _ := l.Bounds()
	return first, nil
}

// LastIndex implements raft.LogStore. It counts unsynced entries, and never fails.
func (l *Log) LastIndex() (uint64, error) {
	_, last := l.Bounds()
	return last, nil
}

// Durable returns the index of the last synced entry in the log, or 0.
func (l *Log) Durable() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.durable()
}

// Highest returns at least the last index, or if the log is empty, at least the
// last index that it had before. It is 0 only for a log that was never used.
func (l *Log) Highest() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.index.highest
}

// BytesAfter returns about how much space the synced entries after index take on
// disk. It takes time in proportion to the number of segments.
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

// GetLog implements raft.LogStore. The caller must not change the entry's bytes.
func (l *Log) GetLog(index uint64, out *raft.Log) error {
	s, at, err := l.find(index, out)
	if s == nil {
		return err
	}
	var rec record
	buf := make([]byte, at.size)
	if _, err = s.file.ReadAt(buf, at.offset); err != nil {
		if again, _, err := l.find(index, out); again == nil {
			return err // Compaction or Close took the file away.
		}
		return l.fail(fmt.Errorf("read entry %d from %s: %w", index, s.name, err))
	}
	if rec.parse(buf, s.seed()) == 0 || rec.entry.Index != index {
		return l.fail(Damaged(s.name, "has an unreadable record at byte %d", at.offset))
	}
	*out = rec.entry
	return nil
}

// find fills in out from memory, or else returns where on disk the entry is.
func (l *Log) find(index uint64, out *raft.Log) (*segment, place, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	first, last := l.index.bounds()
	switch recent := l.index.recent; {
	case index == 0 || index < first || index > last:
		return nil, place{}, raft.ErrLogNotFound
	case last-index < uint64(len(recent)):
		*out = recent[index-recent[0].Index]
		return nil, place{}, nil
	case l.segments == nil:
		return nil, place{}, ErrClosed
	}
	at := l.index.places[index-first]
	return l.segmentAt(at), at, nil
}

func (l *Log) segmentAt(at place) *segment {
	return l.segments[at.segment-uint32(l.segments[0].number)]
}

// StoreLog implements raft.LogStore.
func (l *Log) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

// StoreLogs is Append, then Sync.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	if err := l.Append(entries); err != nil {
		return err
	}
	return l.Sync()
}

// Append adds copies of entries, which must carry on from the last index unless
// the log is empty. It does no I/O: GetLog serves them at once, and they stay in
// memory until a Sync.
func (l *Log) Append(entries []*raft.Log) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err != nil {
		return l.err
	}
	_, last := l.index.bounds()
	for _, e := range entries {
		if e.Index == 0 || last != 0 && e.Index != last+1 {
			return fmt.Errorf("log entry %d cannot follow entry %d", e.Index, last)
		}
		if size := len(e.Data) + len(e.Extensions); size > maxEntrySize {
			return fmt.Errorf("log entry %d has %d bytes, and the limit is %d", e.Index, size, maxEntrySize)
		}
		last = e.Index
	}
	for _, e := range entries {
		own := *e
		own.Data, own.Extensions = slices.Clone(e.Data), slices.Clone(e.Extensions)
		l.index.stage(own)
	}
	l.appended += uint64(len(entries))
	return nil
}

// Sync returns once every entry appended before the call is durable. Concurrent
// calls share their syncs.
func (l *Log) Sync() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for want := l.appended; l.err == nil && l.appended-uint64(l.index.unsynced) < want; {
		if l.writing {
			l.idle.Wait()
		} else {
			l.write(l.flush)
		}
	}
	return l.err
}

// DeleteRange durably removes the entries from..to, which must reach one end of
// the log or both. A crash removes all of them or none.
func (l *Log) DeleteRange(from, to uint64) error {
	if err := l.Sync(); err != nil {
		return err
	}
	var refusal error
	var unused []*segment
	l.mu.Lock()
	l.write(func() error {
		if err := l.makeRoom(); err != nil {
			return err
		}
		before, durable := l.index.len(), l.index.durable()
		if !l.index.drop(from, to) {
			refusal = fmt.Errorf("cannot delete entries %d to %d from the middle of the log", from, to)
		}
		if l.index.len() == before {
			return nil
		}
		rec := record{kind: kindDrop, from: from, to: min(to, durable), keep: l.oldestNeeded()}
		err := l.unlocked(func() error { return l.commit(rec.append(nil, l.tail.seed())) })
		if err == nil {
			unused = l.detach(rec.keep)
		}
		return err
	})
	err := errors.Join(l.err, refusal)
	l.mu.Unlock()
	if err != nil {
		return err
	}
	return l.remove(unused)
}

// Close syncs the log and closes its files. It may be called again.
func (l *Log) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.write(l.flush)
	l.write(func() error { return l.unlocked(l.tail.file.Sync) }) // for the last mark
	segments, err := l.segments, l.err
	if segments == nil {
		return nil
	}
	l.segments, l.err = nil, ErrClosed
	return errors.Join(err, l.unlocked(func() error { return closeAll(segments) }))
}

// fail makes err stick, and returns it.
func (l *Log) fail(err error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = err
	}
	return err
}
