// Package memfs is a vfs.FS in memory, for tests. It can lose power.
package memfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// OpKind names an operation of an FS.
type OpKind string

// The operations that an FS shows to its hook.
const (
	OpCreate   OpKind = "create"
	OpOpen     OpKind = "open"
	OpRead     OpKind = "read"
	OpWrite    OpKind = "write"
	OpTruncate OpKind = "truncate"
	OpSync     OpKind = "sync"
	OpRename   OpKind = "rename"
	OpRemove   OpKind = "remove"
	OpList     OpKind = "list"
	OpMkdir    OpKind = "mkdir"
	OpSyncDir  OpKind = "syncdir"
	OpLock     OpKind = "lock"
)

// Op is an operation that is about to run.
type Op struct {
	Kind  OpKind
	Name  string
	Bytes int64 // to be written
}

var (
	// ErrCrashed is the error of every operation on an FS after its Crash.
	ErrCrashed = errors.New("file system has crashed")
	// ErrSkip, returned by a hook for a sync or another change, makes it report
	// success without running.
	ErrSkip = errors.New("skip the operation")
)

// FS is a file system in memory that knows what has been synced.
type FS struct {
	mu      sync.Mutex
	hook    func(Op) error
	crashed bool
	dirs    map[string]*memDir
}

type memDir struct {
	files   map[string]*inode
	synced  map[string]*inode // files at the last SyncDir
	changes []dirChange       // since then
	locked  bool
}

// A dirChange atomically removes one name and links another. Either may be empty.
type dirChange struct {
	remove, link string
	node         *inode
}

func (c dirChange) apply(files map[string]*inode) {
	delete(files, c.remove)
	if c.link != "" {
		files[c.link] = c.node
	}
}

func (d *memDir) change(c dirChange) {
	c.apply(d.files)
	d.changes = append(d.changes, c)
}

// New returns an empty file system.
func New() *FS { return &FS{dirs: map[string]*memDir{}} }

// SetHook has hook called before each operation, with no lock held, so it may
// block or call Crash. An error from it fails the operation. Nil removes the hook.
func (m *FS) SetHook(hook func(Op) error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hook = hook
}

// Crash returns the disk as the next process finds it, with no hook and no
// locks. From then on m and its files fail with ErrCrashed; Crash may be called
// again for another outcome.
//
// With a nil rng only the process died: nothing is lost, and what was not synced
// is still not. Otherwise the power failed: each unsynced sector, file length
// and directory change is kept or lost independently.
func (m *FS) Crash(rng *rand.Rand) *FS {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.crashed = true
	next := New()
	for _, name := range slices.Sorted(maps.Keys(m.dirs)) {
		if rng == nil {
			next.dirs[name] = m.dirs[name].clone()
		} else {
			next.dirs[name] = m.dirs[name].afterPowerLoss(rng)
		}
	}
	return next
}

func (d *memDir) clone() *memDir {
	clones := map[*inode]*inode{nil: nil}
	clone := func(n *inode) *inode {
		if _, ok := clones[n]; !ok {
			clones[n] = n.clone()
		}
		return clones[n]
	}
	next := &memDir{files: map[string]*inode{}, synced: map[string]*inode{}}
	for name, n := range d.synced {
		next.synced[name], next.files[name] = clone(n), clone(n)
	}
	for _, c := range d.changes {
		next.change(dirChange{c.remove, c.link, clone(c.node)})
	}
	return next
}

func (d *memDir) afterPowerLoss(rng *rand.Rand) *memDir {
	files := maps.Clone(d.synced)
	for _, c := range d.changes {
		if rng.IntN(2) == 0 {
			c.apply(files)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		files[name] = files[name].afterPowerLoss(rng)
	}
	return &memDir{files: files, synced: maps.Clone(files)}
}

// Used returns the total length of all files.
func (m *FS) Used() (bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, d := range m.dirs {
		for _, n := range d.files {
			bytes += n.size
		}
	}
	return bytes
}

// do shows op to the hook, then runs it under the lock.
func (m *FS) do(op Op, run func() error) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if hook := m.hook; hook != nil && !m.crashed {
		m.mu.Unlock()
		func() {
			defer m.mu.Lock()
			err = hook(op)
		}()
	}
	switch {
	case m.crashed:
		err = ErrCrashed
	case errors.Is(err, ErrSkip):
		return nil
	case err == nil:
		err = run()
	}
	if err != nil {
		return &fs.PathError{Op: string(op.Kind), Path: op.Name, Err: err}
	}
	return nil
}

// inDir runs op on a directory that must exist.
func (m *FS) inDir(op Op, dir string, run func(*memDir) error) error {
	return m.do(op, func() error {
		d := m.dirs[filepath.Clean(dir)]
		if d == nil {
			return fs.ErrNotExist
		}
		return run(d)
	})
}

// onFile runs an operation on a file that must exist.
func (m *FS) onFile(kind OpKind, name string, run func(*memDir, *inode)) error {
	return m.inDir(Op{Kind: kind, Name: name}, filepath.Dir(name), func(d *memDir) error {
		n := d.files[filepath.Base(name)]
		if n == nil {
			return fs.ErrNotExist
		}
		run(d, n)
		return nil
	})
}

// Create implements vfs.FS.
func (m *FS) Create(name string) (f vfs.File, err error) {
	err = m.inDir(Op{Kind: OpCreate, Name: name}, filepath.Dir(name), func(d *memDir) error {
		base := filepath.Base(name)
		if d.files[base] == nil {
			d.change(dirChange{link: base, node: &inode{}})
		}
		d.files[base].truncate(0)
		f = &memFile{fs: m, name: name, node: d.files[base], writable: true}
		return nil
	})
	return f, err
}

// Open implements vfs.FS.
func (m *FS) Open(name string) (vfs.File, error) { return m.open(name, false) }

// Edit implements vfs.FS.
func (m *FS) Edit(name string) (vfs.File, error) { return m.open(name, true) }

func (m *FS) open(name string, writable bool) (f vfs.File, err error) {
	err = m.onFile(OpOpen, name, func(_ *memDir, n *inode) {
		f = &memFile{fs: m, name: name, node: n, writable: writable}
	})
	return f, err
}

// Rename implements vfs.FS.
func (m *FS) Rename(from, to string) error {
	if filepath.Dir(from) != filepath.Dir(to) {
		return &fs.PathError{Op: string(OpRename), Path: from, Err: errors.ErrUnsupported}
	}
	return m.onFile(OpRename, from, func(d *memDir, n *inode) {
		d.change(dirChange{remove: filepath.Base(from), link: filepath.Base(to), node: n})
	})
}

// Remove implements vfs.FS.
func (m *FS) Remove(name string) error {
	return m.onFile(OpRemove, name, func(d *memDir, _ *inode) {
		d.change(dirChange{remove: filepath.Base(name)})
	})
}

// List implements vfs.FS.
func (m *FS) List(dir string) (names []string, err error) {
	err = m.inDir(Op{Kind: OpList, Name: dir}, dir, func(d *memDir) error {
		names = slices.Collect(maps.Keys(d.files))
		for name, sub := range m.dirs {
			if sub != d && m.dirs[filepath.Dir(name)] == d {
				names = append(names, filepath.Base(name))
			}
		}
		return nil
	})
	slices.Sort(names)
	return names, err
}

// MkdirAll implements vfs.FS.
func (m *FS) MkdirAll(dir string) error {
	return m.do(Op{Kind: OpMkdir, Name: dir}, func() error {
		for d := filepath.Clean(dir); m.dirs[d] == nil; d = filepath.Dir(d) {
			m.dirs[d] = &memDir{files: map[string]*inode{}, synced: map[string]*inode{}}
		}
		return nil
	})
}

// SyncDir implements vfs.FS.
func (m *FS) SyncDir(dir string) error {
	return m.inDir(Op{Kind: OpSyncDir, Name: dir}, dir, func(d *memDir) error {
		d.synced, d.changes = maps.Clone(d.files), nil
		return nil
	})
}

// Lock implements vfs.FS.
func (m *FS) Lock(dir string) (lock io.Closer, err error) {
	err = m.inDir(Op{Kind: OpLock, Name: dir}, dir, func(d *memDir) error {
		if !d.locked {
			d.locked, lock = true, &memLock{m, d}
		}
		return nil
	})
	if err == nil && lock == nil {
		return nil, fmt.Errorf("directory %s is %w", dir, vfs.ErrLocked)
	}
	return lock, err
}

type memLock struct {
	fs  *FS
	dir *memDir // nil once released
}

func (l *memLock) Close() error {
	l.fs.mu.Lock()
	defer l.fs.mu.Unlock()
	if l.dir != nil {
		l.dir.locked, l.dir = false, nil
	}
	return nil
}
