package tree

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A workload makes random commands that often collide on paths and sessions.
type workload struct {
	*rand.Rand
	tree *Tree
	now  int64
}

func newWorkload(seed uint64) *workload { return &workload{rand.New(rand.NewPCG(seed, 0)), New(), 0} }

func (w *workload) path() string {
	var path string
	for range 1 + w.IntN(3) {
		path += "/" + string(rune('a'+w.IntN(3)))
	}
	return path
}

func (w *workload) op() wire.Request {
	req := wire.Request{Path: w.path(), Version: wire.AnyVersion, ACL: wire.OpenACL(), TTL: 1 + w.Int64N(200)}
	ops := []wire.Op{wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL, wire.OpDelete, wire.OpDelete, wire.OpSetData, wire.OpCheck}
	req.Op, req.Mode = ops[w.IntN(len(ops))], wire.CreateMode(w.IntN(5))
	if req.Op == wire.OpCreateTTL {
		req.Mode = wire.ModeTTL
	}
	if w.IntN(4) > 0 {
		req.Data = bytes.Repeat([]byte{byte(w.Int())}, w.IntN(4))
	}
	if w.IntN(4) == 0 {
		req.ACL = []wire.ACL{{Perms: wire.Perm(w.IntN(32)), Scheme: "world", ID: "anyone"}, {Perms: wire.PermAll, Scheme: "auth"}}
	}
	return req
}

func (w *workload) session() Session {
	sessions := append(slices.Collect(w.tree.Sessions()), Session{})
	return sessions[w.IntN(len(sessions))]
}

func (w *workload) caller() *Caller {
	s := w.session()
	return &Caller{Session: s.ID, Generation: s.Generation, TTL: true, Identities: []wire.Identity{{Scheme: "digest", ID: fmt.Sprint("u:", w.IntN(2))}}}
}

func (w *workload) next() []byte {
	w.now++
	req := w.op()
	switch n := w.IntN(100); {
	case n < 3:
		return OpenCommand(time.Second, [16]byte{byte(w.Int())})
	case n < 5:
		s := w.session()
		return ResumeCommand(s.ID, time.Duration(w.IntN(9))*time.Second, s.Password[:])
	case n < 6:
		return ExpireCommand(w.session())
	case n < 7:
		req.Op = wire.OpCloseSession
	case n < 10:
		req.Op = wire.OpSync
	case n < 15:
		if cmds := w.tree.SweepCommands(w.now, 1); len(cmds) > 0 {
			return cmds[0]
		}
	case n < 25:
		req.Op = wire.OpSetACL
	case n < 45:
		req = wire.Request{Op: wire.OpMulti, Ops: []wire.Request{w.op(), w.op(), w.op()}[:1+w.IntN(3)]}
	}
	return command(w.caller(), req)
}

func (w *workload) run(n int) *Tree {
	for range n {
		cmd := w.next()
		w.tree.Apply(w.now, cmd)
		clear(cmd) // the tree must have copied what it keeps
	}
	return w.tree
}

// A state is all that a tree holds, apart from its zxid, in a form to compare.
type state struct {
	Nodes    map[string]Node
	Sessions map[int64]Session
	Digest   uint64
	Counts   Counts
}

func stateOf(t *Tree) state {
	s := state{map[string]Node{}, map[int64]Session{}, t.Digest(), t.Counts()}
	for n := range t.Nodes() {
		s.Nodes[n.Path] = n
	}
	for session := range t.Sessions() {
		s.Sessions[session.ID] = session
	}
	return s
}

// checkInvariants works out everything derived again, from the nodes and sessions alone.
func checkInvariants(t testing.TB, tree *Tree) {
	t.Helper()
	var counts Counts
	var digest uint64
	children, descendants := map[string][]string{}, map[string]int32{}
	owned, acls, sweepable := map[int64][]string{}, map[*ACL]int{}, 0
	for r, n := range tree.nodes.slots() {
		if n.acl == nil {
			continue
		}
		if tree.find(n.path()) != r {
			t.Fatalf("the index has lost %s", n.path())
		}
		counts.Nodes++
		counts.DataBytes += int64(len(n.content))
		digest += n.digest()
		acls[n.acl]++
		if n.kind == ephemeral {
			counts.Ephemerals++
			owned[n.bound] = append(owned[n.bound], n.path())
		} else if _, ok := tree.sweepable[r]; ok != (n.kind != persistent) {
			t.Fatalf("%s of kind %d: sweepable = %v", n.path(), n.kind, ok)
		} else if ok {
			sweepable++
		}
		if parent, name := wire.SplitPath(n.path()); name != "" {
			children[parent] = append(children[parent], name)
		}
		for path := n.path(); path != "/"; descendants[path]++ {
			path, _ = wire.SplitPath(path)
		}
	}
	same := func(a, b []string) bool { slices.Sort(a); slices.Sort(b); return slices.Equal(a, b) }
	for n := range tree.Nodes() {
		c := &Caller{Super: true}
		if got := read(t, tree, c, wire.Request{Op: wire.OpGetChildren, Path: n.Path}).Children; !same(got, children[n.Path]) {
			t.Fatalf("children of %s = %v, want %v", n.Path, got, children[n.Path])
		}
		if got := read(t, tree, c, wire.Request{Op: wire.OpGetAllChildrenNumber, Path: n.Path}).Count; got != descendants[n.Path] {
			t.Fatalf("descendants of %s = %d, want %d", n.Path, got, descendants[n.Path])
		}
		delete(children, n.Path)
	}
	for s := range tree.Sessions() {
		counts.Sessions++
		digest += s.digest()
		if got := tree.ephemeralPaths(s.ID, ""); !same(got, owned[s.ID]) {
			t.Fatalf("ephemerals of %d = %v, want %v", s.ID, got, owned[s.ID])
		}
		delete(owned, s.ID)
	}
	if len(children) > 0 || len(owned) > 0 {
		t.Fatalf("nodes with no parent: %v; with no session: %v", children, owned)
	}
	if counts != tree.Counts() || digest != tree.Digest() || sweepable != len(tree.sweepable) {
		t.Fatalf("totals = %+v %x %d, want %+v %x %d", tree.Counts(), tree.Digest(), len(tree.sweepable), counts, digest, sweepable)
	}
	for a, nodes := range acls {
		if a.nodes != nodes || len(acls) < len(tree.acls) {
			t.Fatalf("ACL %v counts %d nodes, want %d; %d lists kept, %d in use", a.entries, a.nodes, nodes, len(tree.acls), len(acls))
		}
	}
}

func forSeeds(t *testing.T, n uint64, f func(*testing.T, *workload)) {
	for seed := range n {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { f(t, newWorkload(seed)) })
	}
}

func describe(r *Result) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%d %d %d %d %v %x", r.Zxid, r.Session, r.Generation, r.Outcome, r.Err, r.Reply)
	for _, e := range r.Events {
		fmt.Fprint(&b, e.Event, e.ACL.entries)
	}
	return b.String()
}

func TestSnapshotAndLaterCommandsEqualTheLiveTree(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, w *workload) {
		live := w.run(w.IntN(3000))
		earlier, snapshot, want := live.Snapshot(), live.Snapshot(), stateOf(live)
		var concurrent bytes.Buffer
		var writer sync.WaitGroup
		writer.Go(func() { _, _ = earlier.WriteTo(&concurrent) })

		start := w.now
		var cmds [][]byte
		var results []string
		for range 500 {
			cmd := w.next()
			cmds, results = append(cmds, cmd), append(results, describe(live.Apply(w.now, cmd)))
		}
		if writer.Wait(); !bytes.Equal(concurrent.Bytes(), encode(t, snapshot)) {
			t.Fatal("a snapshot written during the writes differs from one written after them")
		}
		follower := reload(t, snapshot)
		if !reflect.DeepEqual(stateOf(follower), want) {
			t.Fatal("the snapshot is not the state at the time it was taken")
		}
		for i, cmd := range cmds {
			if got := describe(follower.Apply(start+int64(i)+1, cmd)); got != results[i] {
				t.Fatalf("command %d gave %s, and on the live tree %s", i, got, results[i])
			}
		}
		if !reflect.DeepEqual(stateOf(follower), stateOf(live)) {
			t.Fatal("the trees differ")
		}
		checkInvariants(t, live)
		checkInvariants(t, follower)
	})
}

func TestFailedMultiChangesNothing(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, w *workload) {
		for range 10 {
			tree, c := w.run(50), w.caller()
			// Gather ops that succeed in turn, so that the failure comes last.
			trial, multi := reload(t, tree.Snapshot()), wire.Request{Op: wire.OpMulti}
			for range 100 {
				op := w.op()
				if len(trial.Apply(0, command(c, wire.Request{Op: wire.OpMulti, Ops: []wire.Request{op}})).Events) > 0 {
					multi.Ops = append(multi.Ops, op)
				}
			}
			multi.Ops = append(multi.Ops, wire.Request{Op: wire.OpCheck, Path: "/missing"})

			want := stateOf(tree)
			res := tree.Apply(w.now, command(c, multi))
			if !bytes.Equal(res.Reply, wire.AppendMultiEnd(appendFailedMulti(nil, len(multi.Ops), len(multi.Ops)-1, wire.ErrNoNode))) || len(res.Events) > 0 {
				t.Fatalf("result = %s, want only the last op to fail", describe(res))
			}
			got := stateOf(tree)
			got.Sessions, want.Sessions = nil, nil // the request renews its session
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("state = %+v\nwant %+v", got, want)
			}
			checkInvariants(t, tree)
		}
	})
}

func TestDigestChangesOnlyWithTheZxid(t *testing.T) {
	forSeeds(t, 10, func(t *testing.T, w *workload) {
		for range 2000 {
			cmd, zxid, digest := w.next(), w.tree.Zxid(), w.tree.Digest()
			res := w.tree.Apply(w.now, cmd)
			changed := w.tree.Digest() != digest
			if changed && res.Zxid != zxid+1 || !changed && (len(res.Events) > 0 || res.Outcome == Opened || res.Outcome == Ended) {
				t.Fatalf("digest changed = %v from zxid %d, by %s", changed, zxid, describe(res))
			}
		}
	})
}

func TestDigestCoversEveryField(t *testing.T) {
	seen := map[uint64]string{}
	for name, change := range map[string]func(*Node){
		"nothing":   func(*Node) {},
		"path":      func(n *Node) { n.Path = "/b" },
		"empty":     func(n *Node) { n.Data = []byte{} },
		"data":      func(n *Node) { n.Data = []byte{0} },
		"more data": func(n *Node) { n.Data = []byte{1} },
		"acl":       func(n *Node) { n.ACL[0].Perms-- },
		"czxid":     func(n *Node) { n.Stat.Czxid++ },
		"mzxid":     func(n *Node) { n.Stat.Mzxid++ },
		"pzxid":     func(n *Node) { n.Stat.Pzxid++ },
		"ctime":     func(n *Node) { n.Stat.Ctime++ },
		"mtime":     func(n *Node) { n.Stat.Mtime++ },
		"version":   func(n *Node) { n.Stat.Version++ },
		"aversion":  func(n *Node) { n.Stat.Aversion++ },
		"creates":   func(n *Node) { n.Creates++ },
		"container": func(n *Node) { n.Container = true },
		"ttl":       func(n *Node) { n.TTL = 1 },
		"other ttl": func(n *Node) { n.TTL = 2 },
	} {
		n := Node{Path: "/a", ACL: wire.OpenACL()}
		change(&n)
		tree := build(t, n)
		if got, _ := tree.Node(n.Path); got.Stat.DataLength != int32(len(n.Data)) || got.TTL != n.TTL || got.Container != n.Container {
			t.Errorf("%s: built %+v from %+v", name, got, n)
		}
		if other, ok := seen[tree.Digest()]; ok {
			t.Errorf("changing %s and changing %s give the same digest", name, other)
		}
		seen[tree.Digest()] = name
	}
}

func FuzzApply(f *testing.F) {
	w := newWorkload(1)
	w.run(150)
	start := encode(f, w.tree.Snapshot())
	for range 60 {
		f.Add(w.next(), w.next())
	}
	f.Add([]byte{}, []byte{cmdRequest})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		tree, err := Read(bytes.NewReader(start))
		if err != nil {
			t.Fatal(err)
		}
		tree.Apply(200, first)
		tree.Apply(400, second)
		checkInvariants(t, tree)
		if !reflect.DeepEqual(stateOf(reload(t, tree.Snapshot())), stateOf(tree)) {
			t.Fatal("the tree does not survive a snapshot")
		}
	})
}
