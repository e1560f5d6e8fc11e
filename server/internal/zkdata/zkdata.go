// Package zkdata reads the data directory of ZooKeeper 3.4 to 3.9. It opens
// files only for reading.
//
// The state is the newest sound snapshot plus the transaction logs after it. A
// snapshot is fuzzy: it was written while changes went on, and may hold some
// that follow the zxid in its name. The logs are replayed over it by rules
// that give the same tree whichever of those changes it holds.
package zkdata

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"

	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// subdir is where ZooKeeper keeps its files, within dataDir and dataLogDir.
const subdir = "version-2"

// A Source is the data of a ZooKeeper server that has stopped. Fields mean what
// their namesakes in server.ImportSource do.
type Source struct {
	DataDir, LogDir string
	Force           bool
	Progress        func(done, total int64)
}

// A Report says what Read found.
type Report struct {
	Snapshot      string // the file that it started from, if any
	Transactions  int    // replayed after the snapshot
	Sessions      int    // left out
	Ephemerals    int    // left out
	DigestChecked bool   // ZooKeeper had recorded a digest of its final tree, and it matched
	Warnings      []string
}

// Holds reports whether dir is a ZooKeeper dataDir or dataLogDir with data in it.
func Holds(fsys vfs.FS, dir string) (bool, error) {
	files, err := list(fsys, dir, "snapshot", "log")
	return len(files) > 0, err
}

// Read returns the tree that ZooKeeper would serve from src, without its
// sessions and their ephemerals.
func Read(ctx context.Context, fsys vfs.FS, src Source) (*tree.Tree, Report, error) {
	src.LogDir = cmp.Or(src.LogDir, src.DataDir)
	snapshots, err := list(fsys, src.DataDir, "snapshot")
	if err != nil {
		return nil, Report{}, err
	}
	logs, err := list(fsys, src.LogDir, "log")
	if err != nil {
		return nil, Report{}, err
	}
	r := &reader{ctx: ctx, fs: fsys, Source: src}
	s, err := r.firstState(snapshots, logs)
	if err != nil {
		return nil, Report{}, err
	}
	for _, log := range logsAfter(logs, s.zxid) {
		if err := r.read(log, func(in io.Reader) error { return r.replay(s, log, in) }); err != nil {
			return nil, Report{}, err
		}
	}
	if err := r.verify(s, snapshots, logs); err != nil {
		return nil, Report{}, err
	}
	t, err := s.build(&r.report)
	return t, r.report, err
}

type reader struct {
	Source
	ctx         context.Context
	fs          vfs.FS
	done, total int64
	report      Report
}

// firstState loads the newest snapshot that is sound.
func (r *reader) firstState(snapshots, logs []file) (s *state, err error) {
	if len(snapshots) == 0 {
		// ZooKeeper 3.4 takes no snapshot until its log has grown.
		if len(logs) == 0 || logs[0].zxid != 1 && logs[0].zxid != 1<<32|1 {
			return nil, fmt.Errorf("found no ZooKeeper snapshot in %s", filepath.Join(r.DataDir, subdir))
		}
		r.expect(logs)
		return freshState(), nil
	}
	var damage []error
	for _, f := range slices.Backward(snapshots) {
		r.expect(append([]file{f}, logsAfter(logs, f.zxid)...))
		err := r.read(f, func(in io.Reader) (err error) {
			s, err = readSnapshot(in, filepath.Ext(f.name), f.zxid)
			return err
		})
		if err == nil || r.ctx.Err() != nil {
			r.report.Snapshot = f.name
			return s, err
		}
		damage = append(damage, err)
		r.warn("passed over %v", err)
	}
	return nil, fmt.Errorf("no snapshot is sound: %w", errors.Join(damage...))
}

func (r *reader) replay(s *state, log file, in io.Reader) error {
	torn, err := readLog(in, func(payload []byte) error {
		applied, err := s.applyRecord(payload)
		if applied {
			r.report.Transactions++
		}
		return err
	})
	if torn {
		r.warn("%s ends in a half-written transaction, which was left out", log.name)
	}
	return err
}

// verify looks for signs that s is not what ZooKeeper last held.
func (r *reader) verify(s *state, snapshots, logs []file) error {
	reached := s.latestChange()
	if len(snapshots) > 0 {
		reached = max(reached, snapshots[len(snapshots)-1].zxid)
	}
	var doubt string
	switch {
	case len(logs) == 0:
		doubt = fmt.Sprintf("found no transaction log in %s, so the latest writes are missing: name ZooKeeper's dataLogDir too", filepath.Join(r.LogDir, subdir))
	case s.gap != "":
		doubt = s.gap + ": a log file is missing or cut short: try another member's files"
	case reached > s.zxid:
		doubt = fmt.Sprintf("the logs end at zxid %#x but a snapshot reaches %#x: try another member's files", s.zxid, reached)
	case s.digest == nil:
		return nil
	case *s.digest != s.sum():
		doubt = fmt.Sprintf("the tree at zxid %#x has the digest %#x, but ZooKeeper recorded %#x: try another member's files", s.zxid, s.sum(), *s.digest)
	default:
		r.report.DigestChecked = true
		return nil
	}
	if !r.Force {
		return fmt.Errorf("%s, or force the import", doubt)
	}
	r.warn("%s", doubt)
	s.zxid = max(s.zxid, reached)
	return nil
}

func (r *reader) warn(format string, args ...any) {
	r.report.Warnings = append(r.report.Warnings, fmt.Sprintf(format, args...))
}

// expect starts the count of progress towards reading files.
func (r *reader) expect(files []file) {
	r.done, r.total = 0, 0
	for _, f := range files {
		r.total += f.size
	}
}

// read passes f's contents to parse, and names f in any error.
func (r *reader) read(f file, parse func(io.Reader) error) error {
	opened, err := r.fs.Open(f.name)
	if err != nil {
		return err
	}
	defer opened.Close()
	if err := parse(meter{r, vfs.Reader(opened)}); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return nil
}

// A meter reports progress, and stops when the reader's context ends.
type meter struct {
	*reader
	in io.Reader
}

func (m meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.in.Read(p)
	if m.done += int64(n); m.Progress != nil {
		m.Progress(m.done, m.total)
	}
	return n, err
}

type file struct {
	name       string
	zxid, size int64
}

var fileName = regexp.MustCompile(`^(snapshot|log)\.([0-9a-f]+)(\.gz|\.snappy)?$`)

// list returns dir's files of the given kinds, oldest first.
func list(fsys vfs.FS, dir string, kinds ...string) ([]file, error) {
	if filepath.Base(dir) != subdir {
		dir = filepath.Join(dir, subdir)
	}
	names, err := fsys.List(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var files []file
	for _, name := range names {
		parts := fileName.FindStringSubmatch(name)
		if parts == nil || !slices.Contains(kinds, parts[1]) {
			continue
		}
		f := file{name: filepath.Join(dir, name)}
		if f.zxid, err = strconv.ParseInt(parts[2], 16, 64); err != nil {
			return nil, fmt.Errorf("%s: the zxid in its name is out of range", f.name)
		}
		if f.size, err = size(fsys, f.name); err != nil {
			return nil, err
		}
		files = append(files, f)
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.zxid, b.zxid) })
	return files, nil
}

func size(fsys vfs.FS, name string) (int64, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	return f.Size()
}

// logsAfter returns the logs that may hold transactions after zxid. A log is
// named for its first transaction.
func logsAfter(logs []file, zxid int64) []file {
	for len(logs) > 1 && logs[1].zxid-1 <= zxid {
		logs = logs[1:]
	}
	return logs
}
