package compat

import (
	"errors"
	"io"
	"log"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/test/internal/testkit"
)

func goZK(t *testing.T, servers []string) *zk.Conn {
	t.Helper()
	c, _, err := zk.Connect(servers, testkit.Patience, zk.WithLogger(log.New(io.Discard, "", 0)))
	testkit.Must(t, err)
	t.Cleanup(c.Close)
	eventually(t, "the client has a session", func() bool { return c.State() == zk.StateHasSession })
	return c
}

func receive[T any](t *testing.T, ch <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-ch:
	case <-testkit.Bounded(t).Done():
		t.Fatal("nothing arrived")
	}
	return v
}

func TestGoZooKeeper(t *testing.T) {
	c := start(t, subject(), 3, nil)
	a, b := goZK(t, c.Addrs()), goZK(t, c.Addrs())
	open := zk.WorldACL(zk.PermAll)
	created := func(_ string, err error) { t.Helper(); testkit.Must(t, err) }
	testkit.Must(t, a.AddAuth("digest", []byte("ann:a")))
	created(a.Create("/private", []byte("s"), 0, zk.DigestACL(zk.PermAll, "ann", "a")))
	created(a.CreateContainer("/box", nil, zk.FlagContainer, open))
	created(a.CreateTTL("/brief", nil, zk.FlagTTL, open, 10*testkit.Patience))
	mine, err := a.CreateProtectedEphemeralSequential("/box/n-", nil, open)
	testkit.Must(t, err)
	_, _, changed, err := a.GetW("/brief")
	testkit.Must(t, err)
	_, _, appeared, err := a.ExistsW("/new")
	testkit.Must(t, err)
	_, _, grew, err := a.ChildrenW("/box")
	testkit.Must(t, err)
	holder, rival := zk.NewLock(a, "/lock", open), zk.NewLock(b, "/lock", open)
	testkit.Must(t, holder.Lock())

	failOver(t, c)

	eventually(t, "the client has sent its credentials again", func() bool {
		data, _, err := a.Get("/private")
		return err == nil && string(data) == "s"
	})
	if _, _, err := b.Get("/private"); !errors.Is(err, zk.ErrNoAuth) {
		t.Errorf("read without credentials = %v, want ErrNoAuth", err)
	}
	if _, stat, err := b.Get(mine); err != nil || stat.EphemeralOwner != a.SessionID() {
		t.Errorf("ephemeral = %+v, %v, want it owned by %#x", stat, err, a.SessionID())
	}
	_, err = b.Multi(
		&zk.CheckVersionRequest{Path: "/brief", Version: 0},
		&zk.SetDataRequest{Path: "/brief", Data: []byte("x"), Version: -1},
		&zk.CreateRequest{Path: "/new", Acl: open},
		&zk.CreateRequest{Path: "/box/other", Acl: open},
	)
	testkit.Must(t, err)
	got := []zk.EventType{receive(t, changed).Type, receive(t, appeared).Type, receive(t, grew).Type}
	if want := []zk.EventType{zk.EventNodeDataChanged, zk.EventNodeCreated, zk.EventNodeChildrenChanged}; !slices.Equal(got, want) {
		t.Errorf("events = %v, want %v", got, want)
	}

	locked := make(chan error, 1)
	go func() { locked <- rival.Lock() }()
	eventually(t, "the rival waits", func() bool {
		line, _, _ := a.Children("/lock")
		return len(line) == 2
	})
	if len(locked) > 0 {
		t.Fatal("the lock has two holders")
	}
	testkit.Must(t, holder.Unlock())
	testkit.Must(t, receive(t, locked))
}

func TestGoZooKeeperParsesFourLetterWords(t *testing.T) {
	c := start(t, subject(), 3, nil)
	conn := goZK(t, c.Addrs()[:1])
	_, err := conn.Create("/n", nil, 0, zk.WorldACL(zk.PermAll))
	testkit.Must(t, err)

	if oks := zk.FLWRuok(c.Addrs(), testkit.Patience); !slices.Equal(oks, []bool{true, true, true}) {
		t.Errorf("FLWRuok = %v", oks)
	}
	stats, ok := zk.FLWSrvr(c.Addrs(), testkit.Patience)
	modes := map[zk.Mode]int{}
	for _, s := range stats {
		testkit.Must(t, s.Error)
		modes[s.Mode]++
	}
	if !ok || modes[zk.ModeLeader] != 1 || modes[zk.ModeFollower] != 2 {
		t.Errorf("FLWSrvr = %t, with modes %v", ok, modes)
	}
	if s := stats[0]; s.NodeCount != 6 || s.Received == 0 || s.Sent == 0 || s.Connections == 0 || s.Counter == 0 {
		t.Errorf("FLWSrvr of the member in use = %+v", s)
	}
	cons, ok := zk.FLWCons(c.Addrs()[:1], testkit.Patience)
	if !ok || len(cons[0].Clients) != 1 {
		t.Fatalf("FLWCons = %+v, %t, want one client", cons[0], ok)
	}
	if got := cons[0].Clients[0]; got.SessionID != conn.SessionID() || int64(got.Timeout) != testkit.Patience.Milliseconds() || got.Received == 0 {
		t.Errorf("FLWCons client = %+v, want session %#x", got, conn.SessionID())
	}
}
