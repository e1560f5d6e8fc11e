package wal

import (
	"errors"
	"fmt"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
)

// Append durably adds entries, which must carry on from the last index unless
// the log is empty. The caller must not change them afterwards.
func (l *Log) Append(entries []*pb.Entry) error {
	return l.write(func() error {
		places := make([]place, len(entries))
		_, last := l.index.bounds()
		for i, e := range entries {
			if e.GetIndex() == 0 || last != 0 && e.GetIndex() != last+1 {
				return fmt.Errorf("entry %d cannot follow entry %d", e.GetIndex(), last)
			}
			places[i], last = l.tail.add(record{kind: kindEntry, entry: e}), e.GetIndex()
		}
		if err := l.commit(); err != nil {
			return err
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		for i, e := range entries {
			l.index.add(e, places[i])
			l.index.remember(e, l.opts.CacheSize)
		}
		return nil
	})
}

// Delete durably removes the entries from..to, which must reach one end of the
// log or both. A crash removes all of them or none.
func (l *Log) Delete(from, to uint64) error {
	var unused []*segment
	err := l.write(func() error {
		first, last := l.index.bounds()
		if last == 0 || max(from, first) > min(to, last) {
			return nil
		}
		l.mu.Lock()
		dropped := l.index.drop(from, to)
		l.mu.Unlock()
		if !dropped {
			return fmt.Errorf("cannot delete entries %d to %d from the middle", from, to)
		}
		keep := l.oldestNeeded()
		l.tail.add(record{kind: kindDrop, from: from, to: min(to, last), keep: keep})
		err := l.commit()
		if err == nil {
			unused = l.detach(keep)
		}
		return err
	})
	return errors.Join(err, l.remove(unused))
}

// write runs change as the one writer, with room in the tail.
func (l *Log) write(change func() error) error {
	return l.writer.Do(func() error {
		err := l.makeRoom()
		if err == nil {
			err = change()
		}
		if err != nil {
			return fmt.Errorf("write the log: %w", err)
		}
		return nil
	})
}

// commit makes the tail's batch durable.
func (l *Log) commit() error {
	start := time.Now()
	err := l.tail.commit(l.opts.SegmentSize)
	if err == nil {
		err = l.testify()
	}
	if l.opts.OnSync != nil {
		l.opts.OnSync(time.Since(start))
	}
	return err
}

// makeRoom moves on to a new segment if the tail is full. The new one exists
// before the old one points to it, so Open can tell if it has gone missing.
func (l *Log) makeRoom() error {
	if l.tail.end < l.opts.SegmentSize {
		return nil
	}
	next, err := createSegment(l.fs, l.dir, l.tail.number+1)
	if err != nil {
		return err
	}
	full := l.tail
	l.mu.Lock()
	l.tail, l.segments = next, append(l.segments, next)
	l.mu.Unlock()
	full.add(record{kind: kindNext})
	err = full.commit(0)
	full.buf = nil
	return err
}

// oldestNeeded returns the number of the first segment that cannot be removed.
func (l *Log) oldestNeeded() uint64 {
	if len(l.index.places) == 0 {
		return l.tail.number
	}
	return l.segmentAt(l.index.places[0]).number
}

// detach takes the segments before number keep out of the log.
func (l *Log) detach(keep uint64) []*segment {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := keep - min(keep, l.segments[0].number)
	unused := l.segments[:n]
	l.segments = l.segments[n:]
	return unused
}

// remove deletes detached segments. It needs no lock and no sync, since Open
// removes any that come back.
func (l *Log) remove(segments []*segment) error {
	err := closeAll(segments)
	for _, s := range segments {
		err = errors.Join(err, l.fs.Remove(s.name))
	}
	return err
}

func closeAll(segments []*segment) (err error) {
	for _, s := range segments {
		if s.file != nil {
			err = errors.Join(err, s.file.Close())
		}
	}
	return err
}
