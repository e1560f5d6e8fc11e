package compat

import (
	"cmp"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
)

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

// avoidDifferences changes the requests of a burst whose effects differ on purpose.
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
