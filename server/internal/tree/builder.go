package tree

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A Node is a copy of all that the tree holds about one znode.
type Node struct {
	Path      string
	Data      []byte
	ACL       []wire.ACL
	Stat      wire.Stat
	Creates   int64 // children ever created: the next sequence number
	Container bool
	TTL       int64 // in milliseconds, or 0
}

func (n *node) export() Node {
	out := Node{Path: n.path(), ACL: slices.Clone(n.acl.entries), Stat: n.stat(), Creates: n.creates, Container: n.kind == container}
	if !n.null {
		out.Data = []byte(n.data())
	}
	if n.kind == timed {
		out.TTL = n.bound
	}
	return out
}

// Node returns the node at path, whatever its ACL.
func (t *Tree) Node(path string) (Node, bool) {
	if r := t.find(path); r != 0 {
		return t.nodes.at(r).export(), true
	}
	return Node{}, false
}

// Nodes yields every node, in no defined order.
func (t *Tree) Nodes() iter.Seq[Node] {
	return func(yield func(Node) bool) {
		for _, n := range t.nodes.slots() {
			if n.acl != nil && !yield(n.export()) {
				return
			}
		}
	}
}

// A Builder makes a tree from nodes that were stored elsewhere.
type Builder struct{ t *Tree }

// NewBuilder returns a Builder with no nodes.
func NewBuilder() *Builder { return &Builder{newEmpty()} }

// Add copies in a node. Nodes may come in any order. An ephemeral is left out,
// since its session does not come along, and an empty ACL is open to all, as it
// is in ZooKeeper. The Stat's Cversion, DataLength and NumChildren are ignored.
func (b *Builder) Add(n Node) error {
	s := n.Stat
	if s.EphemeralOwner != 0 {
		return nil
	}
	if len(n.ACL) == 0 {
		n.ACL = wire.OpenACL()
	}
	z := znode{
		acl: b.t.internACL(slices.Clone(n.ACL)), czxid: s.Czxid, mzxid: s.Mzxid, pzxid: s.Pzxid,
		ctime: s.Ctime, mtime: s.Mtime, version: s.Version, aversion: s.Aversion, creates: n.Creates,
	}
	if n.Container {
		z.kind = container
	} else if n.TTL != 0 {
		z.kind, z.bound = timed, n.TTL
	}
	z.setContent(n.Path, n.Data)
	return b.t.load(z)
}

// Build adds whichever built-in nodes are missing and returns the tree, with
// zxid as its latest transaction. The Builder must not be used again.
func (b *Builder) Build(zxid int64) (*Tree, error) {
	t := b.t
	for _, path := range builtins {
		if t.find(path) == 0 {
			t.insert(t.builtin(path))
		}
	}
	t.zxid = zxid
	if err := t.linkAll(); err != nil {
		return nil, err
	}
	return t, nil
}

// builtin returns a built-in node as it is in a fresh tree.
func (t *Tree) builtin(path string) znode {
	var z znode
	acl := wire.OpenACL()
	if path == ConfigPath {
		acl[0].Perms, z.aversion = wire.PermRead, -1
	}
	z.acl = t.internACL(acl)
	z.setContent(path, []byte{})
	return z
}

// load checks and inserts a node that comes from outside. Call linkAll after the last.
func (t *Tree) load(z znode) error {
	path := z.path()
	err := wire.ValidatePath(path)
	switch {
	case err != nil:
	case tooDeep(path):
		err = fmt.Errorf("path is more than %d segments deep", MaxDepth)
	case t.find(path) != 0:
		err = errors.New("it appears twice")
	case z.creates < 0:
		err = errors.New("its sequence counter is negative")
	case z.kind > timed, z.kind != persistent && slices.Contains(builtins, path):
		err = fmt.Errorf("it cannot be of kind %d", z.kind)
	case z.kind == timed && (z.bound < 1 || z.bound > wire.MaxTTL):
		err = fmt.Errorf("its TTL of %d ms is out of range", z.bound)
	case z.kind == ephemeral && t.live[z.bound] == nil:
		err = fmt.Errorf("its session %#x is missing", z.bound)
	default:
		t.insert(z)
		return nil
	}
	return fmt.Errorf("node %q: %w", path, err)
}

// linkAll joins each loaded node to its parent, and checks the whole.
func (t *Tree) linkAll() error {
	if t.zxid < 0 {
		return fmt.Errorf("zxid %#x is negative", t.zxid)
	}
	for _, path := range builtins {
		if t.find(path) == 0 {
			return fmt.Errorf("built-in node %q is missing", path)
		}
	}
	for r, n := range t.nodes.slots() {
		if n.path() == "/" {
			continue
		}
		parentPath, _ := wire.SplitPath(n.path())
		parent := t.find(parentPath)
		if parent == 0 || t.nodes.at(parent).kind == ephemeral {
			return fmt.Errorf("node %q: its parent is missing or ephemeral", n.path())
		}
		t.link(r, parent)
	}
	return nil
}
