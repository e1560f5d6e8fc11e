package compat

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// TestMigrationInPlace follows the steps in docs/zookeeper.md, there and back:
// the same zoo.cfg, directories and ports, and clients that are never restarted.
func TestMigrationInPlace(t *testing.T) {
	bin, err := cluster.Binary()
	testkit.Must(t, err)
	migrated := false
	// With reconfig, ZooKeeper rewrites zoo.cfg and moves the members to a dynamic file.
	opts := options(cluster.ZooKeeper, 3, keys{"reconfigEnabled": "true", "secretFile": tempFile(t, "secret", "a secret of more than 16 bytes\n")})
	opts.Wrap = func(_ int, argv []string) []string {
		if migrated {
			return []string{bin, "serve", "--config", argv[len(argv)-1]}
		}
		return argv
	}
	c := cluster.StartT(t, opts)
	sdk, curator := connect(t, c.ConnectString()), java(t, "Peer.java", c.ConnectString())
	curator.answer("add 5 /counter", "5")
	mu := lock.New(sdk, "/lock")
	before, err := mu.Lock(testkit.Bounded(t))
	testkit.Must(t, err)

	leader, err := c.Leader(testkit.Bounded(t))
	testkit.Must(t, err)
	followers := []*cluster.Member{c.Members[leader.ID%3], c.Members[(leader.ID+1)%3]}
	for _, m := range append(followers, leader) {
		testkit.Must(t, m.Stop(testkit.Bounded(t)))
	}
	paddock(t, "serve", "--config", leader.Config).expect("has not been imported")
	paddock(t, "import", "--config", leader.Config).expect(`(?s)matches ZooKeeper's own digest.*ephemeral nodes \(1\) are not carried over`)
	move := func(from, to string) {
		for _, m := range followers {
			testkit.Must(t, os.Rename(filepath.Join(m.DataDir, from), filepath.Join(m.DataDir, to)))
		}
	}
	move("version-2", "version-2.old")
	migrated = true
	testkit.Must(t, c.Start(testkit.Bounded(t)))

	receive(t, before.Context().Done())
	curator.answer("add 1 /counter", "6")
	after, err := mu.Lock(testkit.Bounded(t))
	testkit.Must(t, err)
	if after.Token() <= before.Token() {
		t.Errorf("the fencing token went from %#x to %#x", before.Token(), after.Token())
	}
	curator.answer("try mutex /lock", "refused")

	// Back to ZooKeeper, whose files are as it left them. Clients have to start afresh.
	sdk.Close()
	for _, m := range c.Members {
		testkit.Must(t, m.Stop(testkit.Bounded(t)))
	}
	move("version-2.old", "version-2")
	migrated = false
	testkit.Must(t, c.Start(testkit.Bounded(t)))
	data, _, err := connect(t, c.ConnectString()).Get(testkit.Bounded(t), "/counter")
	testkit.Must(t, err)
	if n := wire.NewDecoder(data).Int64(); n != 5 {
		t.Errorf("the counter on ZooKeeper = %d, want 5, as at the import", n)
	}
}
