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

	"github.com/hashicorp/raft"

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

func open(t failer, m *vfs.Mem, opts Options) *Log {
	t.Helper()
	check(t, m.MkdirAll(dir))
	l, err := Open(m, dir, opts)
	check(t, err)
	return l
}

func entry(i uint64) *raft.Log {
	return &raft.Log{Index: i, Term: 1, Data: fmt.Appendf(nil, "%0100d", i)}
}

// fill stores the entries from..to, one at a time.
func fill(t failer, l *Log, from, to uint64) {
	t.Helper()
	for i := from; i <= to; i++ {
		check(t, l.StoreLog(entry(i)))
	}
}

func wantEntries(t failer, l *Log, from, to uint64) {
	t.Helper()
	if first, last := l.Bounds(); first != from || last != to {
		t.Fatalf("the log holds %d..%d, want %d..%d", first, last, from, to)
	}
	for i := max(from, 1); i <= to; i++ {
		var got raft.Log
		if err := l.GetLog(i, &got); err != nil || !bytes.Equal(got.Data, entry(i).Data) {
			t.Fatalf("entry %d = %q, %v", i, got.Data, err)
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
	l := open(t, vfs.NewMem(), Options{})
	if l.StoreLog(entry(0)) == nil {
		t.Error("stored entry 0")
	}
	fill(t, l, 7, 9)
	for _, batch := range [][]*raft.Log{{entry(9)}, {entry(11)}, {entry(10), entry(12)}} {
		if l.StoreLogs(batch) == nil {
			t.Errorf("stored %d entries from %d after entry 9", len(batch), batch[0].Index)
		}
	}
	if l.DeleteRange(8, 8) == nil {
		t.Error("deleted from the middle")
	}
	fill(t, l, 10, 10)
	wantEntries(t, l, 7, 10)
}

func TestAppendCopies(t *testing.T) {
	l, e := open(t, vfs.NewMem(), Options{}), entry(1)
	check(t, l.Append([]*raft.Log{e}))
	clear(e.Data)
	wantEntries(t, l, 1, 1)
}

func TestStalledSyncBlocksOnlySyncs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := vfs.NewMem()
		var reported []time.Duration
		l := open(t, m, Options{CacheSize: 1, OnSync: func(d time.Duration) { reported = append(reported, d) }})
		fill(t, l, 1, 2)
		m.SetHook(func(op vfs.Op) error {
			if op.Kind == vfs.OpSync {
				time.Sleep(time.Second)
			}
			return nil
		})
		start := time.Now()
		var wg sync.WaitGroup
		syncWithin := func(want time.Duration) {
			wg.Go(func() {
				if err := l.Sync(); err != nil || time.Since(start) != want {
					t.Errorf("Sync = %v after %v, want nil after %v", err, time.Since(start), want)
				}
			})
			synctest.Wait()
		}
		check(t, l.Append([]*raft.Log{entry(3)}))
		syncWithin(time.Second)
		syncWithin(time.Second) // not held up by later entries
		for i := range uint64(3) {
			check(t, l.Append([]*raft.Log{entry(4 + i)}))
			syncWithin(2 * time.Second) // these share a sync
		}
		wantEntries(t, l, 1, 6)
		if l.Durable() != 2 || time.Since(start) != 0 {
			t.Errorf("Durable = %d after %v, want 2 at once", l.Durable(), time.Since(start))
		}
		wg.Wait()
		if got := fmt.Sprint(l.Durable(), reported); got != "6 [0s 0s 1s 1s]" {
			t.Errorf("durable index and syncs = %s", got)
		}
	})
}

func TestConcurrentUse(t *testing.T) {
	const count = 3000
	m, opts := vfs.NewMem(), Options{SegmentSize: 1000, CacheSize: 500}
	l := open(t, m, opts)
	var wg sync.WaitGroup
	appended := make(chan uint64)
	for _, job := range []func(i uint64) error{
		func(i uint64) error {
			if err := l.Sync(); err != nil || l.Durable() < i {
				return fmt.Errorf("Sync = %w, with entry %d of %d durable", err, l.Durable(), i)
			}
			return nil
		},
		func(i uint64) error { return l.DeleteRange(0, i-min(i, 20)) },
		func(uint64) error {
			var got raft.Log
			first, _ := l.Bounds()
			err := l.GetLog(first, &got)
			if errors.Is(err, raft.ErrLogNotFound) || bytes.Equal(got.Data, entry(first).Data) {
				return nil
			}
			return fmt.Errorf("entry %d = %q, %w", first, got.Data, err)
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
		check(t, l.Append([]*raft.Log{entry(i)}))
		appended <- i
	}
	close(appended)
	wg.Wait()
	first, _ := l.Bounds()
	check(t, l.Close())
	wantEntries(t, open(t, m, opts), first, count)
}

func TestReadRacingCompaction(t *testing.T) {
	m := vfs.NewMem()
	l := open(t, m, Options{SegmentSize: 100, CacheSize: 1})
	fill(t, l, 1, 5)
	m.SetHook(func(vfs.Op) error {
		m.SetHook(nil)
		return l.DeleteRange(1, 3)
	})
	if err := l.GetLog(1, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
		t.Errorf("GetLog = %v", err)
	}
	fill(t, l, 6, 6)
}

func TestBatchCostsOneSync(t *testing.T) {
	m := vfs.NewMem()
	l := open(t, m, Options{})
	fill(t, l, 1, 1)
	var ops []vfs.OpKind
	m.SetHook(func(op vfs.Op) error { ops = append(ops, op.Kind); return nil })
	used := m.Used()
	check(t, l.StoreLogs([]*raft.Log{entry(2), entry(3), entry(4)}))
	check(t, l.Sync())
	if got := fmt.Sprint(ops); got != "[write sync write]" || m.Used() != used {
		t.Errorf("the batch took %s and grew the file by %d bytes", got, m.Used()-used)
	}
}

func TestFailedSyncSticks(t *testing.T) {
	m, broken := vfs.NewMem(), errors.New("broken disk")
	l := open(t, m, Options{})
	fill(t, l, 1, 1)
	var failed atomic.Bool
	m.SetHook(func(op vfs.Op) error {
		if op.Kind == vfs.OpSync && !failed.Swap(true) {
			return broken
		}
		return nil
	})
	for i, err := range []error{l.StoreLog(entry(2)), l.Sync(), l.Append([]*raft.Log{entry(3)}), l.DeleteRange(1, 1), l.Close()} {
		if !errors.Is(err, broken) {
			t.Errorf("call %d = %v", i, err)
		}
	}
	if l.Durable() != 1 {
		t.Errorf("Durable = %d", l.Durable())
	}
	if err := l.Sync(); !errors.Is(err, ErrClosed) || l.Close() != nil {
		t.Errorf("Sync after Close = %v", err)
	}
}

func TestCompactionFreesDiskAndCacheIsBounded(t *testing.T) {
	const segmentSize, cacheSize = 4 << 10, 2 << 10
	m := vfs.NewMem()
	l := open(t, m, Options{SegmentSize: segmentSize, CacheSize: cacheSize})
	fill(t, l, 1, 1000)
	if got := l.index.recentBytes; got == 0 || got > cacheSize {
		t.Errorf("the cache holds %d bytes", got)
	}
	for index, entries := range map[uint64]int64{0: 1000, 1: 999, 500: 500, 999: 1, 1000: 0, math.MaxUint64: 0} {
		if got := l.BytesAfter(index); got < 140*entries || got > 150*entries {
			t.Errorf("BytesAfter(%d) = %d for %d entries", index, got, entries)
		}
	}
	check(t, l.DeleteRange(1, 990))
	if m.Used() > 2*segmentSize+200 {
		t.Errorf("10 entries take %d bytes", m.Used())
	}
	wantEntries(t, l, 991, 1000)
}

func TestLargeEntriesOnDisk(t *testing.T) {
	dir, data := t.TempDir(), bytes.Repeat([]byte("0123456789"), 600_000)
	l, err := Open(vfs.OS, dir, Options{SegmentSize: 1 << 20})
	check(t, err)
	check(t, l.StoreLog(&raft.Log{Index: 1, Data: data}))
	fill(t, l, 2, 2)
	check(t, l.Close())
	l, err = Open(vfs.OS, dir, Options{})
	check(t, err)
	defer l.Close()
	var got raft.Log
	if err := l.GetLog(1, &got); err != nil || !bytes.Equal(got.Data, data) {
		t.Errorf("read %d bytes, %v", len(got.Data), err)
	}
	check(t, l.DeleteRange(1, 1))
	wantEntries(t, l, 2, 2)
}

func BenchmarkStoreLog(b *testing.B) {
	for _, size := range []int{100, 8 << 10, 64 << 10, 512 << 10} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			l, err := Open(vfs.OS, b.TempDir(), Options{})
			check(b, err)
			defer l.Close()
			e := &raft.Log{Data: make([]byte, size)}
			b.SetBytes(int64(size))
			b.ReportAllocs()
			for b.Loop() {
				e.Index++
				check(b, l.StoreLog(e))
			}
		})
	}
}
