package tree

import "github.com/paddock-zk/paddock/internal/wire"

// due reports whether n is empty and either a container that has had a child,
// or a TTL node whose time has run out.
func (n *node) due(now int64) bool {
	return n.children == 0 && (n.kind == container && n.creates > 0 || n.kind == timed && now-n.mtime > n.bound)
}

// SweepCommands returns commands that delete the container and TTL nodes that
// are due, up to limit of them, oldest first. Each is void if its node is no
// longer due when it is applied.
func (t *Tree) SweepCommands(nowMillis int64, limit int) [][]byte {
	var due []ref
	for r := range t.sweepable {
		if t.nodes.at(r).due(nowMillis) {
			due = append(due, r)
		}
	}
	var cmds [][]byte
	for _, r := range t.oldestFirst(due)[:min(len(due), max(limit, 0))] {
		cmds = append(cmds, wire.AppendString([]byte{cmdSweep}, t.nodes.at(r).path()))
	}
	return cmds
}

func (t *Tree) sweep(path string) {
	if r := t.find(path); r != 0 && t.nodes.at(r).due(t.txn.now) {
		t.zxid++
		t.deleteNode(r)
	}
}
