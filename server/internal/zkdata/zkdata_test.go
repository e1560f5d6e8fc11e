package zkdata

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/adler32"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

var recordings = []string{"plain", "gz", "snappy", "nodigest"}

// A directory is the contents of version-2, by name.
type directory map[string][]byte

// recorded returns a directory that ZooKeeper wrote, and the tree that its client then saw.
func recorded(t testing.TB, name string) (dir directory, want []string) {
	t.Helper()
	archive, err := zip.OpenReader("testdata/" + name + ".zip")
	must(t, err)
	defer archive.Close()
	names, err := fs.Glob(archive, "version-2/*")
	must(t, err)
	dir = directory{}
	for _, name := range names {
		dir[path.Base(name)], err = fs.ReadFile(archive, name)
		must(t, err)
	}
	listing, err := fs.ReadFile(archive, "tree.txt")
	must(t, err)
	return dir, slices.Sorted(strings.Lines(string(listing)))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// names returns the files of one kind, oldest first.
func (d directory) names(kind string) []string {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(d)), func(name string) bool { return !strings.HasPrefix(name, kind) })
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	return names
}

// last returns the newest file of one kind, or "".
func (d directory) last(kind string) string {
	if names := d.names(kind); len(names) > 0 {
		return names[len(names)-1]
	}
	return ""
}

func (d directory) without(names ...string) directory {
	d = maps.Clone(d)
	for _, name := range names {
		delete(d, name)
	}
	return d
}

func (d directory) with(name string, content []byte) directory {
	d = maps.Clone(d)
	d[name] = content
	return d
}

func (d directory) store(t testing.TB, disk vfs.FS, dataDir string) {
	t.Helper()
	must(t, disk.MkdirAll(filepath.Join(dataDir, subdir)))
	for name, content := range d {
		f, err := disk.Create(filepath.Join(dataDir, subdir, name))
		must(t, err)
		_, err = f.WriteAt(content, 0)
		must(t, errors.Join(err, f.Close()))
	}
}

func (d directory) read(t testing.TB, src Source) (*tree.Tree, Report, error) {
	t.Helper()
	disk := memfs.New()
	src.DataDir = "/zk"
	d.store(t, disk, src.DataDir)
	return Read(t.Context(), disk, src)
}

// listing describes a tree as testdata/Record.java does.
func listing(tr *tree.Tree) (lines []string) {
	for n := range tr.Nodes() {
		if strings.HasPrefix(n.Path, "/zookeeper") {
			continue
		}
		data, s := "null", n.Stat
		if n.Data != nil {
			data = fmt.Sprintf("0x%x", n.Data)
		}
		line := fmt.Sprintf("%s %s %x %x %x %d %d %d %d %d", n.Path, data, s.Czxid, s.Mzxid, s.Pzxid, s.Ctime, s.Mtime, s.Version, s.Aversion, n.Creates)
		for _, a := range n.ACL {
			line += fmt.Sprintf(" %d:%s:%s", a.Perms, a.Scheme, a.ID)
		}
		lines = append(lines, line+"\n")
	}
	slices.Sort(lines)
	return lines
}

func wantTree(t *testing.T, d directory, want []string) Report {
	t.Helper()
	tr, report, err := d.read(t, Source{})
	must(t, err)
	if got := listing(tr); !slices.Equal(got, want) {
		t.Fatalf("from %s:\n%s\nwant:\n%s", report.Snapshot, got, want)
	}
	return report
}

func wantError(t *testing.T, d directory, text string) {
	t.Helper()
	if _, _, err := d.read(t, Source{}); err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error %v, want one with %q", err, text)
	}
}

// payloads returns a log's records.
func payloads(t testing.TB, log []byte) (all [][]byte) {
	t.Helper()
	_, err := readLog(bytes.NewReader(log), func(payload []byte) error {
		all = append(all, bytes.Clone(payload))
		return nil
	})
	must(t, err)
	return all
}

// logOf returns a log of the given records, with no zeros after them.
func logOf(payloads ...[]byte) []byte {
	b := wire.AppendInt64([]byte(logMagic), 0)
	for _, p := range payloads {
		b = append(wire.AppendBuffer(wire.AppendInt64(b, int64(adler32.Checksum(p))), p), recordEnd)
	}
	return b
}

func TestEverySnapshotLeadsToWhatClientsSaw(t *testing.T) {
	for _, name := range recordings {
		t.Run(name, func(t *testing.T) {
			dir, want := recorded(t, name)
			fuzzy := 0
			for newest := dir.last("snapshot"); newest != ""; newest = dir.last("snapshot") {
				report := wantTree(t, dir, want)
				if report.DigestChecked != (name != "nodigest") || report.Sessions != 1 || report.Ephemerals == 0 || report.Warnings != nil {
					t.Errorf("report = %+v", report)
				}
				var zxid int64
				_, err := fmt.Sscanf(newest, "snapshot.%x", &zxid)
				must(t, err)
				s, err := readSnapshot(bytes.NewReader(dir[newest]), path.Ext(newest), zxid)
				must(t, err)
				if s.reached = 0; s.latestChange() > zxid {
					fuzzy++
				}
				dir = dir.without(newest)
			}
			if fuzzy < 3 {
				t.Errorf("only %d snapshots of the recording are fuzzy", fuzzy)
			}
			wantTree(t, dir, want) // from the logs alone
		})
	}
}

func TestContainersAndTTLsKeepTheirKind(t *testing.T) {
	dir, _ := recorded(t, "plain")
	fromLogs, _, err := dir.without(dir.names("snapshot")...).read(t, Source{})
	must(t, err)
	tr, _, err := dir.read(t, Source{})
	must(t, err)
	for n := range tr.Nodes() {
		other, _ := fromLogs.Node(n.Path)
		if n.Container != other.Container || n.Path == "/container" && !n.Container || (n.TTL == 1<<39) != (n.Path == "/ttl" || strings.HasSuffix(n.Path, "t")) {
			t.Errorf("%s: container %t (%t from the logs), TTL %d", n.Path, n.Container, other.Container, n.TTL)
		}
	}
}

func TestSnapshotOfVersion39(t *testing.T) {
	for _, name := range []string{"plain", "nodigest"} {
		dir, want := recorded(t, name)
		newest := dir.last("snapshot")
		b := wire.AppendInt64(bytes.Clone(dir[newest]), 7)
		b = wire.AppendString(wire.AppendInt64(b, int64(adler32.Checksum(b))), "/")
		if report := wantTree(t, dir.with(newest, b), want); report.Warnings != nil {
			t.Errorf("%s: %s", name, report.Warnings)
		}
	}
}

func TestDamagedSnapshotIsPassedOver(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for _, name := range recordings {
		dir, want := recorded(t, name)
		newest := dir.last("snapshot")
		for range 40 {
			flipped, at := bytes.Clone(dir[newest]), rng.IntN(len(dir[newest]))
			flipped[at] ^= 1 << rng.IntN(8)
			wantTree(t, dir.with(newest, flipped), want)
			wantTree(t, dir.with(newest, dir[newest][:at]), want)
		}
		dir[newest] = dir[newest][:100]
		if report := wantTree(t, dir, want); len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], newest) {
			t.Errorf("warnings = %q, want one about %s", report.Warnings, newest)
		}
		wantError(t, dir.without(slices.DeleteFunc(dir.names("snapshot"), func(n string) bool { return n == newest })...), newest)
	}
}

func TestTornTailIsLeftOut(t *testing.T) {
	dir, _ := recorded(t, "plain")
	dir = dir.without(dir.last("snapshot")) // which may have seen the last write
	last := dir.last("log")
	records := payloads(t, dir[last])
	whole, shorter := logOf(records...), logOf(records[:len(records)-1]...)
	before, _, err := dir.with(last, shorter).read(t, Source{})
	must(t, err)
	for cut := len(shorter) + 8; cut < len(whole); cut++ {
		for _, zeros := range []int{0, 4096} {
			report := wantTree(t, dir.with(last, slices.Concat(whole[:cut], make([]byte, zeros))), listing(before))
			if !report.DigestChecked || len(report.Warnings) != 1 {
				t.Fatalf("cut at %d: report = %+v", cut, report)
			}
		}
	}
}

func TestLogThatWasJustCreatedIsEmpty(t *testing.T) {
	dir, want := recorded(t, "plain")
	for _, content := range [][]byte{nil, []byte("ZKL"), logOf(), make([]byte, 4096)} {
		wantTree(t, dir.with("log.200000001", content), want)
	}
}

// No flipped bit may pass for a torn tail, which would silently lose what follows it.
func TestDamagedLogIsRefused(t *testing.T) {
	dir, _ := recorded(t, "nodigest")
	last := dir.last("log")
	records := payloads(t, dir[last])
	log := append(logOf(records[len(records)-3:]...), make([]byte, 1024)...)
	for bit := headerSize * 8; bit < (len(log)-1024)*8; bit++ {
		flipped := bytes.Clone(log)
		flipped[bit/8] ^= 1 << (bit % 8)
		if _, err := readLog(bytes.NewReader(flipped), func([]byte) error { return nil }); err == nil {
			t.Errorf("bit %d of byte %d went unnoticed", bit%8, bit/8)
		}
	}
	zeroed := bytes.Clone(dir[last])
	clear(zeroed[headerSize:64])
	wantError(t, dir.with(last, zeroed), last+": damaged at byte 16")
}

func TestMissingFilesAreRefused(t *testing.T) {
	dir, _ := recorded(t, "nodigest")
	snapshots, logs := dir.names("snapshot"), dir.names("log")
	wantError(t, directory{}, "found no ZooKeeper snapshot")
	wantError(t, dir.without(snapshots...).without(logs[0]), "found no ZooKeeper snapshot")
	wantError(t, dir.without(snapshots[1:]...).without(logs[1]), "a log file is missing")
	wantError(t, dir.without(logs[len(logs)-2:]...), "the logs end at")
	wantError(t, dir.without(logs...), "dataLogDir")
}

func TestWrongDigestIsRefusedUnlessForced(t *testing.T) {
	dir, _ := recorded(t, "plain")
	dir = dir.without(dir.last("snapshot")) // which may have seen the last write
	last := dir.last("log")
	records := payloads(t, dir[last])
	records[len(records)-1] = bytes.Replace(records[len(records)-1], []byte("last"), []byte("lost"), 1)
	dir[last] = logOf(records...)
	wantError(t, dir, "digest")
	tr, report, err := dir.read(t, Source{Force: true})
	must(t, err)
	if n, _ := tr.Node("/café"); string(n.Data) != "lost" || report.DigestChecked || len(report.Warnings) != 1 {
		t.Errorf("data %q, report %+v", n.Data, report)
	}
}

func TestUnknownACLIsNotGuessed(t *testing.T) {
	s := freshState()
	s.add("/private", &node{})
	if _, err := s.build(&Report{}); err == nil || !strings.Contains(err.Error(), "/private") {
		t.Errorf("error %v, want one that names the node", err)
	}
}

func TestSeparateLogDirProgressAndCancellation(t *testing.T) {
	dir, want := recorded(t, "gz")
	disk := memfs.New()
	dir.without(dir.names("log")...).store(t, disk, "/data")
	dir.without(dir.names("snapshot")...).store(t, disk, "/logs")
	var done, total int64
	src := Source{DataDir: "/data/version-2", LogDir: "/logs", Progress: func(d, t int64) { done, total = d, t }}
	tr, _, err := Read(t.Context(), disk, src)
	must(t, err)
	if !slices.Equal(listing(tr), want) || done != total || total == 0 {
		t.Errorf("read %d of %d bytes, and this tree:\n%s", done, total, listing(tr))
	}
	ctx, cancel := context.WithCancel(t.Context())
	src.Progress = func(int64, int64) { cancel() }
	if _, _, err := Read(ctx, disk, src); !errors.Is(err, context.Canceled) {
		t.Errorf("error after cancelling = %v", err)
	}
}

// FuzzRead checks that whatever is accepted makes a tree that can be stored
// and loaded. The record is given a checksum, so that its body is reached.
func FuzzRead(f *testing.F) {
	for i, name := range recordings {
		dir, _ := recorded(f, name)
		log := dir[dir.names("log")[0]]
		for _, record := range payloads(f, log)[:12] {
			f.Add(uint8(i), dir[dir.names("snapshot")[0]], log[:400], record)
		}
	}
	f.Fuzz(func(t *testing.T, kind uint8, snapshot, log, record []byte) {
		ext := []string{"", ".gz", ".snappy"}[kind%3]
		dir := directory{"snapshot.0" + ext: snapshot, "log.1": log, "log.2": logOf(record)}
		tr, _, err := dir.read(t, Source{Force: true})
		if err != nil {
			return
		}
		var stored bytes.Buffer
		_, err = tr.Snapshot().WriteTo(&stored)
		must(t, err)
		_, err = tree.Read(&stored)
		must(t, err)
	})
}
