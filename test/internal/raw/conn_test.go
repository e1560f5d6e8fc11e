package raw_test

import (
	"errors"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

func TestPipelineWatchAndResume(t *testing.T) {
	addr := cluster.StartT(t, cluster.Options{Kind: cluster.ZooKeeper}).Members[0].Addr
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	c, err := raw.Dial(t.Context(), addr, raw.Session{})
	must(err)
	if _, err := c.Do(wire.Request{Op: wire.OpExists, Path: "/n", Watch: true}); !errors.Is(err, wire.ErrNoNode) {
		t.Fatalf("exists = %v, want NoNode", err)
	}
	_, err = c.Do(raw.Create("/n", nil, wire.ModeEphemeral))
	must(err)
	if e, err := c.NextEvent(); e != (wire.Event{Type: wire.EventCreated, Path: "/n"}) {
		t.Fatalf("event = %v, %v, want /n created", e, err)
	}

	const writes = 200
	set := raw.Set("/n", []byte("x"))
	for range writes {
		c.Send(&set)
	}
	must(c.Flush())
	for version := range int32(writes) {
		var resp wire.Response
		must(c.Recv(&resp))
		if resp.Stat.Version != version+1 {
			t.Fatalf("version = %d, want %d", resp.Stat.Version, version+1)
		}
	}

	must(c.Close())
	c, err = raw.Dial(t.Context(), addr, c.Session)
	must(err)
	if resp, err := c.Do(raw.Get("/n")); resp.Stat.EphemeralOwner != c.Session.ID {
		t.Fatalf("owner after resuming = %#x, %v, want %#x", resp.Stat.EphemeralOwner, err, c.Session.ID)
	}
	must(c.End())
	if _, err := raw.Dial(t.Context(), addr, c.Session); !errors.Is(err, wire.ErrSessionExpired) {
		t.Fatalf("resuming an ended session = %v, want SessionExpired", err)
	}
}
