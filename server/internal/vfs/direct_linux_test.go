package vfs

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func openDirect(t *testing.T) directFile {
	t.Helper()
	name := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(name, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	f, err := OS.Edit(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	direct, ok := f.(directFile)
	if !ok {
		t.Skip("the temporary directory is not on ext4 or XFS")
	}
	return direct
}

func TestReadsSeeEveryCommit(t *testing.T) {
	var files sync.WaitGroup
	for seed := range byte(3) {
		f, noise := openDirect(t), rand.NewChaCha8([32]byte{seed})
		files.Go(func() {
			var want []byte
			for rng := rand.New(noise); len(want) < 3*maxAsyncWrite; {
				off := max(len(want)-rng.IntN(2)*Block, 0)
				blocks := make([]byte, []int{Block, Block, Block, 5 * Block, 5 * Block, maxAsyncWrite, maxAsyncWrite + Block}[rng.IntN(7)])
				_, _ = noise.Read(blocks)
				want = append(want[:off], blocks...)
				err := f.Commit(blocks, int64(off))
				if got, _ := ReadFile(OS, f.Name()); err != nil || !bytes.Equal(got, want) {
					t.Errorf("after %d bytes at %d the file holds something else; error %v", len(blocks), off, err)
					return
				}
			}
		})
	}
	files.Wait()
}

func TestACommitWaitsForTheDisk(t *testing.T) {
	f := openDirect(t)
	if flags, err := unix.FcntlInt(f.direct.Fd(), unix.F_GETFL, 0); err != nil || flags&unix.O_DSYNC == 0 {
		t.Errorf("the file's flags are %#x, without O_DSYNC; error %v", flags, err)
	}
}

func TestAFailedWriteIsNotTriedAgain(t *testing.T) {
	if _, err := takeRing(); err != nil {
		t.Skip("no asynchronous I/O: ", err)
	}
	if err := brokenDirect(t).Commit(make([]byte, Block), 0); !errors.Is(err, unix.EPIPE) {
		t.Errorf("Commit = %v", err)
	}
}

// brokenDirect returns a file whose direct writes fail, though the page cache would take them.
func brokenDirect(t *testing.T) directFile {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	r.Close()
	t.Cleanup(func() { w.Close() })
	return directFile{openDirect(t).osFile, w}
}

func TestASizeLimitWithinASectorIsNamed(t *testing.T) {
	const off = 1 << 30
	f := openDirect(t)
	var old unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_FSIZE, &old) != nil || unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: off + 100, Max: old.Max}) != nil {
		t.Skip("the limit cannot be set")
	}
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_FSIZE, &old) }()
	if err := f.Commit(make([]byte, Block), off); !errors.Is(err, unix.EFBIG) {
		t.Errorf("Commit = %v", err)
	}
}

func TestARefusedRequestGoesThroughThePageCache(t *testing.T) {
	f, want := openDirect(t), bytes.Repeat([]byte("x"), Block)
	f.direct.Close()
	err := f.Commit(want, 0)
	if got, _ := ReadFile(OS, f.Name()); err != nil || !bytes.Equal(got, want) {
		t.Errorf("the file holds %d bytes; error %v", len(got), err)
	}
}

func TestAFailedWriteGivesItsRingBack(t *testing.T) {
	r, err := takeRing()
	if err != nil {
		t.Skip("no asynchronous I/O: ", err)
	}
	r.release()
	_ = brokenDirect(t).Commit(make([]byte, Block), 0)
	if next, _ := takeRing(); next != r {
		t.Error("the ring is gone, and the kernel keeps it until the process ends")
	}
}
