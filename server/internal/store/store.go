// Package store keeps a member's durable state: the Raft log, the newest
// snapshot, and the term and vote. It leaves other files in its directories alone.
package store

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"time"

	"github.com/hashicorp/raft"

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

// Store is an open data directory. A new one needs a value in State before its
// first entry or snapshot, as Raft sees to by saving its term.
type Store struct {
	Log       *wal.Log
	Snapshots *Snapshots
	State     *State

	locks []io.Closer
}

// Exists reports whether a Store has saved anything in dir.
func Exists(fsys vfs.FS, dir string) (bool, error) {
	names, err := fsys.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return used(names), err
}

func used(names []string) bool {
	return slices.Contains(names, stateFile) || slices.ContainsFunc(names, snapshotName.MatchString)
}

// Open creates and locks the directories, finishes what a crash interrupted, and
// makes what it finds durable. It fails with vfs.ErrLocked if they are in use, and
// with wal.ErrDamaged if a part is damaged or missing. It does not read the
// snapshot's body, which is verified as it is restored.
func Open(fsys vfs.FS, opts Options) (*Store, error) {
	s := &Store{
		Snapshots: &Snapshots{fs: fsys, dir: opts.Dir, gate: newGate()},
		State:     newState(fsys, filepath.Join(opts.Dir, stateFile)),
	}
	if err := s.open(fsys, opts); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) open(fsys vfs.FS, opts Options) error {
	logDir := filepath.Join(cmp.Or(opts.LogDir, opts.Dir), logSubdir)
	for _, dir := range []string{logDir, opts.Dir} {
		if err := fsys.MkdirAll(dir); err != nil {
			return err
		}
	}
	for _, dir := range []string{opts.Dir, logDir} {
		lock, err := fsys.Lock(dir)
		if err != nil {
			return err
		}
		s.locks = append(s.locks, lock)
	}
	names, err := fsys.List(opts.Dir)
	if err != nil {
		return err
	}
	hasState := slices.Contains(names, stateFile)
	if hasState {
		// The last process may have died between a rename and its sync.
		if err := errors.Join(fsys.SyncDir(opts.Dir), s.State.load()); err != nil {
			return err
		}
	}
	if err := s.Snapshots.load(names); err != nil {
		return err
	}
	for _, name := range names {
		if unfinishedName.MatchString(name) { // first, in case they filled the disk
			if err := fsys.Remove(s.Snapshots.path(name)); err != nil {
				return err
			}
		}
	}
	s.Log, err = wal.Open(fsys, logDir, wal.Options{SegmentSize: opts.SegmentSize, OnSync: opts.OnSync, MustExist: used(names)})
	if err != nil {
		return err
	}
	if !hasState && (used(names) || s.Log.Highest() > 0) {
		return wal.Damaged(s.State.name, "is missing, though this server has run before (is dataDir right?)")
	}
	if err := s.reconcile(logDir); err != nil {
		return err
	}
	s.Snapshots.prune(names)
	return nil
}

// reconcile makes sure that the log carries on from the snapshot.
func (s *Store) reconcile(logDir string) error {
	first, last := s.Log.Bounds()
	snapshot := s.Snapshots.newest.Load()
	switch {
	case snapshot == nil && first != 1 && s.Log.Highest() > 1: // a founder may take back entry 1
		return wal.Damaged(s.Snapshots.dir, "has no snapshot file, and the log in %s no longer starts at entry 1", logDir)
	case snapshot == nil || last == 0 || first-1 == snapshot.Index:
		return nil
	case first > snapshot.Index:
		return wal.Damaged(s.Snapshots.path(snapshot.ID), "ends at entry %d, and the log in %s starts at entry %d",
			snapshot.Index, logDir, first)
	case last >= snapshot.Index:
		var entry raft.Log
		if err := s.Log.GetLog(snapshot.Index, &entry); err != nil || entry.Term == snapshot.Term {
			return err
		}
	}
	// The crash came between installing a leader's snapshot and emptying the log.
	return s.Log.DeleteRange(first, last)
}

// Close syncs the log and releases the directories. It may be called again.
func (s *Store) Close() (err error) {
	s.State.gate.close()
	s.Snapshots.gate.close()
	if s.Log != nil {
		err = s.Log.Close()
	}
	for _, lock := range s.locks {
		err = errors.Join(err, lock.Close())
	}
	return err
}
