package wal

import (
	"errors"
	"fmt"
	"time"
)

// write waits to be the writer and runs f, unless the log has failed. An error
// from f fails it. Like the rest of this file, it and f run with mu held unless
// they say otherwise.
func (l *Log) write(f func() error) {
	for l.writing {
		l.idle.Wait()
	}
	if l.err != nil {
		return
	}
	l.writing = true
	if err := f(); err != nil {
		l.err = fmt.Errorf("write the log: %w", err)
	}
	l.writing = false
	l.idle.Broadcast()
}

// unlocked runs f without mu.
func (l *Log) unlocked(f func() error) error {
	l.mu.Unlock()
	defer l.mu.Lock()
	return f()
}

// flush writes and syncs the staged entries.
func (l *Log) flush() error {
	if l.index.unsynced == 0 {
		return nil
	}
	if err := l.makeRoom(); err != nil {
		return err
	}
	entries := l.index.staged()
	places := make([]place, len(entries))
	err := l.unlocked(func() error {
		buf := l.buf[:0]
		for i := range entries {
			start, rec := len(buf), record{kind: kindEntry, entry: entries[i]}
			buf = rec.append(buf, l.tail.seed())
			places[i] = place{l.tail.end + int64(start), uint32(len(buf) - start), uint32(l.tail.number)}
		}
		if cap(buf) <= l.opts.CacheSize {
			l.buf = buf
		}
		return l.commit(buf)
	})
	if err == nil {
		l.index.synced(places, l.opts.CacheSize)
	}
	return err
}

// commit makes records durable. The writer calls it without mu.
func (l *Log) commit(records []byte) error {
	start := time.Now()
	err := l.tail.commit(records, l.opts.SegmentSize)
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
	var next *segment
	err := l.unlocked(func() (err error) {
		next, err = createSegment(l.fs, l.dir, l.tail.number+1)
		return err
	})
	if err != nil {
		return err
	}
	full, rec := l.tail, record{kind: kindNext}
	l.tail, l.segments = next, append(l.segments, next)
	return l.unlocked(func() error { return full.commit(rec.append(nil, full.seed()), 0) })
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
