package compat

import (
	"math/rand/v2"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A generator makes random requests for a tree so small that they often collide.
type generator struct {
	*rand.Rand
	root       string
	sequential []string // the latest names that the servers chose

	// plainCreates keeps each create's opcode and flags in agreement. Where they
	// disagree, ZooKeeper 3.8.0 logs a digest that its own tree does not have.
	plainCreates bool
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// burst returns requests that one client sends without waiting for replies.
func (g *generator) burst() []wire.Request {
	// These go alone: a server may answer them out of order, or end the connection.
	switch {
	case g.oneIn(25):
		req := auth(pick(g, "ann:a", "ann:a", "bob:b", "bob:b", "ann:wrong", "nocolon", "a:b:c", superCredential))
		if g.oneIn(8) {
			req.Scheme = pick(g, "ip", "world", "sasl", "unknown")
		}
		return []wire.Request{req}
	case g.oneIn(200):
		return []wire.Request{{Op: wire.OpSASL, Data: []byte{}}}
	case g.oneIn(50):
		return []wire.Request{{Op: wire.OpPing}}
	case g.oneIn(100):
		return []wire.Request{{Op: wire.OpCloseSession}}
	}
	reqs := make([]wire.Request, pick(g, 1, 1, 2, 3, 6))
	for i := range reqs {
		reqs[i] = pick(g, g.write, g.write, g.write, g.multi, g.read, g.read, g.read, g.watch, g.other)()
	}
	return reqs
}

func (g *generator) write() wire.Request {
	if g.oneIn(8) {
		return wire.Request{Op: wire.OpSetACL, Path: g.path(), ACL: g.acl(), Version: g.version()}
	}
	return pick(g, g.create, g.create, g.delete, g.delete, g.setData)()
}

func (g *generator) create() wire.Request {
	req := wire.Request{Op: pick(g, wire.OpCreate, wire.OpCreate2), Path: g.path(), Data: g.data(), ACL: g.acl()}
	req.Mode = pick[wire.CreateMode](g, 0, 0, 0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6)
	switch {
	case g.oneIn(15) && !g.plainCreates:
		req.Op = pick(g, wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL)
		req.Mode = wire.CreateMode(g.IntN(9) - 1)
	case req.Mode == wire.ModeContainer:
		req.Op = wire.OpCreateContainer
	case req.Mode.IsTTL():
		req.Op = wire.OpCreateTTL
	}
	if req.Op == wire.OpCreateTTL {
		req.TTL = pick[int64](g, 1e7, 1e7, 1e7, 1e7, wire.MaxTTL, wire.MaxTTL+1, 0, -1)
	}
	if req.Mode.IsSequential() && g.oneIn(4) {
		req.Path += "/"
	}
	return req
}

func (g *generator) delete() wire.Request {
	req := wire.Request{Op: wire.OpDelete, Path: g.path(), Version: g.version()}
	if g.oneIn(40) {
		req.Path = pick(g, "/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config")
	}
	return req
}

func (g *generator) setData() wire.Request {
	return wire.Request{Op: wire.OpSetData, Path: g.path(), Data: g.data(), Version: g.version()}
}

func (g *generator) check() wire.Request {
	return wire.Request{Op: wire.OpCheck, Path: g.path(), Version: g.version()}
}

func (g *generator) multi() wire.Request {
	var ops []wire.Request
	for range pick(g, 0, 1, 1, 2, 2, 2, 3, 5) {
		op := pick(g, g.create, g.create, g.delete, g.setData, g.check)()
		if len(ops) > 0 && g.oneIn(2) { // depend on the op before
			op.Path = ops[len(ops)-1].Path
			if op.Op.IsCreate() && g.oneIn(2) {
				op.Path += "/a"
			}
		}
		ops = append(ops, op)
	}
	return multi(ops...)
}

func (g *generator) read() wire.Request {
	req := wire.Request{Path: g.readPath(), Watch: g.oneIn(2)}
	req.Op = pick(g, wire.OpExists, wire.OpExists, wire.OpGetData, wire.OpGetData, wire.OpGetChildren,
		wire.OpGetChildren2, wire.OpGetACL, wire.OpGetAllChildrenNumber, wire.OpMultiRead)
	if req.Op == wire.OpMultiRead {
		for range g.IntN(4) {
			req.Ops = append(req.Ops, wire.Request{Op: pick(g, wire.OpGetData, wire.OpGetChildren), Path: g.readPath(), Watch: g.oneIn(2)})
		}
	}
	return req
}

func (g *generator) watch() wire.Request {
	if g.oneIn(2) {
		return wire.Request{Op: wire.OpAddWatch, Path: g.readPath(), WatchType: g.Int32N(2)}
	}
	return wire.Request{Op: pick(g, wire.OpCheckWatches, wire.OpRemoveWatches), Path: g.readPath(), WatchType: 1 + g.Int32N(3)}
}

func (g *generator) other() wire.Request {
	return wire.Request{
		Op:   pick(g, wire.OpSync, wire.OpGetEphemerals, wire.OpGetEphemerals, wire.OpWhoAmI),
		Path: pick(g, g.readPath(), g.readPath(), "", " "),
	}
}

// setWatches returns what a client might send after reconnecting, less the zxid.
func (g *generator) setWatches() wire.Request {
	paths := func() (list []string) {
		for range g.IntN(4) {
			list = append(list, g.goodPath())
		}
		return list
	}
	return wire.Request{
		Op:      pick(g, wire.OpSetWatches, wire.OpSetWatches2),
		Watches: &wire.Watches{Data: paths(), Exist: paths(), Child: paths(), Persistent: paths(), Recursive: paths()},
	}
}

func (g *generator) goodPath() string {
	if len(g.sequential) > 0 && g.oneIn(6) {
		return pick(g, g.sequential...)
	}
	path := g.root
	for range pick(g, 1, 1, 1, 2, 2, 3) {
		path += pick(g, "/a", "/a", "/b", "/b", "/c")
	}
	return path
}

// path returns a path below the root, which may be odd or malformed.
func (g *generator) path() string {
	switch {
	case g.oneIn(12):
		return pick(g, g.root, g.goodPath()) + pick(g,
			"/", "//a", "/.", "/..", "/./a", "/../a", "/...", "/.a", "/a b", "/é", "/\x00", "/\x01", "/\x1f", "/\x7f",
			"/\u009f", "/\u00a0", "/\ud7ff", "/\ue000", "/\uf8ff", "/\uf900", "/\uffef", "/\ufff0", "/😀", "/\xff")
	case g.oneIn(60):
		return pick(g, "", "a", "a/b", " /a", g.root[1:]+"/a")
	}
	return g.goodPath()
}

// readPath is like path, but also names nodes that no write may touch.
func (g *generator) readPath() string {
	if g.oneIn(6) {
		return pick(g, g.root, g.root, g.root, "/", "/zookeeper", "/zookeeper/quota")
	}
	return g.path()
}

func (g *generator) version() int32 { return pick[int32](g, -1, -1, -1, -1, -1, -1, 0, 0, 1, 2, -2) }

func (g *generator) data() []byte {
	data := make([]byte, pick(g, 0, 1, 3, 20))
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return pick(g, data, data, data, nil)
}

func (g *generator) acl() []wire.ACL {
	if !g.oneIn(3) {
		return wire.OpenACL()
	}
	var acl []wire.ACL
	for range pick(g, 0, 1, 1, 1, 2, 2, 2, 3, 3, 4) {
		id := pick(g, validIDs...)
		if g.oneIn(12) {
			id = pick(g, doubtfulIDs...)
		}
		perms := pick(g, wire.PermAll, wire.PermAll, wire.PermRead, wire.Perm(g.IntN(32)), wire.Perm(g.IntN(32)), 255)
		acl = append(acl, wire.ACL{Perms: perms, Scheme: id[0], ID: id[1]})
	}
	return acl
}

// Pairs of a scheme and an id.
var (
	validIDs = [][2]string{
		{"world", "anyone"}, {"world", "anyone"}, {"auth", ""}, {"auth", "ignored"},
		{"digest", digest("ann:a")}, {"digest", digest("bob:b")},
		{"ip", "127.0.0.1"}, {"ip", "127.0.0.0/8"}, {"ip", "192.0.2.0/24"},
	}
	doubtfulIDs = [][2]string{
		{"world", "someone"}, {"world", ""}, {"", ""}, {"unknown", "x"}, {"super", ""}, {"sasl", "ann"}, {"x509", "CN=ann"},
		{"digest", "ann"}, {"digest", "a:b:c"}, {"digest", "ann:"}, {"digest", ":x"}, {"digest", ""},
		{"ip", "0.0.0.0/0"}, {"ip", "127.0.0.9/24"}, {"ip", "127.0.0.1/33"}, {"ip", "127.0.0.1/"}, {"ip", "127.0.0"},
		{"ip", "256.0.0.1"}, {"ip", "localhost"},
	}
)
