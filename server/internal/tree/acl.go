package tree

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
)

// maxACLBytes bounds the ACL entries of one transaction after "auth" has been
// expanded, which multiplies them by the caller's identities. Past it the list
// is refused as invalid.
const maxACLBytes = 8 << 20

// A Caller is whoever makes a request, together with those settings of the
// member it reached that bear on the outcome. It travels in the command, so
// members whose settings differ still agree.
type Caller struct {
	Session    int64 // 0 for a caller that has none
	Generation int64 // of the session, when this connection took it
	Identities []wire.Identity
	Super      bool // passes every permission check
	TTL        bool // TTL nodes are enabled
	SASL, X509 bool // the scheme may appear in an ACL

	// Czxids has, for each op of the request in turn, the czxid that its node must
	// have, or AnyCzxid. Unlike a version alone, that tells a node from an earlier
	// one of the same path. Only HTTP can ask for it.
	Czxids []int64
}

// AnyCzxid is the expected czxid that matches every node.
const AnyCzxid = -1

// czxidFor returns the czxid that c expects of the node of its request's op i.
func (c *Caller) czxidFor(i int) int64 {
	if i < len(c.Czxids) {
		return c.Czxids[i]
	}
	return AnyCzxid
}

// An ACL is an access control list, shared by all nodes that have an equal one.
// Allows may be called at any time, with no lock on the tree.
type ACL struct {
	entries []wire.ACL
	encoded string // as on the wire
	digest  uint64
	nodes   int // that have it; the only field that changes

	// The entries again, by whom they name, so that a long list costs no more
	// to check than a short one.
	anyone     wire.Perm
	identities map[wire.Identity]wire.Perm
	networks   map[netip.Prefix]wire.Perm
}

// internACL returns the shared list equal to entries, or a new one that keeps entries.
func (t *Tree) internACL(entries []wire.ACL) *ACL {
	encoded := wire.AppendACL(make([]byte, 0, 128), entries)
	if a := t.acls[string(encoded)]; a != nil {
		return a
	}
	a := &ACL{
		entries: entries, encoded: string(encoded),
		identities: map[wire.Identity]wire.Perm{}, networks: map[netip.Prefix]wire.Perm{},
	}
	a.digest = hashText(a.encoded)
	for _, e := range entries {
		switch {
		case e.Scheme == "world" && e.ID == "anyone":
			a.anyone |= e.Perms
		case e.Scheme != "ip":
			a.identities[wire.Identity{Scheme: e.Scheme, ID: e.ID}] |= e.Perms
		case parseNetwork(e.ID).IsValid():
			a.networks[parseNetwork(e.ID).Masked()] |= e.Perms
		}
	}
	return a
}

// countACL records that a node has taken a (+1) or dropped it (-1).
func (t *Tree) countACL(a *ACL, delta int) {
	if a.nodes == 0 {
		t.acls[a.encoded] = a
	}
	if a.nodes += delta; a.nodes == 0 {
		delete(t.acls, a.encoded)
	}
}

// Allows reports whether c has any of the permissions in perm.
func (a *ACL) Allows(c *Caller, perm wire.Perm) bool {
	if c.Super || a.anyone&perm != 0 {
		return true
	}
	return slices.ContainsFunc(c.Identities, func(id wire.Identity) bool { return a.granted(id)&perm != 0 })
}

// granted returns the permissions of the entries that match id.
func (a *ACL) granted(id wire.Identity) wire.Perm {
	if id.Scheme != "ip" || len(a.networks) == 0 {
		return a.identities[id]
	}
	var perms wire.Perm
	addr, _ := netip.ParseAddr(id.ID) // an invalid address is in no network
	addr = addr.Unmap()
	for bits := range addr.BitLen() + 1 {
		network, _ := addr.Prefix(bits)
		perms |= a.networks[network]
	}
	return perms
}

// parseNetwork reads the id of an ip entry. The result is invalid if the id is.
func parseNetwork(id string) netip.Prefix {
	if strings.Contains(id, "/") {
		network, _ := netip.ParsePrefix(id)
		return network
	}
	addr, _ := netip.ParseAddr(id)
	return netip.PrefixFrom(addr, addr.BitLen())
}

// accepts reports whether e may be stored as it is.
func (c *Caller) accepts(e wire.ACL) bool {
	switch e.Scheme {
	case "world":
		return e.ID == "anyone"
	case "digest":
		return strings.Count(strings.TrimRight(e.ID, ":"), ":") == 1
	case "ip":
		return parseNetwork(e.ID).IsValid()
	case "sasl":
		return c.SASL
	case "x509":
		return c.X509 && strings.Contains(e.ID, "=")
	}
	return false
}

// resolveACL returns the list to store when c asks for requested: without
// duplicates, and then with "auth" replaced by c's identities, which as in
// ZooKeeper may repeat an entry. It is nil if the request is invalid.
func (t *Tree) resolveACL(c *Caller, requested []wire.ACL) *ACL {
	if len(requested) == 1 && c.accepts(requested[0]) {
		return t.internACL(requested)
	}
	var entries []wire.ACL
	seen := map[wire.ACL]bool{}
	add := func(e wire.ACL) {
		t.txn.aclBytes += 12 + len(e.Scheme) + len(e.ID)
		entries = append(entries, e)
	}
	for _, e := range requested {
		if seen[e] {
			continue
		}
		seen[e] = true
		valid := c.accepts(e)
		if valid {
			add(e)
		} else if e.Scheme == "auth" && t.txn.aclBytes <= maxACLBytes {
			for _, id := range c.Identities {
				if id.Scheme == "digest" || id.Scheme == "sasl" || id.Scheme == "x509" {
					add(wire.ACL{Perms: e.Perms, Scheme: id.Scheme, ID: id.ID})
					valid = true
				}
			}
		}
		if !valid || t.txn.aclBytes > maxACLBytes {
			return nil
		}
	}
	if len(entries) == 0 {
		return nil
	}
	return t.internACL(entries)
}

// appendFor appends the list as c may see it. Without ADMIN the password
// hashes are hidden, since they could be cracked at leisure.
func (a *ACL) appendFor(b []byte, c *Caller) []byte {
	if a.Allows(c, wire.PermAdmin) {
		return append(b, a.encoded...)
	}
	masked := append(make([]wire.ACL, 0, 8), a.entries...)
	for i, e := range masked {
		if user, _, ok := strings.Cut(e.ID, ":"); ok && e.Scheme == "digest" {
			masked[i].ID = user + ":x"
		}
	}
	return wire.AppendACL(b, masked)
}
