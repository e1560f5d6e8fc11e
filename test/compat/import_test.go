package compat

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

func TestImportKeepsWhatZooKeeperWrote(t *testing.T) {
	for _, tt := range []struct {
		compression string
		members     int
	}{{"", 1}, {"gz", 3}, {"snappy", 1}} {
		t.Run(fmt.Sprintf("compression=%s,members=%d", tt.compression, tt.members), func(t *testing.T) {
			source := start(t, cluster.ZooKeeper, 1, keys{"snapCount": "2000", "snapshot.compression.method": tt.compression})
			old := source.Members[0]
			last := killUnderLoad(t, old)
			files := checksums(t, old.DataDir)

			target := cluster.NewT(t, options(cluster.Paddock, tt.members, nil))
			paddock(t, "import", "--config", target.Members[0].Config, old.DataDir).expect("are not carried over")
			if !maps.Equal(files, checksums(t, old.DataDir)) {
				t.Error("the import changed ZooKeeper's files")
			}
			testkit.Must(t, target.Start(testkit.Bounded(t)))

			keepOnlyLogs(t, old.DataDir)
			testkit.Must(t, source.Start(testkit.Bounded(t)))
			want, ephemerals := dump(t, old)
			if len(want) < 1000 || ephemerals == 0 {
				t.Fatalf("the load left only %d nodes and %d ephemerals", len(want), ephemerals)
			}
			for _, m := range target.Members {
				got, ephemerals := dump(t, m)
				equalTrees(t, m.String(), got, want)
				if ephemerals > 0 {
					t.Errorf("%s has %d ephemerals", m, ephemerals)
				}
			}
			paths := slices.Sorted(maps.Keys(want))[:300]
			equalTrees(t, "next sequence numbers", nextNames(t, target.Members[tt.members-1], paths, last), nextNames(t, old, paths, last))
		})
	}
}

// killUnderLoad has several sessions write at random, through a few snapshots,
// and kills the server while they still do. It returns the last zxid acknowledged.
func killUnderLoad(t *testing.T, m *cluster.Member) int64 {
	zxids := make([]int64, 4)
	var busy, stopped sync.WaitGroup
	for i := range zxids {
		conn := dial(t, m.Addr)
		do(t, conn, auth(superCredential), auth("ann:a"))
		busy.Add(1)
		enough := sync.OnceFunc(busy.Done)
		stopped.Go(func() {
			defer enough()
			g := &generator{Rand: rand.New(rand.NewPCG(uint64(i), 1)), plainCreates: true}
			for round := 0; writeRound(conn, g, fmt.Sprint("/n", round)) == nil; round++ {
				if round == 100 {
					enough()
				}
			}
			zxids[i] = conn.Session.LastZxid
		})
	}
	busy.Wait()
	m.Kill()
	stopped.Wait()
	return slices.Max(zxids)
}

// keepOnlyLogs makes ZooKeeper recover by replaying its whole history. That is a
// reference which owes nothing to fuzzy snapshots, and 3.8.0 at times fails to
// start from one of those, or from a log that the kill left empty.
func keepOnlyLogs(t *testing.T, dataDir string) {
	dir := filepath.Join(dataDir, "version-2")
	entries, err := os.ReadDir(dir)
	testkit.Must(t, err)
	removed := 0
	for _, entry := range entries {
		info, err := entry.Info()
		testkit.Must(t, err)
		if zxid, ok := strings.CutPrefix(entry.Name(), "snapshot."); ok && zxid[0] != '0' || info.Size() == 0 {
			testkit.Must(t, os.Remove(filepath.Join(dir, entry.Name())))
			removed++
		}
	}
	if removed == 0 {
		t.Fatal("ZooKeeper took no snapshot under load")
	}
}

// writeRound pipelines random writes below root, which other sessions share.
func writeRound(conn *raw.Conn, g *generator, root string) error {
	g.root = root
	reqs := []wire.Request{raw.Create(root, nil, wire.ModePersistent)}
	for range 30 {
		reqs = append(reqs, pick(g, g.create, g.write, g.write, g.multi)())
	}
	for i := range reqs {
		conn.Send(&reqs[i])
	}
	err := conn.Flush()
	for i := 0; i < len(reqs) && err == nil; i++ {
		err = conn.Recv(new(wire.Response))
	}
	return err
}

// dump describes every node outside /zookeeper as if the ephemerals, which it counts, were deleted.
func dump(t *testing.T, m *cluster.Member) (nodes map[string]string, ephemerals int) {
	conn := dial(t, m.Addr)
	do(t, conn, auth(superCredential), raw.Sync())
	nodes = map[string]string{}
	var visit func(path string) (kept bool)
	visit = func(path string) bool {
		node := do(t, conn, wire.Request{Op: wire.OpGetACL, Path: path})
		if node.Stat.EphemeralOwner != 0 {
			ephemerals++
			return false
		}
		node.Xid, node.Zxid, node.Data = 0, 0, bytes.Clone(do(t, conn, raw.Get(path)).Data)
		for _, name := range do(t, conn, raw.Children(path)).Children {
			if child := wire.JoinPath(path, name); child != "/zookeeper" && !visit(child) {
				node.Stat.NumChildren--
				node.Stat.Cversion++
			}
		}
		nodes[path] = describe(node)
		return true
	}
	visit("/")
	return nodes, ephemerals
}

// nextNames creates a sequential child of each path, and checks that zxids go on rising.
func nextNames(t *testing.T, m *cluster.Member, paths []string, last int64) map[string]string {
	conn := dial(t, m.Addr)
	do(t, conn, auth(superCredential))
	names := map[string]string{}
	for _, path := range paths {
		resp := do(t, conn, raw.Create(wire.JoinPath(path, "next-"), nil, wire.ModeSequential))
		if resp.Zxid <= last {
			t.Fatalf("%s gives the zxid %#x after %#x", m, resp.Zxid, last)
		}
		names[path] = resp.Path
	}
	return names
}

func equalTrees(t *testing.T, what string, got, want map[string]string) {
	t.Helper()
	for _, path := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		if got[path] != want[path] {
			t.Fatalf("%s: %q\npaddock:   %s\nZooKeeper: %s", what, path, got[path], want[path])
		}
	}
}

func checksums(t *testing.T, dir string) map[string][sha256.Size]byte {
	sums := map[string][sha256.Size]byte{}
	testkit.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		sums[path] = sha256.Sum256(content)
		return err
	}))
	return sums
}
