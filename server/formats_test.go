package server

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/front"
	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/memnet"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// Each archive in testdata/formats holds files that some version wrote, and is
// never changed. When a format changes, add another:
//
//	go test ./server -run StoredFormats -new-formats v2
var newFormats = flag.String("new-formats", "", "write the archive testdata/formats/NAME.zip, which must not exist")

const formatsDir = "testdata/formats"

// restoreTime is fixed, since the time of a restore shows in the zxids that it writes.
var restoreTime = epochOrigin.AddDate(1, 0, 0).Add(time.Minute)

// The contents of a stored ensemble, as its writer saw them.
type contents struct {
	Nodes   []string
	Session front.Session
}

func TestStoredFormats(t *testing.T) {
	if *newFormats != "" {
		runSeedTest(t, func(t seedTest) { t.writeFormats(filepath.Join(formatsDir, *newFormats+".zip")) })
	}
	names, err := filepath.Glob(filepath.Join(formatsDir, "*.zip"))
	if len(names) == 0 {
		t.Fatalf("no archive in %s: %v", formatsDir, err)
	}
	for _, name := range names {
		for part, check := range map[string]func(seedTest, fs.FS){
			"lone":     func(t seedTest, files fs.FS) { t.checkStoredServers(files, "lone", 1) },
			"ensemble": func(t seedTest, files fs.FS) { t.checkStoredServers(files, "ensemble", 3) },
			"seed": func(t seedTest, files fs.FS) {
				t.checkNodes(t.serve(t.config(t.unpack(files, "seed")))[0], t.stored(files, "seed").Nodes)
			},
			"backup": func(t seedTest, files fs.FS) {
				backup, err := fs.ReadFile(files, "backup")
				t.must(err)
				time.Sleep(time.Until(restoreTime))
				t.checkNodes(t.restored(backup), t.stored(files, "seed").Nodes)
			},
		} {
			t.Run(filepath.Base(name)+"/"+part, func(t *testing.T) {
				runSeedTest(t, func(t seedTest) {
					archive, err := zip.OpenReader(name)
					t.must(err)
					defer archive.Close()
					check(t, archive)
				})
			})
		}
	}
}

func (t seedTest) checkStoredServers(files fs.FS, name string, size int) {
	var disks []*memfs.FS
	for i := range size {
		disks = append(disks, t.unpack(files, fmt.Sprint(name, "/", i+1)))
	}
	want, servers := t.stored(files, name), t.serve(t.configs(disks)...)
	for _, s := range servers {
		t.checkNodes(s, want.Nodes)
	}
	// The session is live, and still owns its nodes.
	s := servers[0]
	t.call(s, want.Session, wire.Request{Op: wire.OpCloseSession})
	if left := t.describe(s); len(left) != len(want.Nodes)-4 {
		t.Errorf("after the end of the session with four ephemerals:\n%s", strings.Join(left, "\n"))
	}
}

func (t seedTest) checkNodes(s *Server, want []string) {
	t.Helper()
	if got := t.describe(s); !slices.Equal(got, want) {
		t.Errorf("the tree is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// describe is nodes, in a form that does not change with the types of the tree.
func (t seedTest) describe(s *Server) (nodes []string) {
	tr, err := tree.Read(bytes.NewReader(t.backUp(s)))
	t.must(err)
	for n := range tr.Nodes() {
		stat := []int64{n.Stat.Czxid, n.Stat.Mzxid, n.Stat.Pzxid, n.Stat.Ctime, n.Stat.Mtime, n.Stat.EphemeralOwner,
			int64(n.Stat.Version), int64(n.Stat.Cversion), int64(n.Stat.Aversion), int64(n.Stat.NumChildren), n.Creates, n.TTL}
		line := fmt.Sprintf("%s %q null=%t container=%t %d", n.Path, n.Data, n.Data == nil, n.Container, stat)
		for _, entry := range n.ACL {
			line += fmt.Sprintf(" %s:%s:%d", entry.Scheme, entry.ID, entry.Perms)
		}
		nodes = append(nodes, line)
	}
	slices.Sort(nodes)
	return nodes
}

// configs describes a lone server on one disk, or an ensemble on several.
func (t seedTest) configs(disks []*memfs.FS) (configs []Config) {
	network := memnet.New()
	var members []Member
	for id := 1; id <= len(disks); id++ {
		members = append(members, Member{ID: id, Host: fmt.Sprint("m", id), PeerPort: 2888, ElectionPort: 3888})
	}
	for i, disk := range disks {
		cfg, h := t.config(disk), network.Host(members[i].Host)
		cfg.Host.Listen, cfg.Host.Dial, cfg.SnapshotBytes = h.Listen, h.Dial, 8<<10
		if len(disks) > 1 {
			cfg.ID, cfg.Members = i+1, members
		}
		configs = append(configs, cfg)
	}
	return configs
}

func (t seedTest) call(s *Server, session front.Session, reqs ...wire.Request) {
	t.Helper()
	for _, req := range reqs {
		t.do(s, front.Credentials{Session: session, Digest: "user:password"}, req)
	}
}

func (t seedTest) stored(files fs.FS, name string) (c contents) {
	text, err := fs.ReadFile(files, name+".json")
	t.must(err)
	t.must(json.Unmarshal(text, &c))
	return c
}

// unpack returns a disk with a directory of the archive as /data.
func (t seedTest) unpack(files fs.FS, dir string) *memfs.FS {
	disk := memfs.New()
	t.must(fs.WalkDir(files, dir, func(name string, entry fs.DirEntry, err error) error {
		t.must(err)
		target := "/data" + strings.TrimPrefix(name, dir)
		if entry.IsDir() {
			return disk.MkdirAll(target)
		}
		content, err := fs.ReadFile(files, name)
		t.put(disk, target, content)
		return err
	}))
	return disk
}

func (t seedTest) put(disk vfs.FS, name string, content []byte) {
	t.must(vfs.WriteAtomic(disk, name, func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}))
}

// A packer writes an archive.
type packer struct {
	seedTest
	*zip.Writer
}

func (t seedTest) writeFormats(name string) {
	var archive bytes.Buffer
	p := packer{t, zip.NewWriter(&archive)}
	p.addServers("ensemble", 3)
	backup := p.addServers("lone", 1)
	p.add("backup", backup)

	time.Sleep(time.Until(restoreTime))
	disk := memfs.New()
	_, err := Restore(t.config(disk), bytes.NewReader(backup))
	t.must(err)
	p.addDir("seed", disk, "/data")
	p.addContents("seed", contents{Nodes: t.describe(t.serve(t.config(disk))[0])})
	t.must(p.Close())

	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	t.must(err)
	_, err = archive.WriteTo(f)
	t.must(err)
	t.must(f.Close())
}

// addServers stores the disks of servers that were killed with every kind of
// node in the snapshot, and again in the log after it. It returns a backup.
func (p packer) addServers(name string, size int) []byte {
	var disks []*memfs.FS
	for range size {
		disks = append(disks, memfs.New())
	}
	servers := p.serve(p.configs(disks)...)
	s := servers[size-1]
	session, err := s.front.OpenSession(p.Context(), front.Credentials{}, 30*time.Second)
	p.must(err)
	p.call(s, session, everyWrite("/snapshot")...)
	p.call(s, session, wire.Request{Op: wire.OpSetData, Path: "/snapshot", Data: bytes.Repeat([]byte("ballast "), 1<<10), Version: wire.AnyVersion})
	time.Sleep(time.Second)
	p.call(s, session, everyWrite("/log")...)
	time.Sleep(time.Second)
	p.addContents(name, contents{p.describe(s), session})
	backup := p.backUp(s)
	for i, disk := range disks {
		if snapshot, _ := servers[i].replica.DiskUse(); snapshot == 0 {
			p.Fatalf("member %d took no snapshot", i+1)
		}
		disks[i] = disk.Crash(nil)
	}
	for i, disk := range disks {
		p.addDir(fmt.Sprint(name, "/", i+1), disk, "/data")
	}
	return backup
}

func everyWrite(root string) []wire.Request {
	open := wire.OpenACL()
	guarded := []wire.ACL{{Perms: wire.PermAll, Scheme: "auth"}, {Perms: wire.PermRead, Scheme: "ip", ID: "10.0.0.0/8"}}
	return []wire.Request{
		{Op: wire.OpCreate, Path: root, ACL: open},
		{Op: wire.OpCreate2, Path: root + "/naïve", Data: []byte{0, 0xff}, ACL: guarded},
		{Op: wire.OpCreate, Path: root + "/sequential-", Data: []byte{}, ACL: open, Mode: wire.ModeSequential},
		{Op: wire.OpCreate, Path: root + "/ephemeral", ACL: open, Mode: wire.ModeEphemeral},
		{Op: wire.OpCreate, Path: root + "/ephemeral-", ACL: open, Mode: wire.ModeEphemeralSequential},
		{Op: wire.OpCreateContainer, Path: root + "/container", ACL: open, Mode: wire.ModeContainer},
		{Op: wire.OpCreateTTL, Path: root + "/ttl", ACL: open, Mode: wire.ModeTTL, TTL: wire.MaxTTL},
		{Op: wire.OpCreateTTL, Path: root + "/ttl-", ACL: open, Mode: wire.ModeTTLSequential, TTL: 3_600_000},
		{Op: wire.OpSetACL, Path: root + "/ttl", ACL: guarded},
		{Op: wire.OpMulti, Ops: []wire.Request{
			{Op: wire.OpCheck, Path: root},
			{Op: wire.OpCreate, Path: root + "/container/kept", ACL: open},
			{Op: wire.OpCreate, Path: root + "/container/deleted", ACL: open},
			{Op: wire.OpSetData, Path: root + "/container", Data: []byte("changed")},
		}},
		{Op: wire.OpDelete, Path: root + "/container/deleted"},
	}
}

func (p packer) add(name string, content []byte) {
	w, err := p.Create(name)
	p.must(err)
	_, err = w.Write(content)
	p.must(err)
}

func (p packer) addContents(name string, c contents) {
	text, err := json.MarshalIndent(c, "", "\t")
	p.must(err)
	p.add(name+".json", text)
}

func (p packer) addDir(name string, disk *memfs.FS, dir string) {
	entries, err := disk.List(dir)
	p.must(err)
	for _, entry := range entries {
		if entry == "wal" {
			p.addDir(path.Join(name, entry), disk, filepath.Join(dir, entry))
			continue
		}
		content, err := vfs.ReadFile(disk, filepath.Join(dir, entry))
		p.must(err)
		p.add(path.Join(name, entry), content)
	}
}
