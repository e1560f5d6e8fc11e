package server

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/server/internal/replica"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/zkdata"
)

// An ImportSource names the data of a ZooKeeper server that has stopped.
type ImportSource struct {
	DataDir string // ZooKeeper's dataDir, or the version-2 directory in it
	LogDir  string // likewise its dataLogDir; the default is DataDir

	// Force goes on, with a warning, when transactions are absent from the logs
	// or when ZooKeeper's digest differs. Writes may be missing from the result.
	Force bool

	// Progress, if set, is told how many bytes have been read. It starts again
	// if a snapshot is damaged and an older one must be read.
	Progress func(done, total int64)
}

// A Summary says what Import or Restore did.
type Summary struct {
	DataDir    string
	Nodes      int   // kept
	Ephemerals int   // left out
	Sessions   int   // left out
	SourceZxid int64 // the last write that was kept
	NextZxid   int64 // every new zxid is above this

	// The rest is set by Import only.
	Snapshot      string // the file that it started from
	Transactions  int    // replayed from ZooKeeper's logs
	DigestChecked bool   // ZooKeeper had recorded a digest of its tree, and it matched
	Warnings      []string
}

// String returns the summary as lines for a person to read.
func (s Summary) String() string {
	var b strings.Builder
	for _, warning := range s.Warnings {
		fmt.Fprintf(&b, "Warning: %s.\n", warning)
	}
	if s.Snapshot != "" {
		fmt.Fprintf(&b, "Read %s and the %d transactions after it.\n", s.Snapshot, s.Transactions)
	}
	if s.DigestChecked {
		b.WriteString("The tree matches ZooKeeper's own digest.\n")
	}
	fmt.Fprintf(&b, "Wrote %d nodes, as of zxid %#x, to %s. New zxids start above %#x.\n", s.Nodes, s.SourceZxid, s.DataDir, s.NextZxid)
	fmt.Fprintf(&b, "Sessions (%d) and their ephemeral nodes (%d) are not carried over.", s.Sessions, s.Ephemerals)
	return b.String()
}

// Import makes the data of ZooKeeper 3.4 to 3.9 the first state of the server
// that cfg describes, whose DataDir must hold none of paddock's data. It keeps
// data, ACLs, Stats and sequence counters, but no session or ephemeral node.
// ZooKeeper's files are only read, so the two DataDirs may be the same; with no
// src.DataDir they are cfg's. In an ensemble, import on one member and start
// the others empty.
func Import(ctx context.Context, cfg Config, src ImportSource) (Summary, error) {
	cfg, err := cfg.seedable()
	if err != nil {
		return Summary{}, err
	}
	if src.DataDir == "" {
		src.DataDir, src.LogDir = cfg.DataDir, cmp.Or(src.LogDir, cfg.LogDir)
	}
	t, report, err := zkdata.Read(ctx, cfg.Host.FS, zkdata.Source(src))
	if err != nil {
		return Summary{}, err
	}
	return cfg.seed(t, Summary{
		Ephemerals: report.Ephemerals, Sessions: report.Sessions,
		Snapshot: report.Snapshot, Transactions: report.Transactions,
		DigestChecked: report.DigestChecked, Warnings: report.Warnings,
	})
}

// Restore verifies a backup and makes it the first state of the server that
// cfg describes, whose DataDir must hold none of paddock's data. Sessions and
// ephemeral nodes are left out, and sequence counters go back to what the
// backup holds. Zxids do not: provided that the clock is right, no fencing
// token is issued twice, however old the backup and however often it is
// restored. In an ensemble, restore on one member and start the others empty.
func Restore(cfg Config, backup io.Reader) (Summary, error) {
	cfg, err := cfg.seedable()
	if err != nil {
		return Summary{}, err
	}
	t, err := tree.Read(backup)
	if err != nil {
		return Summary{}, fmt.Errorf("read the backup: %w", err)
	}
	counts := t.Counts()
	return cfg.seed(t, Summary{Ephemerals: counts.Ephemerals, Sessions: counts.Sessions})
}

// Salvage writes a backup of the data of a server that is not running. It is
// the way back when a majority of an ensemble is gone for good: salvage the
// survivor that is furthest ahead, and Restore that. The backup lacks any write
// that never reached this member, and may hold some that were not acknowledged.
func Salvage(cfg Config, w io.Writer) error {
	cfg, err := cfg.resolve()
	if err != nil {
		return err
	}
	return replica.Salvage(replica.Config{FS: cfg.Host.FS, Dir: cfg.DataDir, LogDir: cfg.LogDir}, w)
}

// seedable fills in c's defaults, and fails before a long read if its result
// could not be stored. The settings that only serving needs are not judged.
func (c Config) seedable() (Config, error) {
	c.setDefaults()
	used, err := replica.HasData(c.Host.FS, c.DataDir)
	if used {
		err = fmt.Errorf("%s already holds paddock's data: name an empty data directory", c.DataDir)
	}
	return c, err
}

// An import or a restore numbers its epoch, the upper half of a zxid, by the
// seconds since epochOrigin. A server fills an epoch in hours at the very
// least, so the clock stays ahead of every zxid that was ever issued, also of
// those that the backup knows nothing of. The epochs last until 2093.
var epochOrigin = time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)

func (c Config) seed(t *tree.Tree, s Summary) (Summary, error) {
	// Waiting for the epoch's second to begin keeps an earlier restore from having used it.
	began := time.Now().Truncate(time.Second).Add(time.Second)
	epoch := began.Unix() - epochOrigin.Unix()
	if epoch <= t.Zxid()>>32 || epoch > math.MaxInt32 {
		return Summary{}, fmt.Errorf("the clock reads %s, which gives no zxid above %#x: set it right", began.Format(time.RFC3339), t.Zxid())
	}
	time.Sleep(time.Until(began))
	s.DataDir, s.SourceZxid = c.DataDir, t.Zxid()
	t.NextEpoch(epoch)
	s.Nodes, s.NextZxid = t.Counts().Nodes, t.Zxid()
	if err := replica.Seed(c.Host.FS, c.DataDir, t); err != nil {
		return Summary{}, err
	}
	return s, nil
}

// checkNotZooKeeper keeps a server from starting empty where ZooKeeper's data
// waits to be imported. c must be resolved.
func (c Config) checkNotZooKeeper() error {
	if used, err := replica.HasData(c.Host.FS, c.DataDir); used || err != nil {
		return err
	}
	for _, dir := range []string{c.DataDir, c.LogDir} {
		if found, err := zkdata.Holds(c.Host.FS, dir); err != nil {
			return err
		} else if found {
			return fmt.Errorf("%s holds ZooKeeper's data, which has not been imported: stop ZooKeeper and run `%s`; "+
				"or, to start empty, as all members but the one that imports do, move %s away", dir, c.importCommand(), filepath.Join(dir, "version-2"))
		}
	}
	return nil
}

func (c Config) importCommand() string {
	command := fmt.Sprintf("paddock import --data-dir %q %[1]q", c.DataDir)
	if c.LogDir != c.DataDir {
		command += fmt.Sprintf(" %q", c.LogDir)
	}
	return command
}
