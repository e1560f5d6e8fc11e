package compat

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/wire"
)

// reconcile removes from two replies what differs on purpose.
func reconcile(got, want *wire.Response) {
	if got.Xid == wire.XidEvent && want.Xid == wire.XidEvent {
		got.Zxid, want.Zxid = 0, 0
	}
	for i := range min(len(got.Ops), len(want.Ops)) {
		if entry := &got.Ops[i]; entry.Op == wire.OpCreate2 && want.Ops[i].Op == wire.OpCreate {
			*entry = wire.Response{Op: wire.OpCreate, Path: entry.Path}
		}
	}
}

// avoidDifferences changes the requests of a burst whose effects differ on purpose.
func avoidDifferences(reqs []wire.Request, modes watchModes, mayRead func(path string) bool) {
	for i := range reqs {
		req := &reqs[i]
		afterWrite := slices.ContainsFunc(reqs[:i], func(r wire.Request) bool { return r.Op.IsWrite() })
		if req.Op == wire.OpExists && (afterWrite || !mayRead(req.Path)) {
			req.Op = wire.OpGetData
		}
		switch req.Op {
		case wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2:
			req.Watch = req.Watch && modes.claim(req.Path, oneShot)
		case wire.OpAddWatch:
			if !modes.claim(req.Path, req.WatchType) {
				*req = wire.Request{Op: wire.OpPing}
			}
		case wire.OpCheckWatches, wire.OpRemoveWatches:
			if mode, ok := modes[req.Path]; ok && mode != oneShot {
				req.WatchType = wire.WatchAny
			}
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
