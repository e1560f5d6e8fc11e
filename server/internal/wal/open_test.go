package wal

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

func put(t failer, m *memfs.FS, number uint64, data []byte) {
	t.Helper()
	check(t, vfs.WriteAtomic(m, segmentName(dir, number), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}))
}

func get(t failer, m *memfs.FS, number uint64) []byte {
	t.Helper()
	data, err := vfs.ReadFile(m, segmentName(dir, number))
	check(t, err)
	return data
}

// killed returns the disk of a process that stored entries 1..last, three to a
// segment, and was killed.
func killed(t failer, last uint64) *memfs.FS {
	m := memfs.New()
	fill(t, open(t, m, Options{SegmentSize: 400}), 1, last)
	return m.Crash(nil)
}

func TestTornTailIsDropped(t *testing.T) {
	whole := bytes.TrimRight(get(t, killed(t, 3), 1), "\x00")
	third := bytes.Index(whole, entry(2).Data) + len(entry(2).Data)
	for cut := third; cut < len(whole); cut++ {
		for _, filler := range []string{"", "\x00", "\xa5"} {
			m := killed(t, 0)
			put(t, m, 1, append(whole[:cut:cut], bytes.Repeat([]byte(filler), 300)...))
			l := open(t, m, Options{})
			wantEntries(t, l, 1, 2)
			fill(t, l, 3, 4)
			wantEntries(t, open(t, m.Crash(nil), Options{}), 1, 4)
		}
	}
}

func TestRecordsPastATearDoNotComeBack(t *testing.T) {
	m := memfs.New()
	l := open(t, m, Options{})
	check(t, l.Append(batch(1, 2, 3)))
	data, second := get(t, m, 1), l.index.places[1]
	clear(data[second.offset:][:second.size])
	m = killed(t, 0) // whose witness has not seen the batch
	put(t, m, 1, data)

	l = open(t, m, Options{})
	wantEntries(t, l, 1, 1)
	if bytes.Contains(get(t, m, 1), entry(3).Data) {
		t.Error("entry 3 is still in the file, where a later write could line up with it")
	}
}

func TestALostLastBatchIsNoTornTail(t *testing.T) {
	for name, stop := range map[string]func(*memfs.FS, *Log) *memfs.FS{
		"killed": func(m *memfs.FS, _ *Log) *memfs.FS { return m.Crash(nil) },
		"closed before a power loss": func(m *memfs.FS, l *Log) *memfs.FS {
			check(t, l.Close())
			return m.Crash(rand.New(rand.NewPCG(2, 0)))
		},
		"opened again before a power loss": func(m *memfs.FS, _ *Log) *memfs.FS {
			m = m.Crash(nil)
			open(t, m, Options{})
			return m.Crash(rand.New(rand.NewPCG(2, 0)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := memfs.New()
			l := open(t, m, Options{})
			fill(t, l, 1, 2)
			before := get(t, m, 1)
			fill(t, l, 3, 3)
			m = stop(m, l)
			put(t, m, 1, before)
			_, err := Open(m, dir, Options{})
			wantDamage(t, err, segmentName(dir, 1))
		})
	}
}

func TestOpenNeedsNoFreeSpace(t *testing.T) {
	m := killed(t, 5)
	used := m.Used()
	m.SetHook(func(op memfs.Op) error {
		if op.Kind == memfs.OpCreate || m.Used() > used {
			return errors.New("no space left")
		}
		return nil
	})
	wantEntries(t, open(t, m, Options{}), 1, 5)
}

func TestEmptyLastFileIsIgnored(t *testing.T) {
	m := killed(t, 5)
	put(t, m, 3, nil)
	fill(t, open(t, m, Options{SegmentSize: 400}), 6, 12)
	wantEntries(t, open(t, m.Crash(nil), Options{}), 1, 12)
}

func TestLostSegmentIsRefused(t *testing.T) {
	for number := uint64(1); number <= 4; number++ {
		for _, lose := range []func(*memfs.FS){
			func(m *memfs.FS) { check(t, m.Remove(segmentName(dir, number))) },
			func(m *memfs.FS) { put(t, m, number, nil) },
			func(m *memfs.FS) { put(t, m, number, get(t, m, number%4+1)) },
			func(m *memfs.FS) { put(t, m, number, slices.Replace(get(t, m, number), 40, 90, make([]byte, 50)...)) },
		} {
			m := killed(t, 11)
			lose(m)
			m.SetHook(func(op memfs.Op) error {
				if op.Kind != memfs.OpList && op.Kind != memfs.OpOpen && op.Kind != memfs.OpRead {
					t.Errorf("a refused log was changed: %v", op)
				}
				return nil
			})
			_, err := Open(m, dir, Options{})
			wantDamage(t, err, segmentName(dir, number))
		}
	}
}

func TestShortenedMiddleSegmentIsRefused(t *testing.T) {
	m := killed(t, 11)
	put(t, m, 3, get(t, m, 3)[:200])
	_, err := Open(m, dir, Options{})
	wantDamage(t, err, segmentName(dir, 3))
}

func TestDamageAfterOpenIsNoticed(t *testing.T) {
	m := killed(t, 2)
	l := open(t, m, Options{})
	f, err := m.Edit(segmentName(dir, 1))
	check(t, err)
	_, err = f.WriteAt([]byte("x"), 100)
	check(t, err)
	_, err = l.Entry(1)
	wantDamage(t, err, segmentName(dir, 1))
}

func TestOpenSyncsWhatItFinds(t *testing.T) {
	m := memfs.New()
	l := open(t, m, Options{})
	m.SetHook(func(op memfs.Op) error { return map[memfs.OpKind]error{memfs.OpSync: memfs.ErrCrashed}[op.Kind] })
	if l.Append(batch(1, 2)) == nil {
		t.Fatal("the sync did not fail")
	}
	m = m.Crash(nil)
	wantEntries(t, open(t, m, Options{}), 1, 2)
	for seed := range uint64(20) {
		wantEntries(t, open(t, m.Crash(rand.New(rand.NewPCG(seed, 0))), Options{}), 1, 2)
	}
}

// FuzzOpen replays arbitrary bytes after arbitrary records with good checksums.
// The log must be refused, or be readable and usable.
func FuzzOpen(f *testing.F) {
	s := segment{number: 1, mark: [markSize]byte{0x80, 1, 2, 3, 4, 5, 6, 7}}
	var bodies []byte
	for _, rec := range []record{
		{kind: kindEntry, entry: entry(1)}, {kind: kindEntry, entry: entry(2)},
		{kind: kindDrop, from: 1, to: 1, keep: 1}, {kind: kindNext},
	} {
		b := rec.append(nil, s.seed())
		f.Add(bodies, append(b, s.mark[:]...))
		bodies = append(append(slices.Clip(bodies), byte(len(b)-recordHeaderSize)), b[recordHeaderSize:]...)
	}
	f.Fuzz(func(t *testing.T, bodies, rest []byte) {
		data := s.header()
		for len(bodies) > 0 {
			end, start := min(1+int(bodies[0]), len(bodies)), len(data)
			data = append(append(data, make([]byte, recordHeaderSize)...), bodies[1:end]...)
			frame(data[start:], s.seed())
			bodies = bodies[end:]
		}
		m := killed(t, 0)
		put(t, m, 1, append(data, rest...))
		l, err := Open(m, dir, Options{})
		if errors.Is(err, ErrDamaged) {
			return
		}
		check(t, err)
		first, last := l.Bounds()
		for i := first; i != 0 && i <= last; i++ {
			_, err := l.Entry(i)
			check(t, err)
		}
		check(t, l.Delete(first, last))
		fill(t, l, 5, 5)
		wantEntries(t, open(t, m.Crash(nil), Options{}), 5, 5)
	})
}
