// Package store keeps a member's durable state: the Raft log, a snapshot, and
// its identity, term and vote. It leaves other files in its directories alone.
package store

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/server/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

// logSubdir holds the log and its lock, so the two locks differ even when LogDir
// is Dir under another name.
const logSubdir = "wal"

// Options configure a Store.
type Options struct {
	Dir         string              // for the snapshot and the state
	LogDir      string              // for the log; the default is Dir
	SegmentSize int64               // see wal.Options
	OnSync      func(time.Duration) // see wal.Options
}

// A Store is an open data directory. It is safe for concurrent use. A new one
// needs a State first, then a snapshot, and then entries.
type Store struct {
	Log *wal.Log

	fs                      vfs.FS
	dir                     string
	locks                   []io.Closer
	state                   atomic.Pointer[State]
	snapshot                atomic.Pointer[Snapshot]
	stateGate, snapshotGate vfs.Gate
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// Exists reports whether a Store has saved anything in dir.
func Exists(fsys vfs.FS, dir string) (bool, error) {
	names, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return slices.Contains(names, stateFile) || slices.Contains(names, snapshotFile), err
}

// Open creates and locks the directories, finishes what a crash interrupted, and
// makes what it finds durable. It fails with vfs.ErrLocked if they are in use, and
// with wal.ErrDamaged if a part is damaged or missing. It does not read the
// snapshot's body.
func Open(fsys vfs.FS, opts Options) (*Store, error) {
	s := &Store{fs: fsys, dir: opts.Dir, stateGate: vfs.NewGate(), snapshotGate: vfs.NewGate()}
	s.state.Store(&State{})
	s.snapshot.Store(&Snapshot{})
	if err := s.open(opts); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) open(opts Options) error {
	logDir := filepath.Join(cmp.Or(opts.LogDir, s.dir), logSubdir)
	if err := errors.Join(s.fs.MkdirAll(logDir), s.fs.MkdirAll(s.dir)); err != nil {
		return err
	}
	for _, dir := range []string{s.dir, logDir} {
		lock, err := s.fs.Lock(dir)
		if err != nil {
			return err
		}
		s.locks = append(s.locks, lock)
	}
	names, err := s.fs.List(s.dir)
	hasState, hasSnapshot := slices.Contains(names, stateFile), slices.Contains(names, snapshotFile)
	if err == nil && slices.Contains(names, snapshotFile+vfs.TempSuffix) { // first, in case it filled the disk
		err = s.fs.Remove(s.path(snapshotFile + vfs.TempSuffix))
	}
	if err == nil && hasState { // The last process may have died between a rename and its sync.
		err = errors.Join(s.fs.SyncDir(s.dir), s.loadState())
	}
	if err == nil && hasSnapshot {
		err = s.openSnapshot(func(h Snapshot, _ io.Reader) error { s.snapshot.Store(&h); return nil })
	}
	if err == nil {
		s.Log, err = wal.Open(s.fs, logDir, wal.Options{SegmentSize: opts.SegmentSize, OnSync: opts.OnSync, MustExist: hasState || hasSnapshot})
	}
	switch {
	case err != nil:
		return err
	case !hasState && (hasSnapshot || s.Log.Used()):
		return wal.Damaged(s.path(stateFile), "is missing, though this server has run before (is dataDir right?)")
	case !hasSnapshot && s.Log.Used():
		return wal.Damaged(s.path(snapshotFile), "is missing, and the log in %s carries on from it", logDir)
	}
	return s.reconcile(logDir)
}

// reconcile makes sure that the log carries on from the snapshot.
func (s *Store) reconcile(logDir string) error {
	first, last := s.Log.Bounds()
	switch snapshot := s.Snapshot(); {
	case last == 0 || first-1 == snapshot.Index || s.Log.Term(snapshot.Index) == snapshot.Term:
		return nil
	case first > snapshot.Index:
		return wal.Damaged(s.path(snapshotFile), "ends at entry %d, and the log in %s starts at entry %d", snapshot.Index, logDir, first)
	}
	// The crash came between installing a leader's snapshot and emptying the log.
	return s.Log.Delete(first, last)
}

// Close releases the directories. It may be called again.
func (s *Store) Close() (err error) {
	s.stateGate.Close()
	s.snapshotGate.Close()
	if s.Log != nil {
		err = s.Log.Close()
	}
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}
