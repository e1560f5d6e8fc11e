package memfs

import (
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// sectorSize is the unit that a disk writes atomically.
const sectorSize = 512

// An inode is a file's contents, with what is needed to take back each change
// since its last sync.
type inode struct {
	data       []byte // followed by zeros up to size
	size       int64
	syncedSize int64
	undo       []undo
}

// An undo holds what n bytes of one sector were before a change: old, then zeros.
type undo struct {
	off, n int64
	old    []byte
}

// stored returns the part of a range that is backed by memory.
func (n *inode) stored(off, end int64) []byte {
	held := int64(len(n.data))
	return n.data[min(off, held):min(end, held)]
}

func (n *inode) remember(off, end int64) {
	for off < end {
		next := min(end, (off/sectorSize+1)*sectorSize)
		n.undo = append(n.undo, undo{off, next - off, slices.Clone(n.stored(off, next))})
		off = next
	}
}

func (n *inode) put(p []byte, off int64) {
	if short := int(off) + len(p) - len(n.data); short > 0 {
		n.data = append(n.data, make([]byte, short)...)
	}
	copy(n.data[off:], p)
}

func (n *inode) truncate(size int64) {
	n.remember(size, int64(len(n.data)))
	n.data, n.size = n.stored(0, size), size
}

func (n *inode) clone() *inode {
	return &inode{slices.Clone(n.data), n.size, n.syncedSize, slices.Clone(n.undo)}
}

// afterPowerLoss returns the file with each sector as it stood at some moment
// since the last sync.
func (n *inode) afterPowerLoss(rng *rand.Rand) *inode {
	next := &inode{data: slices.Clone(n.data)}
	keep := []float64{0, 0.5, 0.9, 1}[rng.IntN(4)]
	written := map[int64]bool{} // sectors that reached the disk, with all their earlier changes
	for _, u := range slices.Backward(n.undo) {
		if sector := u.off / sectorSize; written[sector] || rng.Float64() < keep {
			written[sector] = true
			continue
		}
		clear(next.stored(u.off, u.off+u.n))
		next.put(u.old, u.off)
	}
	low, high := min(n.size, n.syncedSize), max(n.size, n.syncedSize)
	next.size = []int64{n.syncedSize, n.size, n.size, low + rng.Int64N(high-low+1)}[rng.IntN(4)]
	next.data, next.syncedSize = next.stored(0, next.size), next.size
	return next
}

// A memFile is an open file of an FS, whose lock guards it.
type memFile struct {
	fs       *FS
	name     string
	node     *inode
	writable bool
	closed   bool
}

func (f *memFile) do(kind OpKind, bytes int64, run func(*inode)) error {
	return f.fs.do(Op{kind, f.name, bytes}, func() error {
		switch {
		case f.closed:
			return fs.ErrClosed
		case kind != OpRead && !f.writable:
			return fs.ErrPermission
		}
		run(f.node)
		return nil
	})
}

func (f *memFile) ReadAt(p []byte, off int64) (count int, err error) {
	err = f.do(OpRead, 0, func(n *inode) {
		count = int(max(0, min(int64(len(p)), n.size-off)))
		clear(p[copy(p, n.stored(off, off+int64(count))):count])
	})
	if err == nil && count < len(p) {
		err = io.EOF
	}
	return count, err
}

func (f *memFile) WriteAt(p []byte, off int64) (int, error) {
	end := off + int64(len(p))
	err := f.do(OpWrite, int64(len(p)), func(n *inode) {
		n.remember(off, end)
		n.put(p, off)
		n.size = max(n.size, end)
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (f *memFile) Size() (size int64, err error) {
	err = f.do(OpRead, 0, func(n *inode) { size = n.size })
	return size, err
}

func (f *memFile) Truncate(size int64) error {
	return f.do(OpTruncate, 0, func(n *inode) { n.truncate(size) })
}

func (f *memFile) Sync() error {
	return f.do(OpSync, 0, func(n *inode) { n.syncedSize, n.undo = n.size, nil })
}

func (f *memFile) Commit(blocks []byte, off int64) error {
	if len(blocks)%vfs.Block != 0 || off%vfs.Block != 0 {
		return &fs.PathError{Op: "commit", Path: f.name, Err: fs.ErrInvalid}
	}
	if _, err := f.WriteAt(blocks, off); err != nil {
		return err
	}
	return f.Sync()
}

func (f *memFile) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return &fs.PathError{Op: "close", Path: f.name, Err: fs.ErrClosed}
	}
	f.closed = true
	return nil
}
