package store

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/server/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

var (
	options = Options{Dir: "/data", LogDir: "/log", SegmentSize: 2000}
	logDir  = filepath.Join(options.LogDir, logSubdir)
	termKey = []byte("term")
	members = raft.Configuration{Servers: []raft.Server{{ID: "1", Address: "a:1"}, {Suffrage: raft.Nonvoter, ID: "2", Address: "b:2"}}}
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// open opens a store and gives it a term.
func open(t testing.TB, m *vfs.Mem) *Store {
	t.Helper()
	s, err := Open(m, options)
	check(t, err)
	check(t, s.State.SetUint64(termKey, 1))
	return s
}

func entries(from, to, term uint64) (list []*raft.Log) {
	for i := from; i <= to; i++ {
		list = append(list, &raft.Log{Index: i, Term: term, Data: fmt.Appendf(nil, "%0*d", 40+i%3*300, i*term)})
	}
	return list
}

func body(index uint64) string { return strings.Repeat(fmt.Sprint("snapshot ", index), 80) }

func begin(s *Store, index, term uint64) (raft.SnapshotSink, error) {
	sink, err := s.Snapshots.Create(raft.SnapshotVersionMax, index, term, members, 1, nil)
	if err == nil {
		_, _ = io.WriteString(sink, body(index)) // Close must report a failure.
	}
	return sink, err
}

func snapshot(s *Store, index, term uint64) error {
	sink, err := begin(s, index, term)
	if err != nil {
		return err
	}
	return sink.Close()
}

func put(t testing.TB, m *vfs.Mem, name string, data []byte) {
	t.Helper()
	check(t, vfs.WriteAtomic(m, name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	}))
}

// files returns the paths of the files in dirs.
func files(t testing.TB, m *vfs.Mem, dirs ...string) (paths []string) {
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
			m := vfs.NewMem()
			s := open(t, m)
			check(t, s.Log.StoreLogs(entries(5, 8, 1)))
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
			filepath.Join(options.Dir, stateFile):  stateFile,
			filepath.Join(options.Dir, "snapshot"): "no snapshot",
			filepath.Clean(options.Dir):            stateFile,
			logDir:                                 logDir,
		} {
			m := vfs.NewMem()
			s := open(t, m)
			check(t, errors.Join(s.Log.StoreLogs(entries(1, 4, 1)), snapshot(s, 4, 1), s.Log.DeleteRange(1, compactTo), s.Close()))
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

func TestFirstEntryCanBeTakenBack(t *testing.T) {
	m := vfs.NewMem()
	s := open(t, m)
	check(t, errors.Join(s.Log.StoreLogs(entries(1, 1, 1)), s.Log.DeleteRange(1, 100)))
	check(t, open(t, m.Crash(nil)).Log.StoreLogs(entries(1, 1, 1)))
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
	sink, err := begin(s, 1, 1)
	check(t, errors.Join(err, s.Close(), s.Close()))
	for i, err := range []error{sink.Close(), s.State.SetUint64(termKey, 1), s.Log.StoreLogs(entries(1, 1, 1))} {
		if !errors.Is(err, wal.ErrClosed) {
			t.Errorf("write %d after Close = %v", i, err)
		}
	}
	s, err = Open(vfs.OS, Options{Dir: dir})
	check(t, err)
	check(t, s.Close())
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	m := vfs.NewMem()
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
	_, err := begin(s, 3, 1) // never finished
	check(t, errors.Join(err, snapshot(s, 1, 1), snapshot(s, 2, 1)))
	m = m.Crash(nil)
	open(t, m)
	got, err := m.List("/data")
	if want := slices.Sorted(slices.Values(append(others, "version-2", stateFile, snapshotID(2)))); !slices.Equal(got, want) {
		t.Errorf("files = %q, %v, want %q", got, err, want)
	}
	if got, err := Exists(m, "/data"); !got {
		t.Errorf("Exists = false, %v", err)
	}
}

func TestSnapshotReplacement(t *testing.T) {
	m := vfs.NewMem()
	s := open(t, m)
	slow, err := begin(s, 6, 1)
	check(t, errors.Join(err, snapshot(s, 5, 1)))
	_, r, err := s.Snapshots.Open(snapshotID(5))
	check(t, errors.Join(err, snapshot(s, 9, 2)))
	if got, err := io.ReadAll(r); string(got) != body(5) || err != nil {
		t.Errorf("the replaced snapshot read as %d bytes, %v", len(got), err)
	}
	if err := slow.Close(); !errors.Is(err, ErrStaleSnapshot) {
		t.Errorf("closing an older snapshot = %v", err)
	}

	cancelled, err := begin(s, 10, 2)
	check(t, errors.Join(err, cancelled.Cancel()))
	if cancelled.Close() == nil {
		t.Error("Close after Cancel succeeded")
	}
	again, err := begin(s, 9, 2)
	check(t, errors.Join(err, again.Close(), again.Close(), again.Cancel()))

	want := []*raft.SnapshotMeta{{Version: 1, ID: again.ID(), Index: 9, Term: 2, Configuration: members, ConfigurationIndex: 1, Size: int64(len(body(9)))}}
	if got := files(t, m, options.Dir); len(got) != 2 {
		t.Errorf("files = %q, want the state and one snapshot", got)
	}
	for _, s := range []*Store{s, open(t, m.Crash(nil))} {
		if got, err := s.Snapshots.List(); !reflect.DeepEqual(got, want) {
			t.Errorf("List = %+v, %v", got, err)
		}
	}
}

func TestLargeSnapshotIsSyncedInSteps(t *testing.T) {
	m := vfs.NewMem()
	s := open(t, m)
	var unsynced, most int64
	m.SetHook(func(op vfs.Op) error {
		unsynced += op.Bytes
		if most = max(most, unsynced); op.Kind == vfs.OpSync {
			unsynced = 0
		}
		return nil
	})
	data := strings.Repeat("0123456789", syncStep/3)
	sink, err := begin(s, 1, 1)
	check(t, err)
	_, err = io.WriteString(sink, data)
	check(t, errors.Join(err, sink.Close()))
	if most != syncStep {
		t.Errorf("up to %d bytes were unsynced", most)
	}
	_, r, err := s.Snapshots.Open(sink.ID())
	check(t, err)
	if got, err := io.ReadAll(r); string(got) != body(1)+data || err != nil {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

func TestState(t *testing.T) {
	m := vfs.NewMem()
	s := open(t, m)
	check(t, s.State.Set([]byte("vote"), []byte("abc")))
	m = m.Crash(nil)
	s = open(t, m)
	if got, err := s.State.Get([]byte("vote")); string(got) != "abc" {
		t.Errorf("Get = %q, %v", got, err)
	}
	if got, err := s.State.GetUint64([]byte("absent")); got != 0 || err != nil {
		t.Errorf("GetUint64 of an absent key = %d, %v", got, err)
	}
	if _, err := s.State.GetUint64([]byte("vote")); err == nil {
		t.Error("GetUint64 of text succeeded")
	}

	broken := errors.New("broken disk")
	m.SetHook(func(vfs.Op) error { return broken })
	check(t, s.State.SetUint64(termKey, 1)) // unchanged, so no write
	failure := s.State.SetUint64(termKey, 2)
	m.SetHook(nil)
	if later := s.State.SetUint64(termKey, 1); !errors.Is(failure, broken) || !errors.Is(later, broken) {
		t.Errorf("Set = %v, then %v", failure, later)
	}
}

// fuzzFile plants a file, as given or as a well-formed block and a body. The
// store must refuse it by name or open.
func fuzzFile(f *testing.F, name, magic string) {
	m := vfs.NewMem()
	check(f, snapshot(open(f, m), 1, 1))
	name = filepath.Join(options.Dir, name)
	file, err := m.Open(name)
	check(f, err)
	payload, rest, err := readBlock(file, name, magic)
	check(f, err)
	tail, err := io.ReadAll(rest)
	check(f, err)
	f.Add(true, payload.Rest(), tail)
	f.Add(false, encodeBlock(magic, payload.Rest()), tail)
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
func FuzzSnapshot(f *testing.F) { fuzzFile(f, snapshotID(1), snapshotMagic) }

func BenchmarkOpenToFirstEntry(b *testing.B) {
	root, n := b.TempDir(), 0
	for b.Loop() {
		n++
		s, err := Open(vfs.OS, Options{Dir: filepath.Join(root, fmt.Sprint(n))})
		check(b, err)
		check(b, errors.Join(s.State.SetUint64(termKey, 1), s.Log.StoreLogs(entries(1, 1, 1)), s.Close()))
	}
}
