package server

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/front"
	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/memnet"
	"github.com/paddock-zk/paddock/server/internal/replica"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// A seedTest runs servers in memory and in fake time, a year after epochOrigin.
type seedTest struct{ *testing.T }

func runSeedTest(t *testing.T, f func(t seedTest)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(epochOrigin.AddDate(1, 0, 0)))
		f(seedTest{t})
	})
}

func (t seedTest) must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t seedTest) wantError(err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("error %v, want one with %q", err, text)
	}
}

func (seedTest) config(disk vfs.FS) Config {
	h := memnet.New().Host("a")
	return Config{DataDir: "/data", HTTPAddr: Off, Host: Host{FS: disk, Listen: h.Listen, Dial: h.Dial}}
}

// zooKeeperDisk returns a disk with a directory that ZooKeeper wrote in /data.
func (t seedTest) zooKeeperDisk() *memfs.FS {
	archive, err := zip.OpenReader("internal/zkdata/testdata/snappy.zip")
	t.must(err)
	defer archive.Close()
	names, err := fs.Glob(archive, "version-2/*")
	t.must(err)
	disk := memfs.New()
	t.must(disk.MkdirAll("/data/version-2"))
	for _, name := range names {
		content, err := fs.ReadFile(archive, name)
		t.must(err)
		t.put(disk, filepath.Join("/data", name), content)
	}
	return disk
}

// serve starts a server for each Config, and waits until all are ready.
func (t seedTest) serve(configs ...Config) (servers []*Server) {
	t.Helper()
	for _, cfg := range configs {
		s, err := Start(cfg)
		t.must(err)
		t.Cleanup(func() { s.Close() })
		servers = append(servers, s)
	}
	for _, s := range servers {
		t.must(s.Ready(t.Context()))
	}
	return servers
}

// do carries out a request that must succeed.
func (t seedTest) do(s *Server, who front.Credentials, req wire.Request) *wire.Response {
	t.Helper()
	conn, err := s.front.Connect(t.Context(), who)
	t.must(err)
	defer conn.Close()
	resp, err := conn.Do(&req)
	t.must(err)
	return resp
}

// create makes a sequential node under the root, and returns its name and czxid.
func (t seedTest) create(s *Server) (path string, token int64) {
	t.Helper()
	resp := t.do(s, front.Credentials{}, wire.Request{Op: wire.OpCreate2, Path: "/n-", ACL: wire.OpenACL(), Mode: wire.ModeSequential})
	return resp.Path, resp.Stat.Czxid
}

func (t seedTest) backUp(s *Server) []byte {
	t.Helper()
	var backup bytes.Buffer
	t.must(s.replica.Backup(t.Context(), &backup))
	return backup.Bytes()
}

// nodes describes every node but the config node.
func (t seedTest) nodes(s *Server) (nodes []string) {
	t.Helper()
	tr, err := tree.Read(bytes.NewReader(t.backUp(s)))
	t.must(err)
	for n := range tr.Nodes() {
		if n.Path != tree.ConfigPath {
			nodes = append(nodes, fmt.Sprintf("%+v", n))
		}
	}
	slices.Sort(nodes)
	return nodes
}

// imported returns a running server with ZooKeeper's data.
func (t seedTest) imported() (*Server, Summary) {
	t.Helper()
	cfg := t.config(t.zooKeeperDisk())
	summary, err := Import(t.Context(), cfg, ImportSource{})
	t.must(err)
	return t.serve(cfg)[0], summary
}

func (t seedTest) restored(backup []byte) *Server {
	t.Helper()
	cfg := t.config(memfs.New())
	_, err := Restore(cfg, bytes.NewReader(backup))
	t.must(err)
	return t.serve(cfg)[0]
}

func TestZooKeepersDirectoryNeverStartsEmpty(t *testing.T) {
	runSeedTest(t, func(t seedTest) {
		cfg := t.config(t.zooKeeperDisk())
		_, err := Start(cfg)
		t.wantError(err, "paddock import")
		cfg.DataDir, cfg.LogDir = "/elsewhere", "/data"
		_, err = Start(cfg)
		t.wantError(err, "paddock import")
	})
}

func TestImportInPlace(t *testing.T) {
	runSeedTest(t, func(t seedTest) {
		disk := t.zooKeeperDisk()
		disk.SetHook(func(op memfs.Op) error {
			if strings.Contains(op.Name, "version-2") && !slices.Contains([]memfs.OpKind{memfs.OpOpen, memfs.OpRead, memfs.OpList}, op.Kind) {
				t.Errorf("the source was changed: %v", op)
			}
			return nil
		})
		cfg := t.config(disk)
		summary, err := Import(t.Context(), cfg, ImportSource{})
		t.must(err)
		if text := summary.String(); !summary.DigestChecked || !strings.Contains(text, "Sessions (1)") || !strings.Contains(text, "not carried over") {
			t.Errorf("summary: %s", text)
		}
		_, err = Import(t.Context(), cfg, ImportSource{})
		t.wantError(err, "already holds")

		s := t.serve(cfg)[0]
		if got := len(t.nodes(s)) + 1; got != summary.Nodes || got < 50 {
			t.Errorf("the server has %d nodes, and the summary says %d", got, summary.Nodes)
		}
		if path, token := t.create(s); path == "/n-0000000000" || token <= summary.NextZxid || summary.NextZxid <= summary.SourceZxid {
			t.Errorf("created %s at zxid %#x after %+v", path, token, summary)
		}
	})
}

func TestImportIntoAnEnsemble(t *testing.T) {
	runSeedTest(t, func(t seedTest) {
		alone, _ := t.imported()
		configs := t.configs([]*memfs.FS{memfs.New(), t.zooKeeperDisk(), memfs.New()})
		_, err := Import(t.Context(), configs[1], ImportSource{})
		t.must(err)
		for i, s := range t.serve(configs...) {
			if !slices.Equal(t.nodes(s), t.nodes(alone)) {
				t.Errorf("member %d does not hold the imported tree", i+1)
			}
		}
	})
}

func TestRestoreNeverRepeatsAToken(t *testing.T) {
	runSeedTest(t, func(t seedTest) {
		s := t.serve(t.config(memfs.New()))[0]
		backups := [][]byte{t.backUp(s)}
		_, highest := t.create(s)
		for _, i := range []int{0, 0, 1, 1, 0, 3, 3, 2} {
			s := t.restored(backups[i])
			backups = append(backups, t.backUp(s))
			_, token := t.create(s)
			if token <= highest {
				t.Fatalf("after a restore of backup %d the token is %#x, but %#x was issued before", i, token, highest)
			}
			highest = token
		}
	})
}

func TestRestoreRefusesASlowClock(t *testing.T) {
	var backup []byte
	runSeedTest(t, func(t seedTest) {
		time.Sleep(time.Hour)
		s, _ := t.imported()
		backup = t.backUp(s)
	})
	runSeedTest(t, func(t seedTest) {
		_, err := Restore(t.config(memfs.New()), bytes.NewReader(backup))
		t.wantError(err, "the clock")
	})
}

func TestDamagedBackupSeedsNothing(t *testing.T) {
	runSeedTest(t, func(t seedTest) {
		s, _ := t.imported()
		backup := t.backUp(s)
		flipped := bytes.Clone(backup)
		flipped[len(flipped)/2] ^= 1
		for _, damaged := range [][]byte{nil, backup[:len(backup)-1], flipped} {
			cfg := t.config(memfs.New())
			_, err := Restore(cfg, bytes.NewReader(damaged))
			t.wantError(err, "read the backup")
			if used, err := replica.HasData(cfg.Host.FS, cfg.DataDir); used || err != nil {
				t.Errorf("HasData = %t, %v", used, err)
			}
		}
	})
}

func TestBitFlipInEveryByteOfASeed(t *testing.T) {
	runSeedTest(t, func(t seedTest) {
		s := t.serve(t.config(memfs.New()))[0]
		t.create(s)
		disk := memfs.New()
		_, err := Restore(t.config(disk), bytes.NewReader(t.backUp(s)))
		t.must(err)
		seed, err := vfs.ReadFile(disk, "/data/seed")
		t.must(err)
		for i := range seed {
			damaged, disk := bytes.Clone(seed), disk.Crash(nil)
			damaged[i] ^= 1 << (i % 8)
			t.put(disk, "/data/seed", damaged)
			for range 2 { // the refusal must not leave a server that starts empty
				s, err := Start(t.config(disk))
				if err == nil {
					err = s.Ready(t.Context())
					s.Close()
				}
				t.wantError(err, filepath.Join("/data", "seed"))
			}
		}
	})
}

// Power fails at each step of seeding and of the first start after it. Then
// the whole tree must be there, or the seeding must be possible again.
func TestSeedingSurvivesPowerLoss(t *testing.T) {
	runSeedTest(t, func(t seedTest) {
		s, _ := t.imported()
		want, backup := t.nodes(s), t.backUp(s)
		s.Close()
		for name, seed := range map[string]func(Config) (Summary, error){
			"import":  func(cfg Config) (Summary, error) { return Import(t.Context(), cfg, ImportSource{}) },
			"restore": func(cfg Config) (Summary, error) { return Restore(cfg, bytes.NewReader(backup)) },
		} {
			for step, finished := 0, false; !finished; step++ {
				disk := t.zooKeeperDisk()
				var steps atomic.Int64
				disk.SetHook(func(op memfs.Op) error {
					if !strings.Contains(op.Name, "version-2") && steps.Add(1) > int64(step) {
						return errors.New("power failed")
					}
					return nil
				})
				cfg := t.config(disk)
				_, seedErr := seed(cfg)
				if seedErr == nil {
					if s, err := Start(cfg); err == nil {
						finished = s.Ready(t.Context()) == nil
						s.Close()
					}
				}
				cfg = t.config(disk.Crash(rand.New(rand.NewPCG(1, uint64(step)))))
				if seedErr != nil {
					if _, err := seed(cfg); err != nil {
						t.wantError(err, "already holds")
					}
				}
				s := t.serve(cfg)[0]
				if !slices.Equal(t.nodes(s), want) {
					t.Fatalf("%s: the tree differs after power failed at step %d", name, step)
				}
				s.Close()
			}
		}
	})
}
