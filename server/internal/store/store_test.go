package store

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

var (
	options = Options{Dir: "/data", LogDir: "/log", SegmentSize: 2000}
	logDir  = filepath.Join(options.LogDir, logSubdir)
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open opens a store and gives it a term.
func open(t testing.TB, m *memfs.FS) *Store {
	t.Helper()
	s, err := Open(m, options)
	check(t, err)
	check(t, setTerm(s, 1))
	return s
}

func setTerm(s *Store, term uint64) error { return s.Update(func(s *State) { s.Term = term }) }

func entries(from, to, term uint64) (list []*pb.Entry) {
	for i := from; i <= to; i++ {
		list = append(list, &pb.Entry{Index: new(i), Term: &term, Data: fmt.Appendf(nil, "%0*d", 40+i%3*300, i*term)})
	}
	return list
}

func text(index uint64) string { return strings.Repeat(fmt.Sprint("snapshot ", index), 80) }

func saveText(s *Store, index, term uint64, text string) error {
	return s.SaveSnapshot(index, term, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func snapshot(s *Store, index, term uint64) error { return saveText(s, index, term, text(index)) }

// loadText reads no further than the end, so damage must show to a reader that never asks for more.
func loadText(s *Store) (string, error) {
	data := make([]byte, s.Snapshot().Size)
	err := s.ReadSnapshot(func(r io.Reader) error {
		_, err := io.ReadFull(r, data)
		return err
	})
	return string(data), err
}

func put(t testing.TB, m *memfs.FS, name string, data []byte) {
	t.Helper()
	check(t, vfs.WriteAtomic(m, name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}))
}

// files returns the paths of the files in dirs.
func files(t testing.TB, m *memfs.FS, dirs ...string) (paths []string) {
	for _, dir := range dirs {
		names, err := m.List(dir)
		check(t, err)
		for _, name := range names {
			paths = append(paths, filepath.Join(dir, name))
		}
	}
	return paths
}

func wantDamage(t testing.TB, err error, name string) {
	t.Helper()
	if !errors.Is(err, wal.ErrDamaged) || !strings.Contains(err.Error(), name) {
		t.Fatalf("error = %v, want a refusal that names %s", err, name)
	}
}

func TestLogMustCarryOnFromSnapshot(t *testing.T) {
	for name, c := range map[string]struct {
		index, term uint64 // of the snapshot; the log holds 5..8 of term 1
		want        string
	}{
		"no snapshot":        {0, 0, "refused"},
		"gap":                {3, 1, "refused"},
		"adjacent":           {4, 1, "5 8"},
		"overlap":            {5, 1, "5 8"},
		"ends together":      {8, 1, "5 8"},
		"another term":       {6, 2, "0 0"},
		"log ends too early": {9, 1, "0 0"},
	} {
		t.Run(name, func(t *testing.T) {
			m := memfs.New()
			s := open(t, m)
			check(t, s.Log.Append(entries(5, 8, 1)))
			if c.index > 0 {
				check(t, snapshot(s, c.index, c.term))
			}
			s, err := Open(m.Crash(nil), options)
			if c.want == "refused" {
				wantDamage(t, err, logDir)
				return
			}
			check(t, err)
			if got := fmt.Sprint(s.Log.Bounds()); got != c.want {
				t.Errorf("the log holds %s, want %s", got, c.want)
			}
		})
	}
}

func TestMissingPartIsRefused(t *testing.T) {
	for _, compactTo := range []uint64{2, 4} {
		for prefix, named := range map[string]string{
			filepath.Join(options.Dir, stateFile):    stateFile,
			filepath.Join(options.Dir, snapshotFile): snapshotFile + " is missing",
			filepath.Clean(options.Dir):              stateFile,
			logDir:                                   logDir,
		} {
			m := memfs.New()
			s := open(t, m)
			check(t, errors.Join(s.Log.Append(entries(1, 4, 1)), snapshot(s, 4, 1), s.Log.Delete(1, compactTo), s.Close()))
			for _, name := range files(t, m, options.Dir, logDir) {
				if strings.HasPrefix(name, prefix) {
					check(t, m.Remove(name))
				}
			}
			for range 2 { // A refusal must not clear the way for the next try.
				_, err := Open(m, options)
				wantDamage(t, err, named)
			}
		}
	}
}

func TestFirstSnapshotCanBeTakenBack(t *testing.T) {
	m := memfs.New()
	s := open(t, m)
	check(t, errors.Join(snapshot(s, 1, 1), s.RemoveSnapshot(), s.RemoveSnapshot()))
	for _, s := range []*Store{s, open(t, m.Crash(rand.New(rand.NewPCG(1, 1))))} {
		if got := s.Snapshot(); got != (Snapshot{}) {
			t.Errorf("snapshot = %+v", got)
		}
	}
}

func TestSecondOpenIsRefused(t *testing.T) {
	dir := t.TempDir()
	s, err := Open(vfs.OS, Options{Dir: dir})
	check(t, err)
	for _, opts := range []Options{{Dir: dir, LogDir: t.TempDir()}, {Dir: t.TempDir(), LogDir: dir}} {
		if _, err := Open(vfs.OS, opts); !errors.Is(err, vfs.ErrLocked) {
			t.Errorf("Open(%+v) = %v", opts, err)
		}
	}
	check(t, errors.Join(s.Close(), s.Close()))
	for i, err := range []error{snapshot(s, 1, 1), setTerm(s, 1), s.Log.Append(entries(1, 1, 1))} {
		if !errors.Is(err, vfs.ErrClosed) {
			t.Errorf("write %d after Close = %v", i, err)
		}
	}
	s, err = Open(vfs.OS, Options{Dir: dir})
	check(t, err)
	check(t, s.Close())
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	m := memfs.New()
	others := []string{"myid", "seed", "seed.tmp", "snapshot-old", "snapshot.1f"}
	check(t, m.MkdirAll("/data/version-2"))
	for _, name := range others {
		put(t, m, "/data/"+name, []byte("1"))
	}
	for _, dir := range []string{"/data", "/nowhere"} {
		if got, err := Exists(m, dir); got || err != nil {
			t.Errorf("Exists(%s) = %v, %v", dir, got, err)
		}
	}
	s := open(t, m)
	check(t, errors.Join(snapshot(s, 1, 1), snapshot(s, 2, 1)))
	put(t, m, "/data/"+snapshotFile+vfs.TempSuffix, []byte("never finished"))
	m = m.Crash(nil)
	open(t, m)
	got, err := m.List("/data")
	if want := slices.Sorted(slices.Values(append(others, "version-2", stateFile, snapshotFile))); !slices.Equal(got, want) {
		t.Errorf("files = %q, %v, want %q", got, err, want)
	}
	if got, err := Exists(m, "/data"); !got {
		t.Errorf("Exists = false, %v", err)
	}
}

func TestSnapshotReplacement(t *testing.T) {
	m := memfs.New()
	s := open(t, m)
	check(t, errors.Join(snapshot(s, 5, 1), snapshot(s, 9, 2), snapshot(s, 6, 1)))
	cancelled := errors.New("cancelled")
	if err := s.SaveSnapshot(10, 2, func(io.Writer) error { return cancelled }); !errors.Is(err, cancelled) {
		t.Errorf("an unfinished snapshot = %v", err)
	}
	if got := files(t, m, options.Dir); len(got) != 2 {
		t.Errorf("files = %q, want the state and one snapshot", got)
	}
	for i := range 2 {
		if i > 0 {
			s = open(t, m.Crash(nil))
		}
		if got, err := loadText(s); got != text(9) || err != nil || s.Snapshot().Index != 9 || s.Snapshot().Term != 2 {
			t.Errorf("snapshot %+v, %v", s.Snapshot(), err)
		}
	}
}

func TestLargeSnapshotIsSyncedInSteps(t *testing.T) {
	m := memfs.New()
	s := open(t, m)
	var unsynced, most int64
	m.SetHook(func(op memfs.Op) error {
		unsynced += op.Bytes
		if most = max(most, unsynced); op.Kind == memfs.OpSync {
			unsynced = 0
		}
		return nil
	})
	data := strings.Repeat("0123456789", syncStep/3)
	check(t, saveText(s, 1, 1, data))
	if most != syncStep {
		t.Errorf("up to %d bytes were unsynced", most)
	}
	if got, err := loadText(s); got != data || err != nil {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

func TestState(t *testing.T) {
	m := memfs.New()
	s := open(t, m)
	want := State{ID: 2, Birth: 1 << 63, Founders: []uint64{1 << 63, 7}, MayVote: true, Term: 1, Vote: 3, LastChange: 9}
	check(t, s.Update(func(s *State) { *s = want }))
	m = m.Crash(nil)
	if s = open(t, m); !reflect.DeepEqual(s.State(), want) {
		t.Errorf("State = %+v", s.State())
	}

	broken := errors.New("broken disk")
	m.SetHook(func(memfs.Op) error { return broken })
	check(t, setTerm(s, 1)) // unchanged, so no write
	failure := setTerm(s, 2)
	m.SetHook(nil)
	if later := setTerm(s, 1); !errors.Is(failure, broken) || !errors.Is(later, broken) {
		t.Errorf("Set = %v, then %v", failure, later)
	}
}

// fuzzFile plants a file, as given or as a well-formed block and a body. The
// store must refuse it by name or open.
func fuzzFile(f *testing.F, name, magic string) {
	m := memfs.New()
	check(f, snapshot(open(f, m), 1, 1))
	check(f, open(f, m.Crash(nil)).readFile(name, magic, func(_ string, payload []byte, rest *io.SectionReader) error {
		tail, err := io.ReadAll(rest)
		f.Add(true, payload, tail)
		f.Add(false, encodeBlock(magic, payload), tail)
		return err
	}))
	name = filepath.Join(options.Dir, name)
	f.Fuzz(func(t *testing.T, wrap bool, head, tail []byte) {
		if wrap {
			head = encodeBlock(magic, head)
		}
		disk := m.Crash(nil)
		put(t, disk, name, slices.Concat(head, tail))
		s, err := Open(disk, options)
		if err == nil {
			_, err = readSnapshot(s)
		}
		if err != nil {
			wantDamage(t, err, name)
		}
	})
}

func FuzzState(f *testing.F)    { fuzzFile(f, stateFile, stateMagic) }
func FuzzSnapshot(f *testing.F) { fuzzFile(f, snapshotFile, snapshotMagic) }

func BenchmarkOpenToFirstEntry(b *testing.B) {
	root, n := b.TempDir(), 0
	for b.Loop() {
		n++
		s, err := Open(vfs.OS, Options{Dir: filepath.Join(root, fmt.Sprint(n))})
		check(b, err)
		check(b, errors.Join(setTerm(s, 1), s.Log.Append(entries(1, 1, 1)), s.Close()))
	}
}
