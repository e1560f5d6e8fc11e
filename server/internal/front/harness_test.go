package front

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/memfs"
	"github.com/paddock-zk/paddock/server/internal/memnet"
	"github.com/paddock-zk/paddock/server/internal/replica"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A node is a replica and its Front, on a disk and a network in memory.
type node struct {
	*Front
	t     testing.TB
	net   *memnet.Network
	name  string
	stall atomic.Pointer[chan struct{}]
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprint(got), fmt.Sprint(want); g != w {
		t.Fatalf("%s = %s, want %s", what, g, w)
	}
}

// lone runs test against a lone member, in fake time.
func lone(t *testing.T, cfg Config, test func(*testing.T, *node)) {
	synctest.Test(t, func(t *testing.T) { test(t, startLone(t, cfg)) })
}

func startLone(t testing.TB, cfg Config) *node {
	n := start(t, memnet.New(), replica.Config{ID: 1}, cfg)
	<-n.replica.Ready()
	return n
}

// ensemble runs test against three members, in fake time. The leader comes first.
func ensemble(t *testing.T, cfg Config, test func(*testing.T, []*node)) {
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		var members []member.Member
		var nodes []*node
		for id := 1; id <= 3; id++ {
			members = append(members, must(member.Parse(id, fmt.Sprintf("m%d:2888:3888", id))))
		}
		for _, m := range members {
			host := network.Host(m.Host)
			nodes = append(nodes, start(t, network, replica.Config{ID: m.ID, Members: members, Peers: must(host.Listen(m.PeerAddr())), Dial: host.Dial}, cfg))
		}
		for _, n := range nodes {
			<-n.replica.Ready()
		}
		leader := nodes[0].replica.Status().Leader - 1
		nodes[0], nodes[leader] = nodes[leader], nodes[0]
		test(t, nodes)
	})
}

func start(t testing.TB, network *memnet.Network, rc replica.Config, cfg Config) *node {
	n, disk := &node{t: t, net: network, name: fmt.Sprint("m", rc.ID)}, memfs.New()
	disk.SetHook(func(memfs.Op) error {
		if stall := n.stall.Load(); stall != nil {
			<-*stall
		}
		return nil
	})
	rc.FS, rc.Dir, rc.SnapshotBytes = disk, "/data", 32<<20
	cfg.MinSessionTimeout, cfg.MaxSessionTimeout, cfg.MaxFrame = 4*time.Second, 40*time.Second, wire.MaxFrame
	if cfg.MaxConnections == 0 {
		cfg.MaxConnections = 1000
	}
	if cfg.DirSizes == nil {
		cfg.DirSizes = func() (data, log int64) { return 0, 0 }
	}
	r := must(replica.New(rc))
	n.Front = New(r, cfg)
	r.Start(n.Front)
	go n.Serve(must(network.Host(n.name).Listen(n.name + ":2181")))
	t.Cleanup(func() {
		n.Close()
		r.Close()
		if len(n.conns)+len(n.sessions)+len(n.perIP)+n.watches.Len() != 0 || n.requests.Load()|n.proposals.Load()|n.requestBytes.Load()|n.unsent.Load()|n.input.lent.Load()|n.replies.lent.Load() != 0 {
			t.Errorf("left after Close: %+v, %d sessions, %d bytes in flight, %d unsent", n.Stats(), len(n.sessions), n.requestBytes.Load(), n.unsent.Load())
		}
	})
	return n
}

// stallDisk holds up all writes until the function that it returns is called.
func (n *node) stallDisk() (resume func()) {
	stall := make(chan struct{})
	n.stall.Store(&stall)
	resume = sync.OnceFunc(func() {
		n.stall.Store(nil)
		close(stall)
	})
	n.t.Cleanup(resume) // or a test that fails would never end
	return resume
}

// A client speaks the protocol frame by frame, and never pings by itself.
type client struct {
	net.Conn
	t       testing.TB
	in      *bufio.Reader
	session wire.ConnectResponse
	xid     int32
	ops     map[int32]wire.Op
	zxid    int64
}

func newClient(t testing.TB, nc net.Conn) *client {
	t.Cleanup(func() { nc.Close() })
	return &client{Conn: nc, t: t, in: bufio.NewReader(nc), ops: map[int32]wire.Op{}}
}

func (n *node) dialFrom(ip string) *client {
	return newClient(n.t, must(n.net.Host(ip).Dial(context.Background(), n.name+":2181")))
}

func (n *node) dial() *client { return n.dialFrom("10.1.0.1") }

func (n *node) connect() *client { return n.dial().open() }

func (c *client) open() *client {
	c.t.Helper()
	if !c.greet(wire.ConnectRequest{TimeoutMillis: 30000}) || c.session.SessionID == 0 {
		c.t.Fatal("no session")
	}
	return c
}

// greet reports whether the handshake is answered.
func (c *client) greet(req wire.ConnectRequest) bool {
	_, _ = c.Write(req.AppendFrame(nil)) // a refusal shows in the read
	frame, err := wire.ReadFrame(c.in, nil, 37)
	return err == nil && c.session.Decode(frame) == nil
}

func (c *client) resumption() wire.ConnectRequest {
	return wire.ConnectRequest{LastZxidSeen: c.zxid, TimeoutMillis: 30000, SessionID: c.session.SessionID, Password: c.session.Password[:]}
}

func (c *client) encode(reqs ...wire.Request) (frames []byte) {
	for _, req := range reqs {
		c.xid++
		req.Xid, c.ops[c.xid] = c.xid, req.Op
		frames = req.AppendFrame(frames)
	}
	return frames
}

func (c *client) send(reqs ...wire.Request) { must(c.Write(c.encode(reqs...))) }

// pour writes in the background, for as long as the server reads.
func (c *client) pour(stream []byte) { go func() { _, _ = c.Write(stream) }() }

// recv returns the next frame, and checks that zxids never fall.
func (c *client) recv() (resp wire.Response) {
	c.t.Helper()
	must(0, c.SetReadDeadline(time.Now().Add(20*time.Second)))
	frame, err := wire.ReadFrame(c.in, nil, maxUnsent)
	if err != nil {
		c.t.Fatalf("no reply: %v", err)
	}
	xid := wire.NewDecoder(frame).Int32()
	must(0, resp.Decode(frame, c.ops[xid]))
	if resp.Zxid > 0 && resp.Zxid < c.zxid {
		c.t.Fatalf("zxid fell from %#x to %#x", c.zxid, resp.Zxid)
	}
	c.zxid = max(c.zxid, resp.Zxid)
	return resp
}

// expect reads frames and compares each with a summary, such as "getData v1",
// "exists NoNode" or "event deleted /a".
func (c *client) expect(want ...string) {
	c.t.Helper()
	for i, w := range want {
		resp := c.recv()
		got := resp.Op.String()
		switch {
		case resp.Xid == wire.XidEvent:
			got = fmt.Sprint("event ", resp.Event.Type, " ", resp.Event.Path)
		case resp.Xid == wire.XidPing:
			got = "ping"
		case resp.Err != wire.OK:
			got += " " + resp.Err.Error()
		case resp.Op == wire.OpGetData:
			got += " " + string(resp.Data)
		}
		equal(c.t, fmt.Sprintf("frame %d of %q", i, want), got, w)
	}
}

// do sends requests that must succeed with no event in between, and returns the last reply.
func (c *client) do(reqs ...wire.Request) (resp wire.Response) {
	c.t.Helper()
	for _, req := range reqs {
		c.send(req)
		if resp = c.recv(); resp.Xid != c.xid || resp.Err != wire.OK {
			c.t.Fatalf("%v %s: got %+v", req.Op, req.Path, resp)
		}
	}
	return resp
}

// expectOnly checks that exactly these events have come.
func (c *client) expectOnly(events ...string) {
	c.t.Helper()
	c.send(barrier)
	c.expect(append(events, "sync")...)
}

func (c *client) expectClose() {
	c.t.Helper()
	must(0, c.SetReadDeadline(time.Now().Add(time.Second)))
	if rest, err := io.ReadAll(c.in); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatalf("got %q and error %v, want the connection closed", rest, err)
	}
}

var (
	ping    = wire.Request{Op: wire.OpPing}
	barrier = wire.Request{Op: wire.OpSync, Path: "/"}
)

func create(path string, acl ...wire.ACL) wire.Request {
	if acl == nil {
		acl = wire.OpenACL()
	}
	return wire.Request{Op: wire.OpCreate, Path: path, Data: []byte("v0"), ACL: acl}
}

func ephemeral(path string) wire.Request {
	req := create(path)
	req.Mode = wire.ModeEphemeral
	return req
}

func set(path, data string) wire.Request {
	return wire.Request{Op: wire.OpSetData, Path: path, Data: []byte(data), Version: wire.AnyVersion}
}

func remove(path string) wire.Request {
	return wire.Request{Op: wire.OpDelete, Path: path, Version: wire.AnyVersion}
}

func get(path string) wire.Request { return wire.Request{Op: wire.OpGetData, Path: path} }

func watching(op wire.Op, path string) wire.Request {
	return wire.Request{Op: op, Path: path, Watch: true}
}

func typed(op wire.Op, path string, typ int32) wire.Request {
	return wire.Request{Op: op, Path: path, WatchType: typ}
}

func multi(ops ...wire.Request) wire.Request { return wire.Request{Op: wire.OpMulti, Ops: ops} }

func login(credential string) wire.Request {
	return wire.Request{Op: wire.OpAuth, Scheme: "digest", Data: []byte(credential)}
}

// The digest identity of super:test, as in ZooKeeper's guide.
const superDigest = "super:D/InIHSb7yEEbrWz8b9l71RjZJU="

// mine lets only the identities of its sender in.
var mine = wire.ACL{Perms: wire.PermAll, Scheme: "auth"}
