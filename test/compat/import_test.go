package compat

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

func TestImportKeepsWhatZooKeeperWrote(t *testing.T) {
	for _, tt := range []struct {
		compression string
		members     int
	}{{"", 1}, {"gz", 3}, {"snappy", 1}} {
		t.Run(fmt.Sprintf("compression=%s,members=%d", tt.compression, tt.members), func(t *testing.T) {
			source := start(t, cluster.ZooKeeper, 1, keys{"snapCount": "2000", "snapshot.compression.method": tt.compression})
			old := source.Members[0]
			sessions := killUnderLoad(t, old)
			files := checksums(t, old.DataDir)

			target := cluster.NewT(t, options(cluster.Paddock, tt.members, nil))
			bin, err := cluster.Binary()
			must(t, err)
			if out, err := exec.Command(bin, "import", "--config", target.Members[0].Config, old.DataDir).CombinedOutput(); err != nil {
				t.Fatalf("paddock import: %v\n%s", err, out)
			}
			if !maps.Equal(files, checksums(t, old.DataDir)) {
				t.Error("the import changed ZooKeeper's files")
			}
			must(t, target.Start(bounded(t)))

			// The reference is what ZooKeeper itself recovers, once the sessions have ended.
			must(t, source.Start(bounded(t)))
			for _, session := range sessions {
				conn, err := raw.Dial(bounded(t), old.Addr, session)
				must(t, err)
				must(t, conn.End())
			}
			last := slices.MaxFunc(sessions, func(a, b raw.Session) int { return int(a.LastZxid - b.LastZxid) }).LastZxid
			want := dump(t, old, last)
			if len(want) < 1000 {
				t.Fatalf("the load left only %d nodes", len(want))
			}
			for _, m := range target.Members {
				equalTrees(t, m.String(), dump(t, m, last), want)
			}
			paths := slices.Sorted(maps.Keys(want))[:300]
			equalTrees(t, "next sequence numbers", nextNames(t, target.Members[tt.members-1], paths, last), nextNames(t, old, paths, last))
		})
	}
}

// killUnderLoad has several sessions write at random, through a few snapshots,
// and kills the server while they still do.
func killUnderLoad(t *testing.T, m *cluster.Member) []raw.Session {
	sessions := make([]raw.Session, 4)
	var busy, stopped sync.WaitGroup
	for i := range sessions {
		conn := dial(t, m.Addr)
		do(t, conn, auth(superCredential), auth("ann:a"))
		busy.Add(1)
		enough := sync.OnceFunc(busy.Done)
		stopped.Go(func() {
			defer enough()
			g := &generator{Rand: rand.New(rand.NewPCG(uint64(i), 1))}
			for round := 0; writeRound(conn, g, fmt.Sprint("/n", round)) == nil; round++ {
				if round == 100 {
					enough()
				}
			}
			sessions[i] = conn.Session
		})
	}
	busy.Wait()
	m.Kill()
	stopped.Wait()
	return sessions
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

// dump describes every node outside /zookeeper. Sessions end differently on the
// two servers, so a pzxid above the last acknowledged zxid says only that.
func dump(t *testing.T, m *cluster.Member, last int64) map[string]string {
	conn := dial(t, m.Addr)
	do(t, conn, auth(superCredential), raw.Sync())
	nodes := map[string]string{}
	var visit func(path string)
	visit = func(path string) {
		node := do(t, conn, wire.Request{Op: wire.OpGetACL, Path: path})
		node.Xid, node.Zxid, node.Stat.Pzxid = 0, 0, min(node.Stat.Pzxid, last+1)
		node.Data = do(t, conn, raw.Get(path)).Data
		nodes[path] = describe(node)
		for _, name := range do(t, conn, raw.Children(path)).Children {
			if child := wire.JoinPath(path, name); child != "/zookeeper" {
				visit(child)
			}
		}
	}
	visit("/")
	return nodes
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
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		sums[path] = sha256.Sum256(content)
		return err
	}))
	return sums
}
