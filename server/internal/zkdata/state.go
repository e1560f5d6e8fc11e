package zkdata

import (
	"fmt"
	"hash/crc32"
	"math"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// On disk, a node's owner is a session id or one of these marks. A TTL in
// milliseconds goes in the low bits of ttlOwner, or in 3.5.3 of containerOwner.
const (
	containerOwner = math.MinInt64
	ttlOwner       = -1 << 56
)

type node struct {
	data []byte
	acl  []wire.ACL // nil if the snapshot's table lacks it

	czxid, mzxid, pzxid, ctime, mtime, owner int64
	version, creates, aversion               int32
}

// ttl returns n's TTL, and whether its owner is a mark at all.
func (n *node) ttl() (millis int64, marked bool) {
	mark := n.owner &^ wire.MaxTTL
	return n.owner & wire.MaxTTL, mark == ttlOwner || mark == containerOwner
}

func (n *node) ephemeral() bool {
	_, marked := n.ttl()
	return n.owner != 0 && !marked
}

// A state is ZooKeeper's tree, flat: while logs are replayed over a fuzzy
// snapshot, a node may be without its parent.
type state struct {
	zxid     int64
	digest   *uint64 // what ZooKeeper recorded for zxid, if anything
	reached  int64   // a zxid that the snapshot is known to have reached
	gap      string  // where the logs skipped a zxid, if they did
	nodes    map[string]*node
	sessions map[int64]bool
	owned    map[int64]map[string]bool // paths of ephemerals, by session
}

func newState(zxid int64) *state {
	return &state{zxid: zxid, nodes: map[string]*node{}, sessions: map[int64]bool{}, owned: map[int64]map[string]bool{}}
}

// freshState is that of a server that has never taken a write.
func freshState() *state {
	s := newState(0)
	for _, path := range []string{"/", "/zookeeper", "/zookeeper/quota"} {
		s.add(path, &node{data: []byte{}, acl: wire.OpenACL()})
	}
	return s
}

func (s *state) add(path string, n *node) {
	s.nodes[path] = n
	if n.ephemeral() {
		if s.owned[n.owner] == nil {
			s.owned[n.owner] = map[string]bool{}
		}
		s.owned[n.owner][path] = true
	}
}

func (s *state) delete(path string, zxid int64) {
	if parent := s.parent(path); parent != nil {
		parent.pzxid = max(parent.pzxid, zxid)
	}
	if n := s.nodes[path]; n != nil {
		delete(s.nodes, path)
		delete(s.owned[n.owner], path)
	}
}

func (s *state) parent(path string) *node {
	parent, _ := wire.SplitPath(path)
	return s.nodes[parent]
}

// internal reports whether ZooKeeper changes path outside transactions.
func internal(path string) bool { return strings.HasPrefix(path, "/zookeeper/") }

// latestChange returns the highest zxid that s bears any trace of.
func (s *state) latestChange() int64 {
	zxid := s.reached
	for path, n := range s.nodes {
		if !internal(path) {
			zxid = max(zxid, n.czxid, n.mzxid, n.pzxid)
		}
	}
	return zxid
}

// sum computes ZooKeeper's digest of the tree. It does not cover ACLs.
func (s *state) sum() (sum uint64) {
	var b []byte
	for path, n := range s.nodes {
		if internal(path) {
			continue
		}
		b = append(append(b[:0], strings.TrimSuffix(path, "/")...), n.data...)
		for _, v := range []int64{n.czxid, n.mzxid, n.pzxid, n.ctime, n.mtime} {
			b = wire.AppendInt64(b, v)
		}
		for _, v := range []int32{n.version, n.creates, n.aversion} {
			b = wire.AppendInt32(b, v)
		}
		b = wire.AppendInt64(b, n.owner)
		sum += uint64(crc32.ChecksumIEEE(b))
	}
	return sum
}

// build moves the nodes into a tree, and counts what it leaves out.
func (s *state) build(report *Report) (*tree.Tree, error) {
	report.Sessions = len(s.sessions)
	b := tree.NewBuilder()
	for path, n := range s.nodes {
		delete(s.nodes, path)
		if n.ephemeral() {
			report.Ephemerals++
			continue
		}
		if n.acl == nil { // to guess could open the node to everyone
			return nil, fmt.Errorf("the ACL of %q is in neither the snapshot nor the logs: try another member's files", path)
		}
		ttl, _ := n.ttl()
		err := b.Add(tree.Node{
			Path: path, Data: n.data, ACL: n.acl, Container: n.owner == containerOwner, TTL: ttl,
			Creates: int64(uint32(n.creates)),
			Stat: wire.Stat{
				Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.pzxid, Ctime: n.ctime, Mtime: n.mtime,
				Version: n.version, Aversion: n.aversion,
			},
		})
		if err != nil {
			return nil, err
		}
	}
	return b.Build(s.zxid)
}
