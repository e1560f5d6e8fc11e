package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// A view is all that a store holds.
type view struct {
	term     uint64
	snapshot string
	log      []*pb.Entry
}

func (v view) String() string {
	text := fmt.Sprintf("term %d, snapshot %q, log", v.term, v.snapshot)
	for _, e := range v.log {
		text += fmt.Sprintf(" %d/%d/%x", e.GetIndex(), e.GetTerm(), crc32.ChecksumIEEE(e.Data))
	}
	return text
}

func describeSnapshot(index, term uint64, text string) string {
	return fmt.Sprintf("%d/%d/%x", index, term, crc32.ChecksumIEEE([]byte(text)))
}

func readSnapshot(s *Store) (string, error) {
	if s.Snapshot().Index == 0 {
		return "", nil
	}
	text, err := loadText(s)
	return describeSnapshot(s.Snapshot().Index, s.Snapshot().Term, text), err
}

// look opens the store and reads all of it.
func look(m *memfs.FS) (*Store, view, error) {
	s, err := Open(m, options)
	if err != nil {
		return nil, view{}, err
	}
	snapshot, err := readSnapshot(s)
	v := view{term: s.State().Term, snapshot: snapshot}
	for i, last := s.Log.Bounds(); i > 0 && i <= last; i++ {
		e, failure := s.Log.Entry(i)
		v.log, err = append(v.log, e), errors.Join(err, failure)
	}
	return s, v, err
}

// A life drives a store until its first error, and keeps a model of it.
type life struct {
	store   *Store
	err     error
	now     view
	allowed []string // what may be found after a crash
}

// step runs a change that leads through the given views. If it fails, any of
// them may be found, or the one before; if it succeeds, only the last.
func (l *life) step(change func() error, views ...view) {
	if l.err != nil {
		return
	}
	for _, l.now = range views {
		l.allowed = append(l.allowed, l.now.String())
	}
	if l.err = change(); l.err == nil {
		l.allowed = []string{l.now.String()}
	}
}

func (l *life) open(m *memfs.FS) {
	l.step(func() (err error) { l.store, err = Open(m, options); return err }, l.now)
}

func (l *life) setTerm(term uint64) {
	l.step(func() error { return setTerm(l.store, term) }, view{term, l.now.snapshot, l.now.log})
}

func (l *life) append(from, to uint64) {
	batch := entries(from, to, l.now.term)
	var views []view
	for i := range batch {
		views = append(views, view{l.now.term, l.now.snapshot, slices.Concat(l.now.log, batch[:i+1])})
	}
	l.step(func() error { return l.store.Log.Append(batch) }, views...)
}

func (l *life) delete(from, to uint64) {
	log := slices.DeleteFunc(slices.Clone(l.now.log), func(e *pb.Entry) bool { return from <= e.GetIndex() && e.GetIndex() <= to })
	l.step(func() error { return l.store.Log.Delete(from, to) }, view{l.now.term, l.now.snapshot, log})
}

// snapshot stores a snapshot, after which a restart leaves the given log.
func (l *life) snapshot(index uint64, log []*pb.Entry) {
	term := l.now.term
	l.step(func() error { return snapshot(l.store, index, term) },
		view{term, describeSnapshot(index, term, text(index)), log})
}

// live takes a store through each kind of change.
func live(m *memfs.FS) *life {
	l := &life{}
	l.open(m)
	l.setTerm(1)
	l.snapshot(1, nil)
	l.append(2, 7)
	l.append(8, 13)
	l.append(14, 15)
	l.setTerm(2)
	l.delete(6, 15) // a conflict that reaches back over segments
	l.append(6, 12)
	l.append(13, 18)
	l.snapshot(17, l.now.log)
	l.delete(1, 15)
	l.step(func() error { return l.store.Close() }, l.now)
	l.open(m)
	l.append(19, 24)
	l.setTerm(3)
	l.snapshot(22, nil) // a leader's, which contradicts the log
	l.delete(16, 24)
	l.append(23, 28)
	l.snapshot(40, nil) // a leader's, beyond the log
	l.delete(23, 28)
	l.append(41, 46)
	l.append(47, 47)
	l.delete(47, 47)
	l.append(47, 48)
	return l
}

// verify checks that m holds an allowed view, that a further power loss cannot
// change it, and that the store works.
func (l *life) verify(m *memfs.FS, rng *rand.Rand) error {
	_, found, err := look(m)
	if err != nil {
		return err
	}
	if !slices.Contains(l.allowed, found.String()) {
		return fmt.Errorf("found\n%s\nwant one of\n%s", found, strings.Join(l.allowed, "\n"))
	}
	m = m.Crash(rng)
	s, again, err := look(m)
	if err != nil || again.String() != found.String() {
		return fmt.Errorf("found\n%s\nand after another power loss\n%s\n%w", found, again, err)
	}
	_, last := s.Log.Bounds()
	next := life{store: s, now: found}
	if next.setTerm(9); s.Snapshot().Index == 0 {
		next.snapshot(1, nil)
	}
	last = max(last, s.Snapshot().Index)
	next.append(last+1, last+2)
	_, final, err := look(m.Crash(rng))
	if err = errors.Join(next.err, err); err != nil || final.String() != next.now.String() {
		return fmt.Errorf("after more writes, found\n%s\nwant\n%s\n%w", final, next.now, err)
	}
	return nil
}

// failAt returns a hook that calls fail for the nth change to the disk.
func failAt(n int, fail func() error, otherwise func(memfs.Op) error) func(memfs.Op) error {
	return func(op memfs.Op) error {
		if op.Kind != memfs.OpRead && op.Kind != memfs.OpOpen && op.Kind != memfs.OpList {
			if n--; n == -1 {
				return fail()
			}
		}
		return otherwise(op)
	}
}

func allow(memfs.Op) error { return nil }

func crash(m *memfs.FS) func() error { return func() error { m.Crash(nil); return nil } }

// cutEverywhere stops a life at each change to the disk in turn, and verifies
// what a kill and several power losses leave, some with a cut in the recovery too.
func cutEverywhere(hook func(memfs.Op) error) (cuts int, err error) {
	for ; ; cuts++ {
		m := memfs.New()
		m.SetHook(failAt(cuts, crash(m), hook))
		l := live(m)
		for seed := range uint64(12) {
			rng := rand.New(rand.NewPCG(uint64(cuts), seed))
			disk := m.Crash(nil)
			if seed > 2 {
				disk = m.Crash(rng)
			}
			if seed%2 == 1 {
				disk.SetHook(failAt(4+rng.IntN(10), crash(disk), allow))
				_, _ = Open(disk, options)
				disk = disk.Crash(rng)
			}
			if err := l.verify(disk, rng); err != nil {
				return cuts, fmt.Errorf("cut %d (%w), seed %d: %w", cuts, l.err, seed, err)
			}
		}
		if l.err == nil {
			return cuts, nil
		}
	}
}

func TestPowerLossAtEveryStep(t *testing.T) {
	cuts, err := cutEverywhere(allow)
	check(t, err)
	if t.Logf("%d cuts", cuts); cuts < 100 {
		t.Error("the life ended early")
	}
}

func TestPowerLossCheckNoticesSkippedSyncs(t *testing.T) {
	for _, skip := range []memfs.Op{
		{Kind: memfs.OpSync, Name: "1.wal"},
		{Kind: memfs.OpSync, Name: "3.wal"},
		{Kind: memfs.OpSync, Name: "2.wal.tmp"},
		{Kind: memfs.OpSync, Name: stateFile},
		{Kind: memfs.OpSync, Name: "snapshot"},
		{Kind: memfs.OpSyncDir, Name: "data"},
		{Kind: memfs.OpSyncDir, Name: logSubdir},
	} {
		_, err := cutEverywhere(func(op memfs.Op) error {
			if op.Kind == skip.Kind && strings.Contains(op.Name, skip.Name) {
				return memfs.ErrSkip
			}
			return nil
		})
		if err == nil {
			t.Errorf("skipping %s of %s went unnoticed", skip.Kind, skip.Name)
		}
	}
}

func TestErrorAtEveryStep(t *testing.T) {
	broken := errors.New("broken disk")
	for n, failed := 0, true; failed; n++ {
		m, rng := memfs.New(), rand.New(rand.NewPCG(uint64(n), 0))
		failed = false
		m.SetHook(failAt(n, func() error { failed = true; return broken }, allow))
		l := live(m)
		if l.err != nil && !errors.Is(l.err, broken) {
			t.Fatalf("step %d: the cause is hidden: %v", n, l.err)
		}
		check(t, l.verify(m.Crash(rng), rng))
	}
}

func TestFullDisk(t *testing.T) {
	full := errors.New("no space left")
	for limit := int64(0); ; limit += 97 {
		m, rng := memfs.New(), rand.New(rand.NewPCG(uint64(limit), 0))
		m.SetHook(func(op memfs.Op) error {
			if op.Bytes > 0 && m.Used()+op.Bytes > limit {
				return full
			}
			return nil
		})
		l := live(m)
		check(t, l.verify(m.Crash(nil), rng))
		if l.err == nil {
			return
		}
		if !errors.Is(l.err, full) {
			t.Fatalf("with %d bytes: %v", limit, l.err)
		}
	}
}

// The store is killed rather than closed, so its last batch has no seal but the
// mark that followed its sync.
func TestBitFlipInEveryByte(t *testing.T) {
	m := memfs.New()
	l := live(m)
	check(t, l.err)
	for _, name := range files(t, m.Crash(nil), options.Dir, logDir) {
		data, err := vfs.ReadFile(m.Crash(nil), name)
		check(t, err)
		for i := range data {
			disk := m.Crash(nil)
			data[i] ^= 1 << (i % 8)
			put(t, disk, name, data)
			data[i] ^= 1 << (i % 8)
			if _, found, err := look(disk); err != nil {
				wantDamage(t, err, name)
			} else if found.String() != l.now.String() {
				t.Fatalf("with byte %d of %s flipped, found\n%s\nwant\n%s", i, name, found, l.now)
			}
		}
	}
}
