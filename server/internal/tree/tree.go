// Package tree is the replicated state machine: znodes, sessions and access
// control, with ZooKeeper 3.9's behaviour.
//
// It has no I/O, clock or goroutine. Trees that are given the same commands at
// the same times give the same results and have the same digest. Only the order
// of a node's children may differ, which the protocol leaves open.
//
// A Tree does no locking. Apply, SetConfig, NextEpoch and Snapshot need it to
// themselves; all other methods may run at the same time as each other.
package tree

import (
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
)

// ConfigPath names the node that lists the ensemble's members.
const ConfigPath = "/zookeeper/config"

// MaxDepth is the most segments that a path may have. A deeper create fails
// with ErrBadArguments.
const MaxDepth = 4096

// builtins are the nodes that every tree has and that cannot be deleted.
var builtins = []string{"/", "/zookeeper", "/zookeeper/quota", ConfigPath}

// A Tree holds the znodes and sessions.
type Tree struct {
	// The replicated state, which is what a snapshot holds.
	zxid     int64
	nodes    table[node]
	sessions table[Session]

	// Derived from it.
	paths      pathIndex
	live       map[int64]*liveSession
	acls       map[string]*ACL  // by encoding
	sweepable  map[ref]struct{} // container and TTL nodes
	digest     uint64
	ephemerals int
	dataBytes  int64

	txn txn
}

// New returns a tree with only the built-in nodes.
func New() *Tree {
	t, err := NewBuilder().Build(0)
	if err != nil {
		panic(err) // the built-in nodes alone are a valid tree
	}
	return t
}

// newEmpty returns a tree without even a root.
func newEmpty() *Tree {
	return &Tree{
		paths:     newPathIndex(),
		live:      map[int64]*liveSession{},
		acls:      map[string]*ACL{},
		sweepable: map[ref]struct{}{},
	}
}

// Zxid returns the zxid of the latest transaction.
func (t *Tree) Zxid() int64 { return t.zxid }

// Digest returns a checksum of all nodes, their ACLs and the set of sessions,
// in constant time. Members at the same zxid have the same digest, so it leaves
// out what changes with no zxid: a session's timeout and counters.
func (t *Tree) Digest() uint64 { return t.digest }

// Counts are the sizes that monitoring reports.
type Counts struct {
	Nodes, Ephemerals, Sessions int
	DataBytes                   int64 // of all paths and data
}

// Counts returns the tree's sizes, in constant time.
func (t *Tree) Counts() Counts {
	return Counts{t.paths.count, t.ephemerals, len(t.live), t.dataBytes}
}

// SetConfig sets the config node to members, one to a line, and then a line
// with this transaction's zxid as the version. No members means empty data, and
// is no transaction if the node is empty already.
func (t *Tree) SetConfig(nowMillis int64, members string) *Result {
	t.begin(nowMillis)
	r := t.find(ConfigPath)
	config := t.nodes.at(r).znode
	if members == "" && config.data() == "" {
		return t.finish()
	}
	t.zxid++
	if members != "" {
		members = strings.TrimSuffix(members, "\n") + "\nversion=" + strconv.FormatInt(t.zxid, 16)
	}
	config.setContent(ConfigPath, []byte(members))
	config.mzxid, config.mtime, config.version = t.zxid, nowMillis, -1
	t.change(r, config)
	t.notify(wire.EventDataChanged, &config)
	return t.finish()
}

// ConfigVersion returns the zxid of the latest change to the config node.
func (t *Tree) ConfigVersion() int64 { return t.nodes.at(t.find(ConfigPath)).mzxid }

// NextEpoch makes an imported or restored tree fit to start a new ensemble. It
// ends every session, empties the config node, and moves zxids, and with them
// session ids, to a later epoch (a zxid's upper half) of at least atLeast. The
// old ensemble may have run on after the copy, and one copy may be restored
// twice, so atLeast should come from a clock.
func (t *Tree) NextEpoch(atLeast int64) {
	t.begin(0)
	t.zxid = max(t.zxid>>32+1, atLeast) << 32
	for _, s := range slices.Collect(t.Sessions()) {
		t.endSession(s.ID)
	}
	t.change(t.find(ConfigPath), t.builtin(ConfigPath))
	t.txn = txn{}
}
