package front

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// once connects, does one request and closes.
func (n *node) once(who Credentials, req wire.Request) (*wire.Response, error) {
	l, err := n.Connect(n.t.Context(), who)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	return l.Do(&req)
}

func (n *node) call(who Credentials, req wire.Request) wire.Code {
	_, err := n.once(who, req)
	return codeOf(err)
}

func TestCallsObeyACLsAndLimits(t *testing.T) {
	lone(t, Config{DisableTTL: true}, func(t *testing.T, n *node) {
		alice := Credentials{Digest: "alice:pw"}
		equal(t, "create", n.call(alice, create("/a", mine)), wire.OK)
		equal(t, "data", string(must(n.once(alice, get("/a"))).Data), "v0")
		equal(t, "anonymous read", n.call(Credentials{}, get("/a")), wire.ErrNoAuth)
		equal(t, "ephemeral without a session succeeds", n.call(alice, ephemeral("/e")) == wire.OK, false)
		equal(t, "TTL node", n.call(alice, wire.Request{Op: wire.OpCreateTTL, Path: "/t", ACL: wire.OpenACL(), Mode: wire.ModeTTL, TTL: 1}), wire.ErrUnimplemented)
		_, err := n.once(alice, set("/a", megabyte+megabyte))
		equal(t, "oversized", errors.Is(err, wire.ErrFrameSize), true)
		equal(t, "connections left", n.Stats().Connections, 0)
	})
}

func TestASessionWithoutASocket(t *testing.T) {
	ensemble(t, Config{}, func(t *testing.T, nodes []*node) {
		leader, lagger := nodes[0], nodes[1]
		leader.net.SetDelay(leader.name, lagger.name, 100*time.Millisecond)
		who := Credentials{Session: must(leader.OpenSession(t.Context(), Credentials{}, time.Second))}
		equal(t, "timeout", who.Session.Timeout, 4*time.Second)
		equal(t, "create on a member that lags", lagger.call(who, ephemeral("/e")), wire.OK)
		for range 3 {
			time.Sleep(3 * time.Second)
			equal(t, "read, which renews", lagger.call(who, get("/e")), wire.OK)
		}
		equal(t, "wrong password", leader.call(Credentials{Session: Session{ID: who.Session.ID}}, barrier), wire.ErrSessionExpired)
		equal(t, "close", leader.call(who, wire.Request{Op: wire.OpCloseSession}), wire.OK)
		equal(t, "after the close", leader.call(who, barrier), wire.ErrSessionExpired)
		equal(t, "its node", leader.call(Credentials{}, get("/e")), wire.ErrNoNode)
	})
}

func TestALocalGetsEventsUntilItsContextEnds(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		l := must(n.Connect(ctx, Credentials{}))
		defer l.Close()
		must(l.Do(new(typed(wire.OpAddWatch, "/", wire.AddWatchRecursive))))
		zxids := []int64{must(l.Do(new(create("/a")))).Zxid, n.connect().do(create("/b")).Zxid}
		for i, path := range []string{"/a", "/b"} {
			e, zxid, err := l.Next()
			equal(t, "event", []any{e, zxid, err}, []any{wire.Event{Type: wire.EventCreated, Path: path}, zxids[i], nil})
		}
		_, _, err := l.Next()
		equal(t, "at the end", err, error(wire.ErrConnectionLoss))
	})
}
