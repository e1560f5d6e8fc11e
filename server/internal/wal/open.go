package wal

import (
	"bytes"
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

const maxSegmentSize = 16 << 20

// Options configure a Log.
type Options struct {
	// SegmentSize is the size at which the log moves on to a new file, and so the
	// step in which compaction frees space. The default is 16 MiB, and so is the
	// limit, since Open reads a segment whole.
	SegmentSize int64
	// CacheSize bounds the bytes of entries kept in memory. The default is 4 MiB.
	CacheSize int
	// MustExist makes Open refuse a directory that holds no log.
	MustExist bool
	// OnSync, if set, is told how long each batch took to write and sync.
	OnSync func(time.Duration)
}

// Open opens or creates the log in dir, which the caller has created and locked.
// It drops a torn tail and syncs the rest, and fails with ErrDamaged if anything
// that was once synced is unreadable or missing.
func Open(fs vfs.FS, dir string, opts Options) (*Log, error) {
	opts.SegmentSize = min(cmp.Or(opts.SegmentSize, maxSegmentSize), maxSegmentSize)
	opts.CacheSize = cmp.Or(opts.CacheSize, 4<<20)
	l := &Log{fs: fs, dir: dir, opts: opts, writer: vfs.NewGate()}
	testimony, err := l.readWitness()
	if err != nil {
		return nil, err
	}
	numbers, err := listSegments(fs, dir)
	switch {
	case err != nil:
	case len(numbers) > 0:
		err = l.recover(numbers, testimony)
	case opts.MustExist:
		err = Damaged(dir, "holds no log files, though this server has run before. If its log is elsewhere, "+
			"name that directory (dataLogDir); if not")
	default:
		l.tail, err = createSegment(fs, dir, 1)
		l.segments = []*segment{l.tail}
	}
	if err == nil {
		err = l.openWitness(testimony)
	}
	if err != nil {
		_ = closeAll(l.segments)
		return nil, err
	}
	return l, nil
}

// A recovery replays segments. It changes no file, so a refused log stays as it
// was found.
type recovery struct {
	*Log
	keep      uint64 // the oldest segment that the log needs
	goesOn    bool   // the last segment read ends with kindNext
	testimony []byte // the contents of the witness
	buf       []byte
}

func (l *Log) recover(numbers []uint64, testimony []byte) error {
	// Compaction removes segments in no particular order, so only the last
	// unbroken run of numbers can be the log.
	start := len(numbers) - 1
	for start > 0 && numbers[start-1] == numbers[start]-1 {
		start--
	}
	r := recovery{Log: l, keep: 1, goesOn: true, testimony: testimony}
	for _, number := range numbers[start:] {
		if err := r.read(number); err != nil {
			return err
		}
	}
	if r.keep < numbers[start] {
		return Damaged(segmentName(l.dir, numbers[start]-1), "is missing")
	}
	if r.goesOn {
		return Damaged(segmentName(l.dir, l.tail.number+1), "is missing")
	}
	if err := r.repair(); err != nil {
		return err
	}
	for _, number := range numbers[:start] {
		if err := l.fs.Remove(segmentName(l.dir, number)); err != nil {
			return err
		}
	}
	return l.remove(l.detach(r.keep))
}

func (r *recovery) read(number uint64) (err error) {
	s := &segment{name: segmentName(r.dir, number), number: number}
	if s.file, err = r.fs.Edit(s.name); err != nil {
		return err
	}
	r.segments = append(r.segments, s)
	if s.size, err = s.file.Size(); err != nil {
		return err
	}
	if !r.goesOn {
		if s.size > headerSize {
			return Damaged(r.tail.name, "is cut short or damaged at byte %d, yet %s follows it", r.tail.end, s.name)
		}
		// The crash came before the log moved on to this segment, which the next
		// attempt will replace.
		r.segments = r.segments[:len(r.segments)-1]
		return s.file.Close()
	}
	r.tail, r.goesOn = s, false
	r.buf = slices.Grow(r.buf[:0], int(s.size))[:s.size]
	if _, err := io.ReadFull(vfs.Reader(s.file), r.buf); err != nil {
		return err
	}
	if err := s.readHeader(r.buf); err != nil {
		return err
	}
	return r.replay(s, r.buf)
}

func (r *recovery) replay(s *segment, data []byte) error {
	var rec record
	marked := int64(headerSize)
	for s.end = headerSize; ; {
		rest := data[s.end:]
		if bytes.HasPrefix(rest, s.mark[:]) {
			s.end += markSize
			marked = s.end
			continue
		}
		size := rec.parse(rest, s.seed())
		if size == 0 {
			if bytes.Contains(rest, s.mark[:]) || s.end < s.witnessed(r.testimony) {
				return Damaged(s.name, "has an unreadable record at byte %d", s.end)
			}
			s.buf = slices.Clone(data[blockStart(marked-markSize):s.end])
			return nil
		}
		if !r.apply(&rec, s.place(s.end, size)) {
			return Damaged(s.name, "has a record out of order at byte %d", s.end)
		}
		s.end += int64(size)
	}
}

// apply replays a record, and reports whether it could have been written here.
func (r *recovery) apply(rec *record, at place) bool {
	if r.goesOn {
		return false
	}
	switch rec.kind {
	case kindEntry:
		if !r.index.accepts(rec.entry.GetIndex()) {
			return false
		}
		r.index.add(rec.entry, at)
		return true
	case kindDrop:
		r.keep, r.index.used = rec.keep, true
		return r.index.drop(rec.from, rec.to) && rec.keep <= r.oldestNeeded()
	case kindNext:
		r.goesOn = true
		return true
	}
	return false
}

// repair cuts off a torn tail and makes all that was read durable. Unmarked
// records are written again, because after a failed sync the page cache may hold
// them as if the disk did too. Only the last two segments can have such records.
func (r *recovery) repair() error {
	for _, s := range r.segments[max(len(r.segments)-2, 0):] {
		err := s.file.Truncate(s.end)
		if s.size = s.end; err == nil {
			err = s.file.Sync()
		}
		if err == nil {
			err = s.commit(0)
		}
		if err != nil {
			return err
		}
	}
	return r.fs.SyncDir(r.dir)
}
