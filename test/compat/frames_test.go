package compat

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// contents returns the bytes of req, with an xid by which raw.Decode knows its reply.
func contents(req wire.Request) []byte {
	req.Xid = 1<<8 | int32(uint8(req.Op))
	return req.Append(nil)
}

func framesOf(reqs []wire.Request) (frames [][]byte) {
	for _, req := range reqs {
		frames = append(frames, contents(req))
	}
	return frames
}

// outcome sends frames on a new session and says in a few words what came back,
// such as "[created /a] OK NoNode closed".
func outcome(t *testing.T, addr string, frames ...[]byte) string {
	conn := dial(t, addr)
	defer conn.Close()
	var heard []string
	hear := func(frame []byte) bool {
		conn.SendFrame(frame)
		_ = conn.Flush() // a closed connection shows in the read
		for {
			var resp wire.Response
			if err := conn.Recv(&resp); errors.Is(err, os.ErrDeadlineExceeded) {
				t.Fatalf("no reply to %.100x", frame)
			} else if err != nil {
				heard = append(heard, "closed")
				return false
			}
			switch resp.Xid {
			case wire.XidEvent:
				heard = append(heard, fmt.Sprintf("[%s %s]", resp.Event.Type, resp.Event.Path))
			case wire.XidPing:
				return true
			default:
				heard = append(heard, summary(resp))
				return true
			}
		}
	}
	for _, frame := range append(frames, contents(wire.Request{Op: wire.OpPing})) {
		if !hear(frame) {
			break
		}
	}
	return strings.Join(heard, " ")
}

// summary is a reply's code, and the type or code of each entry of a multi.
func summary(resp wire.Response) string {
	s := resp.Err.Error()
	for _, entry := range resp.Ops {
		if entry.Op == wire.OpError {
			s += "," + entry.Err.Error()
		} else {
			s += "," + entry.Op.String()
		}
	}
	return s
}

func TestOddFramesGetZooKeepersAnswers(t *testing.T) {
	got, want := start(t, subject(), 1, nil), start(t, cluster.ZooKeeper, 1, nil)
	create := func(path string, size int) []byte {
		empty := len(contents(raw.Create(path, nil, wire.ModePersistent)))
		return contents(raw.Create(path, make([]byte, max(0, size-empty)), wire.ModePersistent))
	}
	for name, frame := range map[string][]byte{
		"a read with extra bytes":  append(contents(raw.Get("/")), 1, 2, 3),
		"a write with extra bytes": append(create("/extra", 0), 1, 2, 3),
		"a read cut short":         contents(raw.Get("/zookeeper"))[:14],
		"a write cut short":        create("/short", 0)[:20],
		"a multi cut short":        contents(multi(raw.Delete("/a")))[:20],
		"half a header":            contents(raw.Get("/"))[:5],
		"an empty frame":           {},
		"the largest frame":        create("/large", wire.MaxFrame),
		"one byte more":            create("/larger", wire.MaxFrame+1),
		"an unknown opcode":        contents(wire.Request{Op: 77}),
		"a read in a multi":        contents(multi(raw.Set("/", nil), raw.Get("/"))),
		"a setACL in a multi":      contents(multi(wire.Request{Op: wire.OpSetACL, Path: "/", ACL: wire.OpenACL()})),
		"exists in a multiRead":    contents(wire.Request{Op: wire.OpMultiRead, Ops: []wire.Request{{Op: wire.OpExists, Path: "/"}}}),
		"an unknown watch mode":    contents(wire.Request{Op: wire.OpAddWatch, Path: "/", WatchType: 2}),
		"an unknown watch type":    contents(wire.Request{Op: wire.OpRemoveWatches, Path: "/", WatchType: 9}),
		"reconfig while it is off": contents(wire.Request{Op: wire.OpReconfig, Reconfig: &wire.Reconfig{Leaving: "1", FromVersion: -1}}),
		"a write to the config":    contents(raw.Set("/zookeeper/config", nil)),
	} {
		if got, want := outcome(t, got.Addrs()[0], frame), outcome(t, want.Addrs()[0], frame); got != want {
			t.Errorf("%s: the subject gives %q, ZooKeeper %q", name, got, want)
		}
	}
}

func TestSettingsGetZooKeepersAnswers(t *testing.T) {
	private := wire.Request{Op: wire.OpCreate, Path: "/private", ACL: []wire.ACL{{Perms: wire.PermAll, Scheme: "digest", ID: digest("ann:a")}}}
	brief := wire.Request{Op: wire.OpCreateTTL, Path: "/brief", ACL: wire.OpenACL(), Mode: wire.ModeTTL, TTL: 1000}
	for _, tt := range []struct {
		settings keys
		reqs     []wire.Request
		want     string
	}{
		{keys{"enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"}, []wire.Request{raw.Get("/")}, "SessionClosedRequireAuth closed"},
		{keys{"skipACL": "yes", "extendedTypesEnabled": "false"}, []wire.Request{private, raw.Get("/private"), brief}, "OK OK Unimplemented"},
		{keys{"jute.maxbuffer": "2000"}, []wire.Request{raw.Set("/", make([]byte, 1900)), raw.Set("/", make([]byte, 2000))}, "OK closed"},
	} {
		for _, kind := range []cluster.Kind{subject(), cluster.ZooKeeper} {
			if got := outcome(t, start(t, kind, 1, tt.settings).Addrs()[0], framesOf(tt.reqs)...); got != tt.want {
				t.Errorf("%s with %v gives %q, want %q", kind, tt.settings, got, tt.want)
			}
		}
	}
}

func TestHandshakesGetZooKeepersAnswers(t *testing.T) {
	limits := keys{"minSessionTimeout": "5000", "maxSessionTimeout": "700000"}
	got, want := handshakes(t, start(t, subject(), 1, limits)), handshakes(t, start(t, cluster.ZooKeeper, 1, limits))
	if !slices.Equal(got, want) {
		t.Errorf("the subject:\n%s\nZooKeeper:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func handshakes(t *testing.T, c *cluster.Cluster) (answers []string) {
	addr := c.Addrs()[0]
	live, ended := dial(t, addr), dial(t, addr)
	testkit.Must(t, ended.End())
	id, password := live.Session.ID, live.Session.Password[:]
	for _, req := range []wire.ConnectRequest{
		{TimeoutMillis: 60000},
		{TimeoutMillis: 60000, Password: []byte{}, HasReadOnly: true},
		{TimeoutMillis: 60000, Password: make([]byte, 16), HasReadOnly: true, ReadOnly: true},
		{TimeoutMillis: -1},
		{TimeoutMillis: 1 << 30},
		{TimeoutMillis: 60000, LastZxidSeen: 1 << 62},
		{TimeoutMillis: 60000, SessionID: id, Password: make([]byte, 16)},
		{TimeoutMillis: 60000, SessionID: id},
		{TimeoutMillis: 70000, SessionID: id, Password: password},
		{TimeoutMillis: 60000, SessionID: id + 1<<40, Password: password, HasReadOnly: true},
		{TimeoutMillis: 60000, SessionID: ended.Session.ID, Password: ended.Session.Password[:]},
	} {
		conn, err := net.Dial("tcp", addr)
		testkit.Must(t, err)
		defer conn.Close()
		testkit.Must(t, conn.SetDeadline(time.Now().Add(testkit.Patience)))
		_, err = conn.Write(req.AppendFrame(nil))
		testkit.Must(t, err)
		frame, err := wire.ReadFrame(conn, nil, wire.MaxFrame)
		if err != nil {
			answers = append(answers, fmt.Sprint("no answer, timeout: ", errors.Is(err, os.ErrDeadlineExceeded)))
			continue
		}
		var resp wire.ConnectResponse
		testkit.Must(t, resp.Decode(frame))
		answers = append(answers, fmt.Sprintf("%d bytes, timeout %d, read-only %t, no id %t, same id %t, no password %t, same password %t",
			len(frame), resp.TimeoutMillis, resp.ReadOnly, resp.SessionID == 0, resp.SessionID == id,
			resp.Password == [wire.PasswordSize]byte{}, resp.Password == live.Session.Password))
	}
	return answers
}
