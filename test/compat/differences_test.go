package compat

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// TestDifferencesFromZooKeeper38 pins down both answers wherever the random
// comparison looks away. docs/zookeeper.md has the same list.
func TestDifferencesFromZooKeeper38(t *testing.T) {
	if subject() != cluster.Paddock {
		t.Skip("the subject is ZooKeeper")
	}
	type r = wire.Request
	create := func(path string) r { return raw.Create(path, nil, wire.ModePersistent) }
	watch := func(op wire.Op, path string, kind int32) r { return r{Op: op, Path: path, WatchType: kind} }
	unreadable := r{Op: wire.OpCreate, Path: "/unreadable", ACL: []wire.ACL{{Perms: wire.PermWrite, Scheme: "world", ID: "anyone"}}}
	got, want := start(t, cluster.Paddock, 1, nil), start(t, cluster.ZooKeeper, 1, nil)
	for _, c := range []*cluster.Cluster{got, want} {
		do(t, dial(t, c.Addrs()[0]), watch(wire.OpAddWatch, "/watched", wire.AddWatchPersistent))
	}
	for _, tt := range []struct {
		name               string
		reqs               []r
		paddock, zooKeeper string
	}{
		{"exists needs READ", []r{unreadable, {Op: wire.OpExists, Path: "/unreadable"}}, "OK NoAuth", "OK OK"},
		{"create2 in a multi has a Stat", []r{multi(r{Op: wire.OpCreate2, Path: "/two", ACL: wire.OpenACL()})}, "OK,create2", "OK,create"},
		{
			"modes of watch coexist",
			[]r{create("/m"), watch(wire.OpAddWatch, "/m", wire.AddWatchRecursive), {Op: wire.OpGetData, Path: "/m", Watch: true}, raw.Set("/m", nil), raw.Set("/m", nil)},
			"OK OK OK [changed /m] OK [changed /m] OK", "OK OK OK [changed /m] OK OK",
		},
		{
			"a persistent watch is removed by its own type",
			[]r{watch(wire.OpAddWatch, "/p", wire.AddWatchPersistent), watch(wire.OpRemoveWatches, "/p", wire.WatchData), watch(wire.OpRemoveWatches, "/p", wire.WatchPersistent)},
			"OK NoWatcher OK", "OK OK MarshallingError",
		},
		{"checkWatches ignores other connections", []r{watch(wire.OpCheckWatches, "/watched", wire.WatchAny)}, "NoWatcher", "OK"},
	} {
		frames := framesOf(tt.reqs)
		if answer := outcome(t, got.Addrs()[0], frames...); answer != tt.paddock {
			t.Errorf("%s: paddock gives %q, want %q", tt.name, answer, tt.paddock)
		}
		if answer := outcome(t, want.Addrs()[0], frames...); answer != tt.zooKeeper {
			t.Errorf("%s: ZooKeeper gives %q, want %q", tt.name, answer, tt.zooKeeper)
		}
	}

	conn := dial(t, got.Addrs()[0])
	do(t, conn, r{Op: wire.OpGetData, Path: "/m", Watch: true})
	write := do(t, dial(t, got.Addrs()[0]), raw.Set("/m", nil))
	var event wire.Response
	testkit.Must(t, conn.Recv(&event))
	if event.Zxid != write.Zxid {
		t.Errorf("a notification has the zxid %#x, want that of its change, %#x", event.Zxid, write.Zxid)
	}
}

// reconcile removes from what two clients heard the things that differ on purpose.
func reconcile(gots, wants []wire.Response) {
	for i := range min(len(gots), len(wants)) {
		got, want := &gots[i], &wants[i]
		if got.Xid == wire.XidEvent && want.Xid == wire.XidEvent {
			got.Zxid, want.Zxid = 0, 0
		}
		if want.Op == wire.OpCheckWatches { // the right answer is that of the removal after it
			want.Err = wants[i+1].Err
		}
		for j := range min(len(got.Ops), len(want.Ops)) {
			if entry := &got.Ops[j]; entry.Op == wire.OpCreate2 && want.Ops[j].Op == wire.OpCreate {
				*entry = wire.Response{Op: wire.OpCreate, Path: entry.Path}
			}
		}
	}
}

// avoidDifferences changes the requests of a burst whose effects differ on
// purpose, or for which ZooKeeper 3.8.0's answer is an accident: it judges a write
// behind a pending setACL by timing, echoes odd bytes in a sync's path changed,
// and counts the root as its own descendant if the path is empty.
func avoidDifferences(burst []wire.Request, modes watchModes, mayRead func(path string) bool) (reqs []wire.Request) {
	var afterWrite, afterSetACL bool
	for _, req := range burst {
		if afterSetACL && req.Op.IsWrite() {
			continue
		}
		afterWrite, afterSetACL = afterWrite || req.Op.IsWrite(), afterSetACL || req.Op == wire.OpSetACL
		if req.Op == wire.OpExists && (afterWrite || !mayRead(req.Path)) {
			req.Op = wire.OpGetData
		}
		matchTTL(&req)
		switch req.Op {
		case wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2:
			req.Watch = req.Watch && modes.claim(req.Path, oneShot)
		case wire.OpAddWatch:
			if !modes.claim(req.Path, req.WatchType) {
				req.Op = wire.OpSync
			}
		case wire.OpCheckWatches, wire.OpRemoveWatches:
			if mode, ok := modes[req.Path]; ok && mode != oneShot {
				req.WatchType = wire.WatchAny
			}
			if req.Op == wire.OpCheckWatches {
				reqs, req.Op = append(reqs, req), wire.OpRemoveWatches
			}
		}
		switch req.Op {
		case wire.OpSync:
			req.Path = strings.NewReplacer("😀", "", "\xff", "").Replace(req.Path)
		case wire.OpGetAllChildrenNumber:
			req.Path = cmp.Or(req.Path, "/")
		}
		reqs = append(reqs, req)
	}
	return reqs
}

// matchTTL makes a create's opcode and flags agree on whether it has a TTL.
// ZooKeeper 3.8.0 may log one where they do not, and then stops for good.
func matchTTL(req *wire.Request) {
	if req.Op == wire.OpCreateTTL && !req.Mode.IsTTL() {
		req.Mode = wire.ModeTTL
	}
	for i := range req.Ops {
		if op := &req.Ops[i]; op.Op.IsCreate() && op.Mode.IsTTL() {
			op.Op = wire.OpCreateTTL
		} else {
			matchTTL(op)
		}
	}
}

// watchModes keeps a connection to one mode of watch per path: oneShot, or one of addWatch's.
type watchModes map[string]int32

const oneShot = -1

// claim reports whether path may be watched in the given mode.
func (m watchModes) claim(path string, mode int32) bool {
	if _, ok := m[path]; !ok {
		m[path] = mode
	}
	return m[path] == mode
}

// restore drops from w the watches that may not be set.
func (m watchModes) restore(w *wire.Watches) {
	keep := func(paths []string, mode int32) []string {
		return slices.DeleteFunc(paths, func(path string) bool { return !m.claim(path, mode) })
	}
	w.Data, w.Exist, w.Child = keep(w.Data, oneShot), keep(w.Exist, oneShot), keep(w.Child, oneShot)
	w.Persistent, w.Recursive = keep(w.Persistent, wire.AddWatchPersistent), keep(w.Recursive, wire.AddWatchRecursive)
}
