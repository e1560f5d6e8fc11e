package compat

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// These are the deletions that a server makes by itself, which the random comparison keeps out.
func TestExpiryAndSweepsDeleteWhatZooKeeperDeletes(t *testing.T) {
	for _, kind := range []cluster.Kind{subject(), cluster.ZooKeeper} {
		t.Run(string(kind), func(t *testing.T) {
			addr := start(t, kind, 1, keys{"tickTime": "200", "znode.container.checkIntervalMs": "50"}).Addrs()[0]
			create := func(op wire.Op, path string, mode wire.CreateMode, ttl int64) wire.Request {
				return wire.Request{Op: op, Path: path, ACL: wire.OpenACL(), Mode: mode, TTL: ttl}
			}
			observer, owner := dial(t, addr), dial(t, addr)
			do(t, owner,
				create(wire.OpCreateContainer, "/unused", wire.ModeContainer, 0),
				create(wire.OpCreateTTL, "/lasting", wire.ModeTTL, time.Hour.Milliseconds()),
				multi(
					create(wire.OpCreateTTL, "/brief", wire.ModeTTL, 1),
					create(wire.OpCreateContainer, "/brief/box", wire.ModeContainer, 0),
					raw.Create("/brief/box/me", nil, wire.ModeEphemeral),
				))
			do(t, observer, wire.Request{Op: wire.OpAddWatch, Path: "/", WatchType: wire.AddWatchRecursive})

			// The owner moves to the shortest timeout, and falls silent.
			session := owner.Session
			session.Timeout = time.Millisecond
			silent, err := raw.Dial(testkit.Bounded(t), addr, session)
			testkit.Must(t, err)
			defer silent.Close()

			for _, path := range []string{"/brief/box/me", "/brief/box", "/brief"} {
				if e, err := observer.NextEvent(); e != (wire.Event{Type: wire.EventDeleted, Path: path}) {
					t.Fatalf("event = %v, %v, want %s deleted", e, err, path)
				}
			}
			left := slices.Sorted(slices.Values(do(t, observer, raw.Children("/")).Children))
			if want := []string{"lasting", "unused", "zookeeper"}; !slices.Equal(left, want) {
				t.Errorf("nodes = %v, want %v", left, want)
			}
			if _, err := raw.Dial(testkit.Bounded(t), addr, session); !errors.Is(err, wire.ErrSessionExpired) {
				t.Errorf("resuming = %v, want SessionExpired", err)
			}
		})
	}
}
