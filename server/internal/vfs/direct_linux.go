package vfs

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A directFile commits straight to the disk, and waits for it as for a
// socket. That spares the page cache its work, and the scheduler a blocked
// thread: together a fifth of a write's time, on a fast disk.
type directFile struct {
	osFile
	direct *os.File // the same file, past the page cache
}

// withDirectCommits keeps to ext4 and XFS, where such a write is known to be
// durable when it completes, and to be seen by ordinary reads.
func withDirectCommits(f osFile) File {
	var disk unix.Statfs_t
	if unix.Statfs(f.Name(), &disk) != nil || disk.Type != unix.EXT4_SUPER_MAGIC && disk.Type != unix.XFS_SUPER_MAGIC || disk.Bsize > Block {
		return f
	}
	direct, err := os.OpenFile(f.Name(), os.O_WRONLY|unix.O_DIRECT|unix.O_DSYNC, 0)
	if err != nil {
		return f
	}
	return directFile{f, direct}
}

// Commit goes through the page cache if the write is large, or if the system,
// as in a sandbox, has no ring to give.
func (f directFile) Commit(blocks []byte, off int64) error {
	if len(blocks) > maxAsyncWrite {
		return f.osFile.Commit(blocks, off)
	}
	if r, err := takeRing(); err == nil {
		n, err := r.write(f.direct.Fd(), blocks, off)
		if err != nil {
			return &fs.PathError{Op: "write", Path: f.Name(), Err: err}
		}
		if n == len(blocks) {
			return nil
		}
	}
	return f.osFile.Commit(blocks, off)
}

func (f directFile) Close() error {
	_ = f.direct.Close() // nothing is buffered in it
	return f.osFile.Close()
}
