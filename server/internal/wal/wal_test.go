package wal

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

const dir = "/log"

// failer is what testing.T and rapid.T share.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func open(t failer, m *memfs.FS, opts Options) *Log {
	t.Helper()
	check(t, m.MkdirAll(dir))
	l, err := Open(m, dir, opts)
	check(t, err)
	return l
}

func entry(i uint64) *pb.Entry {
	return &pb.Entry{Index: &i, Term: new(uint64(1)), Data: fmt.Appendf(nil, "%0100d", i)}
}

func batch(indexes ...uint64) (entries []*pb.Entry) {
	for _, i := range indexes {
		entries = append(entries, entry(i))
	}
	return entries
}

// fill stores the entries from..to, one at a time.
func fill(t failer, l *Log, from, to uint64) {
	t.Helper()
	for i := from; i <= to; i++ {
		check(t, l.Append(batch(i)))
	}
}

func wantEntries(t failer, l *Log, from, to uint64) {
	t.Helper()
	if first, last := l.Bounds(); first != from || last != to {
		t.Fatalf("the log holds %d..%d, want %d..%d", first, last, from, to)
	}
	for i := max(from, 1); i <= to; i++ {
		if got, err := l.Entry(i); err != nil || !bytes.Equal(got.Data, entry(i).Data) {
			t.Fatalf("entry %d = %q, %v", i, got.GetData(), err)
		}
	}
}

func wantDamage(t failer, err error, name string) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), name) || !strings.Contains(err.Error(), "restore a backup") {
		t.Fatalf("error = %v, want a refusal with %s and the remedy", err, name)
	}
}

func TestGapsAreRefused(t *testing.T) {
	for name, change := range map[string]func(*Log) error{
		"entry 0":           func(l *Log) error { return l.Append(batch(0)) },
		"a repeat":          func(l *Log) error { return l.Append(batch(9)) },
		"a gap":             func(l *Log) error { return l.Append(batch(11)) },
		"a gap in a batch":  func(l *Log) error { return l.Append(batch(10, 12)) },
		"a hole in the log": func(l *Log) error { return l.Delete(8, 8) },
	} {
		m := memfs.New()
		l := open(t, m, Options{})
		if fill(t, l, 7, 9); change(l) == nil {
			t.Errorf("%s was accepted", name)
		}
		wantEntries(t, l, 7, 9)
		wantEntries(t, open(t, m.Crash(nil), Options{}), 7, 9)
	}
}

func TestStalledSyncBlocksNoRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := memfs.New()
		var reported []time.Duration
		l := open(t, m, Options{CacheSize: 1, OnSync: func(d time.Duration) { reported = append(reported, d) }})
		fill(t, l, 1, 2)
		m.SetHook(func(op memfs.Op) error {
			if op.Kind == memfs.OpSync {
				time.Sleep(time.Second)
			}
			return nil
		})
		start, stored := time.Now(), make(chan error)
		go func() { stored <- l.Append(batch(3)) }()
		synctest.Wait()
		if wantEntries(t, l, 1, 2); time.Since(start) != 0 { // and not yet 3, which is not durable
			t.Errorf("reading took %v", time.Since(start))
		}
		check(t, <-stored)
		if wantEntries(t, l, 1, 3); fmt.Sprint(reported) != "[0s 0s 1s]" {
			t.Errorf("syncs = %v", reported)
		}
	})
}

func TestConcurrentUse(t *testing.T) {
	const count = 3000
	m, opts := memfs.New(), Options{SegmentSize: 1000, CacheSize: 500}
	l := open(t, m, opts)
	var wg sync.WaitGroup
	appended := make(chan uint64)
	for _, job := range []func(i uint64) error{
		func(i uint64) error { return l.Delete(0, i-min(i, 20)) },
		func(uint64) error {
			first, _ := l.Bounds()
			got, err := l.Entry(first)
			if errors.Is(err, raft.ErrCompacted) || bytes.Equal(got.GetData(), entry(first).Data) {
				return nil
			}
			return fmt.Errorf("entry %d = %q, %w", first, got.GetData(), err)
		},
	} {
		wg.Go(func() {
			for i := range appended {
				if err := job(i); err != nil {
					t.Error(err)
				}
			}
		})
	}
	for i := uint64(1); i <= count; i++ {
		check(t, l.Append(batch(i)))
		appended <- i
	}
	close(appended)
	wg.Wait()
	first, _ := l.Bounds()
	check(t, l.Close())
	wantEntries(t, open(t, m, opts), first, count)
}

func TestReadRacingCompaction(t *testing.T) {
	m := memfs.New()
	l := open(t, m, Options{SegmentSize: 100, CacheSize: 1})
	fill(t, l, 1, 5)
	m.SetHook(func(memfs.Op) error {
		m.SetHook(nil)
		return l.Delete(1, 3)
	})
	if _, err := l.Entry(1); !errors.Is(err, raft.ErrCompacted) {
		t.Errorf("Entry = %v", err)
	}
	fill(t, l, 6, 6)
}

func TestBatchCostsOneSync(t *testing.T) {
	m := memfs.New()
	l := open(t, m, Options{})
	fill(t, l, 1, 1)
	var ops []memfs.OpKind
	m.SetHook(func(op memfs.Op) error { ops = append(ops, op.Kind); return nil })
	used := m.Used()
	check(t, l.Append(batch(2, 3, 4)))
	if got := fmt.Sprint(ops); got != "[write sync write]" || m.Used() != used {
		t.Errorf("the batch took %s and grew the file by %d bytes", got, m.Used()-used)
	}
}

func TestFailedSyncSticks(t *testing.T) {
	m, broken := memfs.New(), errors.New("broken disk")
	l := open(t, m, Options{})
	fill(t, l, 1, 1)
	var failed atomic.Bool
	m.SetHook(func(op memfs.Op) error {
		if op.Kind == memfs.OpSync && !failed.Swap(true) {
			return broken
		}
		return nil
	})
	for i, err := range []error{l.Append(batch(2)), l.Append(batch(3)), l.Delete(1, 1), l.Close()} {
		if !errors.Is(err, broken) {
			t.Errorf("call %d = %v", i, err)
		}
	}
	if wantEntries(t, l, 1, 1); !errors.Is(l.Append(batch(2)), vfs.ErrClosed) || l.Close() != nil {
		t.Error("the log is not closed")
	}
}

func TestCompactionFreesDiskAndCacheIsBounded(t *testing.T) {
	const segmentSize, cacheSize = 4 << 10, 2 << 10
	m := memfs.New()
	l := open(t, m, Options{SegmentSize: segmentSize, CacheSize: cacheSize})
	fill(t, l, 1, 1000)
	if got := l.index.recentBytes; got == 0 || got > cacheSize {
		t.Errorf("the cache holds %d bytes", got)
	}
	for index, entries := range map[uint64]int64{0: 1000, 1: 999, 500: 500, 999: 1, 1000: 0, math.MaxUint64: 0} {
		if got := l.BytesAfter(index); got < 130*entries || got > 145*entries {
			t.Errorf("BytesAfter(%d) = %d for %d entries", index, got, entries)
		}
	}
	check(t, l.Delete(1, 990))
	if m.Used() > 2*segmentSize+200 {
		t.Errorf("10 entries take %d bytes", m.Used())
	}
	wantEntries(t, l, 991, 1000)
}

func TestLargeEntriesOnDisk(t *testing.T) {
	dir, data := t.TempDir(), bytes.Repeat([]byte("0123456789"), 600_000)
	l, err := Open(vfs.OS, dir, Options{SegmentSize: 1 << 20})
	check(t, err)
	check(t, l.Append([]*pb.Entry{{Index: new(uint64(1)), Data: data}}))
	fill(t, l, 2, 2)
	check(t, l.Close())
	l, err = Open(vfs.OS, dir, Options{})
	check(t, err)
	defer l.Close()
	if got, err := l.Entry(1); err != nil || !bytes.Equal(got.Data, data) {
		t.Errorf("read %d bytes, %v", len(got.GetData()), err)
	}
	check(t, l.Delete(1, 1))
	wantEntries(t, l, 2, 2)
}

func BenchmarkAppend(b *testing.B) {
	for _, size := range []int{100, 8 << 10, 64 << 10, 512 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			l, err := Open(vfs.OS, b.TempDir(), Options{})
			check(b, err)
			defer l.Close()
			index, data := uint64(0), make([]byte, size)
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				index++
				check(b, l.Append([]*pb.Entry{{Index: new(index), Data: data}}))
			}
		})
	}
}
