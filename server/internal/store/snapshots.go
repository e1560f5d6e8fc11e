package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/server/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

// ErrStaleSnapshot reports that a snapshot was discarded because a newer one is
// stored. Were that a success, Raft would go back to the older index.
var ErrStaleSnapshot = errors.New("a newer snapshot is already stored")

var (
	snapshotName   = regexp.MustCompile(`^snapshot-\d{20}$`)
	unfinishedName = regexp.MustCompile(`^snapshot-\d{20}\.\d+` + regexp.QuoteMeta(vfs.TempSuffix) + `$`)
)

func snapshotID(index uint64) string { return fmt.Sprintf("snapshot-%020d", index) }

// Snapshots is a raft.SnapshotStore that keeps only the newest snapshot. It is
// safe for concurrent use.
type Snapshots struct {
	fs     vfs.FS
	dir    string
	newest atomic.Pointer[raft.SnapshotMeta]
	sinks  atomic.Uint64 // counts them, to name their files
	gate   gate
}

func (s *Snapshots) path(name string) string { return filepath.Join(s.dir, name) }

// load checks the header and length of the newest snapshot among the sorted names.
func (s *Snapshots) load(names []string) error {
	var id string
	for _, name := range names {
		if snapshotName.MatchString(name) {
			id = name
		}
	}
	if id == "" {
		return nil
	}
	meta, r, err := s.Open(id)
	if err != nil {
		return err
	}
	s.newest.Store(meta)
	return r.Close()
}

// prune removes the replaced snapshots among names. One that cannot be removed,
// as on Windows while it is being read, waits for the next call.
func (s *Snapshots) prune(names []string) {
	newest := s.newest.Load()
	for _, name := range names {
		if snapshotName.MatchString(name) && name < newest.ID {
			_ = s.fs.Remove(s.path(name))
		}
	}
}

// List returns the newest snapshot, if there is one. It never fails.
func (s *Snapshots) List() ([]*raft.SnapshotMeta, error) {
	newest := s.newest.Load()
	if newest == nil {
		return nil, nil
	}
	meta := *newest
	meta.Configuration = meta.Configuration.Clone()
	return []*raft.SnapshotMeta{&meta}, nil
}

// Create starts a snapshot, which replaces the stored one when its sink is closed.
func (s *Snapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	if version != raftVersion {
		return nil, fmt.Errorf("unsupported Raft snapshot version %d", version)
	}
	k := &sink{store: s, header: header{SnapshotMeta: raft.SnapshotMeta{
		Version: version, ID: snapshotID(index), Index: index, Term: term,
		Configuration: members.Clone(), ConfigurationIndex: membersIndex,
	}}}
	k.name = s.path(fmt.Sprintf("%s.%d%s", k.ID(), s.sinks.Add(1), vfs.TempSuffix))
	k.start = int64(len(k.header.encode()))
	var err error
	if k.file, err = s.fs.Create(k.name); err != nil {
		return nil, err
	}
	return k, nil
}

// syncStep is how much of a snapshot is written between syncs. A sync of the log
// can wait behind that much.
const syncStep = 1 << 20

// A sink writes a snapshot under a temporary name. It is not buffered.
type sink struct {
	store    *Snapshots
	file     vfs.File // nil once closed or cancelled
	name     string
	header   header
	start    int64 // of the body
	unsynced int
	err      error
}

func (k *sink) ID() string { return k.header.ID }

func (k *sink) Write(p []byte) (total int, _ error) {
	if k.file == nil {
		return 0, wal.ErrClosed
	}
	for k.err == nil && total < len(p) {
		var n int
		n, k.err = k.file.WriteAt(p[total:min(len(p), total+syncStep-k.unsynced)], k.start+k.header.Size)
		k.header.add(p[total : total+n])
		total += n
		if k.unsynced += n; k.err == nil && k.unsynced == syncStep {
			k.unsynced, k.err = 0, k.file.Sync()
		}
	}
	return total, k.err
}

// Cancel discards the snapshot, unless Close came first.
func (k *sink) Cancel() error {
	if k.file != nil {
		k.err = errors.New("the snapshot was cancelled")
		_ = k.Close()
	}
	return nil
}

// Close makes the snapshot durable and removes the one before. Further calls
// return the same result.
func (k *sink) Close() error {
	if k.file == nil {
		return k.err
	}
	if k.err == nil {
		_, k.err = k.file.WriteAt(k.header.encode(), 0)
	}
	if k.err == nil {
		k.err = k.store.gate.do(k.publish)
	}
	if k.err != nil {
		vfs.Discard(k.store.fs, k.file, k.name)
	}
	k.file = nil
	return k.err
}

func (k *sink) publish() error {
	s, meta := k.store, k.header.SnapshotMeta
	if newest := s.newest.Load(); newest != nil && newest.Index > meta.Index {
		return fmt.Errorf("snapshot at index %d: %w, at index %d", meta.Index, ErrStaleSnapshot, newest.Index)
	}
	if err := vfs.Publish(s.fs, k.file, k.name, s.path(meta.ID)); err != nil {
		return err
	}
	s.newest.Store(&meta)
	names, _ := s.fs.List(s.dir) // A failure only puts the pruning off.
	s.prune(names)
	return nil
}
