package tree

import (
	"hash/crc32"
	"math/bits"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A kind says what ends a node's life. The values are stored in snapshots.
type kind uint8

const (
	persistent kind = iota
	ephemeral
	container
	timed // has a TTL
)

// A znode is the replicated state of one node. It is laid out to be small.
type znode struct {
	content      string // the path and then the data, in one allocation
	acl          *ACL   // nil marks a free slot
	czxid, mzxid int64
	pzxid        int64
	ctime, mtime int64
	creates      int64 // of children, ever: the next sequence number
	bound        int64 // an ephemeral's session, or a TTL in milliseconds
	version      int32
	aversion     int32
	pathLen      uint32
	dataSum      uint32 // spares the digest from reading the data again when a child comes or goes
	kind         kind
	null         bool // the data is null, not just empty
}

// A node is a znode with its place in the tree, which is rebuilt on loading.
// The children of a node form a ring.
type node struct {
	znode
	parent, firstChild ref
	next, prev         ref
	children           int32
	descendants        int32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (z *znode) path() string { return z.content[:z.pathLen] }
func (z *znode) data() string { return z.content[z.pathLen:] }

// setContent copies path and data into z.
func (z *znode) setContent(path string, data []byte) {
	z.content, z.pathLen = path+string(data), uint32(len(path))
	z.null, z.dataSum = data == nil, crc32.Checksum(data, castagnoli)
}

func (z *znode) appendData(b []byte) []byte {
	if z.null {
		return wire.AppendBuffer(b, nil)
	}
	return wire.AppendString(b, z.data())
}

// digest returns z's term in the sum that is the tree's digest.
func (z *znode) digest() uint64 {
	flags := int64(z.kind) << 1
	if z.null {
		flags++
	}
	return mix(hashText(z.path()), int64(z.acl.digest), int64(z.dataSum), int64(len(z.content)), flags, z.bound,
		z.czxid, z.mzxid, z.pzxid, z.ctime, z.mtime, z.creates, int64(z.version), int64(z.aversion))
}

// mix folds values into the hash h. It is the same on every machine.
func mix(h uint64, values ...int64) uint64 {
	for _, v := range values {
		hi, lo := bits.Mul64(h^uint64(v), 0x9e3779b97f4a7c15)
		h = hi ^ lo
	}
	return h
}

// hashText is FNV-1a, without the copy that hash/fnv needs of a string.
func hashText(s string) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 1099511628211
	}
	return h
}

func (n *node) stat() wire.Stat {
	s := wire.Stat{
		Czxid: n.czxid, Mzxid: n.mzxid, Pzxid: n.pzxid, Ctime: n.ctime, Mtime: n.mtime,
		Version: n.version, Aversion: n.aversion, Cversion: int32(2*n.creates) - n.children,
		DataLength: int32(len(n.data())), NumChildren: n.children,
	}
	if n.kind == ephemeral {
		s.EphemeralOwner = n.bound
	}
	return s
}

func tooDeep(path string) bool { return strings.Count(path, "/") > MaxDepth }

// find returns the node at path, or 0.
func (t *Tree) find(path string) ref { return t.paths.find(&t.nodes, path) }

// insert stores z, not yet linked to a parent.
func (t *Tree) insert(z znode) ref {
	r := t.nodes.add(node{znode: z})
	t.paths.add(z.path(), r)
	t.tally(&z, +1)
	switch z.kind {
	case ephemeral:
		t.live[z.bound].ephemerals[r] = struct{}{}
		t.ephemerals++
	case container, timed:
		t.sweepable[r] = struct{}{}
	}
	return r
}

// remove undoes insert and link for a node that has no children.
func (t *Tree) remove(r ref) {
	t.unlink(r)
	n := t.nodes.at(r)
	t.paths.remove(n.path(), r)
	t.tally(&n.znode, -1)
	switch n.kind {
	case ephemeral:
		delete(t.live[n.bound].ephemerals, r)
		t.ephemerals--
	case container, timed:
		delete(t.sweepable, r)
	}
	t.nodes.remove(r)
}

// replace gives a node new state with the same path and kind.
func (t *Tree) replace(r ref, z znode) {
	n := t.nodes.edit(r)
	t.tally(&z, +1)
	t.tally(&n.znode, -1)
	n.znode = z
}

// tally adds z to the tree's running totals, or with sign -1 takes it out.
func (t *Tree) tally(z *znode, sign int) {
	t.digest += uint64(sign) * z.digest()
	t.dataBytes += int64(sign * len(z.content))
	t.countACL(z.acl, sign)
}

// link makes r the last child of parent.
func (t *Tree) link(r, parent ref) {
	n, p := t.nodes.edit(r), t.nodes.edit(parent)
	n.parent = parent
	if p.children++; p.children == 1 {
		p.firstChild, n.next, n.prev = r, r, r
	} else {
		first := t.nodes.edit(p.firstChild)
		n.next, n.prev = p.firstChild, first.prev
		t.nodes.edit(first.prev).next, first.prev = r, r
	}
	t.addDescendants(parent, 1+n.descendants)
}

func (t *Tree) unlink(r ref) {
	n := *t.nodes.at(r)
	t.nodes.edit(n.prev).next, t.nodes.edit(n.next).prev = n.next, n.prev
	p := t.nodes.edit(n.parent)
	if p.children--; p.firstChild == r {
		p.firstChild = n.next
	}
	t.addDescendants(n.parent, -1)
}

func (t *Tree) addDescendants(r ref, delta int32) {
	for r != 0 {
		n := t.nodes.edit(r)
		n.descendants += delta
		r = n.parent
	}
}
