package memfs

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, f vfs.File, text string, off int64) {
	t.Helper()
	_, err := f.WriteAt([]byte(text), off)
	check(t, err)
}

func replace(fsys vfs.FS, name, text string) error {
	return vfs.WriteAtomic(fsys, name, func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
}

func TestMemBehavesLikeOS(t *testing.T) {
	for name, fsys := range map[string]vfs.FS{"os": vfs.OS, "mem": New()} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a", "b")
			file := filepath.Join(dir, "f")
			if _, err := fsys.List(dir); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("List of a missing directory = %v", err)
			}
			check(t, fsys.MkdirAll(filepath.Join(dir, "sub")))
			if _, err := fsys.Edit(file); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("Edit of a missing file = %v", err)
			}
			check(t, replace(fsys, file, "abcdef"))
			f, err := fsys.Edit(file)
			check(t, err)
			check(t, f.Truncate(3))
			write(t, f, "x", 5)
			check(t, f.Sync())
			check(t, f.Close())
			if f.Sync() == nil {
				t.Error("Sync after Close succeeded")
			}

			refusal := errors.New("refused")
			if err := vfs.WriteAtomic(fsys, file, func(io.Writer) error { return refusal }); !errors.Is(err, refusal) {
				t.Errorf("vfs.WriteAtomic = %v", err)
			}
			if got, err := vfs.ReadFile(fsys, file); string(got) != "abc\x00\x00x" {
				t.Errorf("contents = %q, %v", got, err)
			}
			if got, err := fsys.List(dir); !slices.Equal(got, []string{"f", "sub"}) {
				t.Errorf("List = %q, %v", got, err)
			}

			lock, err := fsys.Lock(dir)
			check(t, err)
			if _, err := fsys.Lock(dir); !errors.Is(err, vfs.ErrLocked) || !strings.Contains(err.Error(), dir) {
				t.Errorf("second Lock = %v", err)
			}
			check(t, lock.Close())
			lock, err = fsys.Lock(dir)
			check(t, err)
			check(t, lock.Close())
		})
	}
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("no permission bits")
	}
	dir := filepath.Join(t.TempDir(), "d")
	check(t, vfs.OS.MkdirAll(dir))
	check(t, replace(vfs.OS, filepath.Join(dir, "f"), "x"))
	for name, want := range map[string]fs.FileMode{dir: 0o700, filepath.Join(dir, "f"): 0o600} {
		info, err := os.Stat(name)
		check(t, err)
		if got := info.Mode().Perm(); got != want {
			t.Errorf("%s has mode %v, want %v", name, got, want)
		}
	}
}

// outcomes returns every description that a power loss gives of /d/f.
func outcomes(m *FS, describe func([]byte) string) []string {
	seen := map[string]bool{}
	for seed := range uint64(500) {
		if data, err := vfs.ReadFile(m.Crash(rand.New(rand.NewPCG(seed, 0))), "/d/f"); err != nil {
			seen["missing"] = true
		} else {
			seen[describe(data)] = true
		}
	}
	return slices.Sorted(maps.Keys(seen))
}

func TestPowerLossTearsSectorsInAnyOrder(t *testing.T) {
	m := New()
	check(t, m.MkdirAll("/d"))
	check(t, replace(m, "/d/f", strings.Repeat("a", 3*sectorSize)))
	f, err := m.Edit("/d/f")
	check(t, err)
	write(t, f, strings.Repeat("b", 2*sectorSize), sectorSize)
	write(t, f, strings.Repeat("c", sectorSize), 2*sectorSize)

	// The death of the process loses nothing, and syncs nothing.
	m = m.Crash(nil)
	if err := f.Sync(); !errors.Is(err, ErrCrashed) {
		t.Errorf("Sync after Crash = %v", err)
	}
	if data, _ := vfs.ReadFile(m, "/d/f"); string(slices.Compact(data)) != "abc" {
		t.Error("contents changed with no power loss")
	}
	got := outcomes(m, func(data []byte) (sectors string) {
		for sector := range slices.Chunk(data, sectorSize) {
			sectors += string(slices.Compact(sector))
		}
		return sectors
	})
	if want := []string{"aaa", "aab", "aac", "aba", "abb", "abc"}; !slices.Equal(got, want) {
		t.Errorf("outcomes = %q, want %q", got, want)
	}
}

func TestWriteAtomicNeedsBothSyncs(t *testing.T) {
	for skip, want := range map[OpKind][]string{"": {"new"}, OpSync: {"", "new"}, OpSyncDir: {"new", "old"}} {
		m := New()
		check(t, m.MkdirAll("/d"))
		check(t, replace(m, "/d/f", "old"))
		m.SetHook(func(op Op) error { return map[OpKind]error{skip: ErrSkip}[op.Kind] })
		check(t, replace(m, "/d/f", "new"))
		got := outcomes(m, func(data []byte) string {
			if len(data) < 3 {
				return ""
			}
			return string(bytes.Trim(data, "\x00"))
		})
		if !slices.Equal(got, want) {
			t.Errorf("skipping %q: outcomes = %q, want %q", skip, got, want)
		}
	}
}
