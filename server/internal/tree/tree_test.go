package tree

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

func tryBuild(nodes ...Node) (*Tree, error) {
	b := NewBuilder()
	for _, n := range nodes {
		if err := b.Add(n); err != nil {
			return nil, err
		}
	}
	return b.Build(1)
}

func build(t testing.TB, nodes ...Node) *Tree {
	t.Helper()
	tree, err := tryBuild(nodes...)
	if err != nil {
		t.Fatal(err)
	}
	return tree
}

func send(t testing.TB, tree *Tree, c *Caller, req wire.Request) wire.Response {
	t.Helper()
	res := tree.Apply(0, command(c, req))
	return decodeReply(t, wire.AppendReplyFrame(nil, 1, res.Zxid, res.Err, res.Reply), req.Op)
}

func createRequest(path string, mode wire.CreateMode) wire.Request {
	return wire.Request{Op: wire.OpCreate, Path: path, Mode: mode, ACL: wire.OpenACL()}
}

func open(tree *Tree) *Caller {
	res := tree.Apply(0, OpenCommand(time.Second, [16]byte{}))
	return &Caller{Session: res.Session, Generation: res.Generation}
}

func TestSequenceNeitherSticksNorWraps(t *testing.T) {
	for start, want := range map[int64][]string{
		math.MaxInt32 - 1: {"2147483646", "2147483647", "2147483648", "2147483649"},
		math.MaxUint32:    {"4294967295", "4294967296"},
		9999999999:        {"9999999999", "10000000000"},
	} {
		tree := build(t, Node{Path: "/q", Creates: start})
		for _, suffix := range want {
			if got := send(t, tree, &Caller{}, createRequest("/q/n", wire.ModeSequential)); got.Path != "/q/n"+suffix {
				t.Errorf("created %q (%v), want suffix %s", got.Path, got.Err, suffix)
			}
			tree = reload(t, tree.Snapshot())
		}
		if stat, _ := tree.Stat("/q"); stat.Cversion != int32(2*start+int64(len(want))) {
			t.Errorf("from %d: cversion = %d", start, stat.Cversion)
		}
	}
}

func TestVersionWrapsAndSkipsTheWildcard(t *testing.T) {
	for from, want := range map[int32]int32{math.MaxInt32: math.MinInt32, -2: 0} {
		tree := build(t, Node{Path: "/a", Stat: wire.Stat{Version: from}})
		if got := send(t, tree, &Caller{}, wire.Request{Op: wire.OpSetData, Path: "/a", Version: from}); got.Err != wire.OK || got.Stat.Version != want {
			t.Errorf("after %d came %d (%v), want %d", from, got.Stat.Version, got.Err, want)
		}
	}
}

func TestDepthLimit(t *testing.T) {
	var nodes []Node
	for depth := MaxDepth - 1; depth > 0; depth-- {
		nodes = append(nodes, Node{Path: strings.Repeat("/d", depth)})
	}
	tree, c := build(t, nodes...), &Caller{}
	for _, want := range []wire.Code{wire.OK, wire.ErrBadArguments} {
		nodes[0].Path += "/d"
		if got := send(t, tree, c, createRequest(nodes[0].Path, 0)).Err; got != want {
			t.Errorf("create at depth %d = %v, want %v", len(nodes[0].Path)/2, got, want)
		}
	}
	if got := read(t, tree, c, wire.Request{Op: wire.OpGetAllChildrenNumber, Path: "/d"}).Count; got != MaxDepth-1 {
		t.Errorf("descendants = %d, want %d", got, MaxDepth-1)
	}
}

func TestSmallRequestsCannotGrowWithoutBound(t *testing.T) {
	tree := build(t, Node{Path: "/big", Data: make([]byte, 1<<20)})
	reads := wire.Request{Op: wire.OpMultiRead}
	create := wire.Request{Op: wire.OpCreate, Path: "/a"}
	for i := range 50_000 {
		reads.Ops = append(reads.Ops, wire.Request{Op: wire.OpGetData, Path: "/big"})
		create.ACL = append(create.ACL, wire.ACL{Perms: wire.Perm(i), Scheme: "auth"})
	}
	c := &Caller{Identities: []wire.Identity{{Scheme: "digest", ID: strings.Repeat("u", 1<<16) + ":h"}}}
	if got := read(t, tree, c, reads).Err; got != wire.ErrBadArguments {
		t.Errorf("multiRead of 50 GB = %v, want BadArguments", got)
	}
	if got := send(t, tree, c, create).Err; got != wire.ErrInvalidACL {
		t.Errorf("ACL of 3 GB = %v, want InvalidACL", got)
	}
	if create.ACL = create.ACL[:1]; send(t, tree, c, create).Err != wire.OK {
		t.Error("the refusal counted against the next request")
	}
}

func TestTruncatedCommandsChangeNothing(t *testing.T) {
	w := newWorkload(5)
	for range 200 {
		cmd, zxid, digest := w.next(), w.tree.Zxid(), w.tree.Digest()
		for n := range cmd {
			if res := w.tree.Apply(0, cmd[:n]); res.Err != wire.ErrMarshalling || res.Zxid != zxid || w.tree.Digest() != digest {
				t.Fatalf("%d bytes of %x gave %s", n, cmd, describe(res))
			}
		}
		w.tree.Apply(w.now, cmd)
	}
}

func TestManyNodesComeAndGo(t *testing.T) {
	tree, rng := New(), rand.New(rand.NewPCG(1, 0))
	c, present := open(tree), map[string]bool{}
	for range 20_000 {
		req := createRequest(fmt.Sprint("/", rng.IntN(6000)), wire.ModeEphemeral)
		if present[req.Path] = !present[req.Path]; !present[req.Path] {
			req.Op = wire.OpDelete
		}
		if code := tree.Apply(0, command(c, req)).Err; code != wire.OK {
			t.Fatalf("%v %s: %v", req.Op, req.Path, code)
		}
	}
	checkInvariants(t, tree)
	send(t, tree, c, wire.Request{Op: wire.OpCloseSession})
	if checkInvariants(t, tree); tree.Counts() != New().Counts() || tree.nodes.last > 6004 {
		t.Errorf("left with %+v in %d slots", tree.Counts(), tree.nodes.last)
	}
}

func TestBuilder(t *testing.T) {
	tree := build(t,
		Node{Path: "/a/b/c"}, Node{Path: "/a/gone", Stat: wire.Stat{EphemeralOwner: 9}}, Node{Path: "/a"},
		Node{Path: "/a/b"}, Node{Path: "/", Data: []byte("root")})
	checkInvariants(t, tree)
	if root, _ := tree.Node("/"); string(root.Data) != "root" || tree.Counts().Nodes != 7 || !tree.nodes.at(tree.find("/a")).acl.Allows(&Caller{}, wire.PermAdmin) {
		t.Errorf("root = %+v of %d nodes", root, tree.Counts().Nodes)
	}
	for want, nodes := range map[string][]Node{
		"must start with /": {{Path: "a"}},
		"deep":              {{Path: strings.Repeat("/d", MaxDepth+1)}},
		"twice":             {{Path: "/a"}, {Path: "/a"}},
		"parent is missing": {{Path: "/a/b"}},
		"negative":          {{Path: "/a", Creates: -1}},
		"out of range":      {{Path: "/a", TTL: -1}},
		"cannot be of kind": {{Path: ConfigPath, Container: true}},
	} {
		if _, err := tryBuild(nodes...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %.100v, want one about %q", err, want)
		}
	}
}

func TestReadsDoNotAllocate(t *testing.T) {
	acl := []wire.ACL{{Perms: wire.PermAll, Scheme: "ip", ID: "10.0.0.0/8"}}
	tree := build(t, Node{Path: "/a", Data: []byte("x"), ACL: acl}, Node{Path: "/a/b"})
	c := &Caller{Identities: []wire.Identity{{Scheme: "ip", ID: "10.0.0.1"}}}
	buf := make([]byte, 0, 1024)
	for _, op := range []wire.Op{wire.OpExists, wire.OpGetData, wire.OpGetACL, wire.OpGetChildren2, wire.OpGetAllChildrenNumber, wire.OpMultiRead} {
		for _, path := range []string{"/a", "/missing"} {
			req := wire.Request{Op: op, Path: path, Ops: []wire.Request{{Op: wire.OpGetData, Path: path}}}
			if n := testing.AllocsPerRun(10, func() { buf, _ = tree.AppendReadReply(buf[:0], c, &req) }); n != 0 {
				t.Errorf("%v %s allocates %v times", op, path, n)
			}
		}
	}
}
