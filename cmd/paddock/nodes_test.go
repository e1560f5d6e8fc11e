package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server"
)

func TestTheLifeOfANode(t *testing.T) {
	_, c := standalone(t, server.Config{})
	c.fails(exitNoNode, "/app/mode: no such node", "get /app/mode")
	c.fails(exitNoNode, "--parents", "create /app/mode")
	c.prints("/app/mode\n", "create -p /app/mode standby")
	c.fails(exitConflict, "the node exists", "create /app/mode")
	c.prints("standby", "get /app/mode/")
	c.prints("", "set /app/mode active --version 0")
	c.fails(exitConflict, "another version", "set /app/mode late --version 0")
	node := decode[jsonNode](t, c.ok("get /app/mode --json"))
	if stat := decode[wire.Stat](t, c.ok("stat /app/mode --json")); *node.Text != "active" || stat != node.Stat || stat.Version != 1 {
		t.Errorf("get gave %q and %+v, and stat %+v", *node.Text, node.Stat, stat)
	}
	if out := c.ok("stat /app/mode"); !strings.Contains(out, "\ndataLength      6\n") {
		t.Errorf("stat printed:\n%s", out)
	}
	c.prints("/app/job-0000000001\n", "create /app/job- --sequential")
	c.prints("job-0000000001\nmode\n", "ls /app")
	c.prints("[]\n", "ls /app/mode --json")
	c.fails(exitConflict, "--recursive", "rm /app")
	c.fails(exitConflict, "another version", "rm /app/mode --version 0")
	c.ok("rm /app/mode --version 1")
	c.fails(exitNoNode, "no such node", "stat /app/mode")
	c.fails(exitUsage, "root", "rm -r /")
	c.fails(exitUsage, "invalid path", "rm -r /app/../")
	c.ok("rm -r /app")
	c.prints("zookeeper\n", "ls")
}

func TestDataKeepsEveryByte(t *testing.T) {
	_, c := standalone(t, server.Config{})
	const binary = "\xef\xbb\xbf\x00\xff\x1b[2J\r\n\n"
	file := filepath.Join(t.TempDir(), "data")
	check(t, os.WriteFile(file, []byte(binary), 0o600))
	c.ok("create /a", "--file", file)
	c.prints(binary, "get /a")
	if node := decode[jsonNode](t, c.ok("get /a --json")); node.Text != nil || string(node.Base64) != binary {
		t.Errorf("as JSON: %+v", node)
	}
	c.reading("größe\n").ok("set /a --file -")
	c.reading(strings.Repeat("x", 1<<20)).fails(exitFailure, "too large", "set /a --file -")
	c.fails(exitFailure, "missing", "set /a", "--file", file+"missing")
	c.prints("größe\n", "get /a")
	c.ok("set /a", "--", "-1")
	c.prints("-1", "get /a")
}

func TestNodesThatGoByThemselves(t *testing.T) {
	_, c := standalone(t, server.Config{ContainerCheckInterval: 10 * time.Millisecond})
	c.ok("create /ttl --ttl 1ms")
	c.ok("create /box --container")
	owner := c.start("create /box/mine --ephemeral")
	owner.out.await(t, "/box/mine\n")
	c.prints("mine\n", "ls /box")
	owner.stop()
	owner.exits(0, "")
	eventually(t, "all are gone", func() bool { return c.ok("ls") == "zookeeper\n" })
}

func TestTree(t *testing.T) {
	s, c := standalone(t, server.Config{})
	want := []string{"/t", "/t/a", "/t/a/deep", "/t/wide"}
	for i := range 600 {
		want = append(want, fmt.Sprintf("/t/wide/%03d", i))
	}
	var ops []client.Op
	for _, path := range want {
		ops = append(ops, client.CreateOp(path, nil))
	}
	must(connect(t, s.Addr()).Txn(t.Context(), ops...))
	if got := strings.Fields(c.ok("tree /t")); !slices.Equal(got, want) {
		t.Errorf("tree printed %v", got)
	}
	c.fails(exitNoNode, "no such node", "tree /none")
	c.ok("acl /t/a world:anyone:a")
	c.prints("/t\n/t/a\n/t/wide\n", "tree /t --depth 1")
	if got := c.fails(exitDenied, "/t/a: permission denied", "tree /t"); len(strings.Fields(got)) != len(want)-1 {
		t.Errorf("past a node that may not be read, tree printed %q", got)
	}
}

func TestACLs(t *testing.T) {
	_, c := standalone(t, server.Config{})
	ann := c.with("--auth", "ann:pass:word")
	c.fails(exitUsage, "needs --auth", "create /key --acl auth::r")
	ann.ok("create /key hush --acl auth::cdrwa")
	c.fails(exitDenied, "permission denied", "get /key")
	c.with("--auth", "ann:guess").fails(exitDenied, "permission denied", "get /key")
	ann.prints("hush", "get /key")
	mine := "digest:" + client.DigestACL(0, "ann", "pass:word").ID + ":cdrwa"
	ann.prints(mine+"\n", "acl /key")
	ann.fails(exitUsage, "cdrwa", "acl /key world:anyone:x")
	ann.fails(exitConflict, "another version", "acl /key world:anyone:r --version 3")
	ann.ok("acl /key world:anyone:wr ip:::1:a --version 0")
	c.prints(`["world:anyone:rw","ip:::1:a"]`+"\n", "acl /key --json")
}

func TestWatch(t *testing.T) {
	_, c := standalone(t, server.Config{})
	data, children, tree := c.start("watch /w"), c.start("watch /w --children --json"), c.start("watch /w --recursive")
	data.out.await(t, `^\(no node\)\n$`)
	children.out.await(t, `^\[\]\n$`)
	tree.out.await(t, "^reset /w\n$")
	c.ok("create /w one")
	data.out.await(t, "\none\n$")
	c.ok("set /w", "two\n\x1b[2J")
	data.out.await(t, regexp.QuoteMeta(`"two\n\x1b[2J"`))
	c.ok("create /w/a")
	children.out.await(t, `\["a"\]\n$`)
	c.ok("rm /w/a")
	tree.out.await(t, "^reset /w\ncreated /w\nchanged /w\ncreated /w/a\ndeleted /w/a\n$")
	for _, watch := range []*started{data, children, tree} {
		watch.stop()
		watch.exits(exitSignalsFrom+15, "")
	}
}

func TestCompletionOffersNodes(t *testing.T) {
	s, c := standalone(t, server.Config{})
	for _, path := range []string{"/app/config", "/app/control/x", "/apple"} {
		c.ok("create -p", path)
	}
	for typed, want := range map[string]string{
		"": "/app /apple /zookeeper", "/ap": "/app /apple", "/app/cont": "/app/control/", "/app/conf": "/app/config", "/none/": "",
	} {
		offered, _, _ := strings.Cut(cli{t: t}.ok("__complete get --servers", s.Addr(), typed), ":")
		if got := strings.Join(strings.Fields(offered), " "); got != want {
			t.Errorf("%q completes to %q, want %q", typed, got, want)
		}
	}
}
