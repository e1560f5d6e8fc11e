package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/server/servertest"
)

func TestANodeFromCreationToDeletion(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		is(t, errOf(c.Create(ctx, "/a/b", nil)), client.ErrNoNode)
		equal(t, "path", must(c.Create(ctx, "/a/b", nil, client.Parents)), "/a/b")
		is(t, errOf(c.Create(ctx, "/a/b", nil)), client.ErrNodeExists)
		if data, _, err := c.Get(ctx, "/a/b"); data == nil || len(data) > 0 {
			t.Errorf("nil was stored as %#v (%v), which other clients would read as null", data, err)
		}
		equal(t, "version", must(c.Set(ctx, "/a/b", []byte("x"), 0)).Version, 1)
		is(t, errOf(c.Set(ctx, "/a/b", nil, 0)), client.ErrBadVersion)
		equal(t, "data", get(t, c, "/a/b"), "x")
		equal(t, "sequential path", must(c.Create(ctx, "/a/", nil, client.Sequential)), "/a/0000000001")
		names, _, err := c.Children(ctx, "/a")
		equal(t, "children", fmt.Sprint(names, err), "[0000000001 b] <nil>")
		equal(t, "error", c.Delete(ctx, "/a", client.AnyVersion).Error(), "delete /a: "+client.ErrNotEmpty.Error())
		is(t, c.Delete(ctx, "/a/b", 1))
		if stat, exists, err := c.Exists(ctx, "/a/b"); exists || err != nil || stat != (client.Stat{}) {
			t.Errorf("Exists of a missing node = %v, %v, %v", stat, exists, err)
		}
	})
}

func TestACreateGivesItsCzxid(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() {
				r := c.Batch(t.Context(), client.CreateOp("/n-", nil, client.Sequential))[0]
				if stat, _, err := c.Exists(t.Context(), r.Path); err != nil || stat.Czxid != r.Zxid {
					t.Errorf("%s was made at %d and has the czxid %d (%v)", r.Path, r.Zxid, stat.Czxid, err)
				}
			})
		}
		wg.Wait()
	})
}

func TestBadInputIsRefusedAndNotSent(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, half := e.Client(), make([]byte, 600<<10)
		for want, ops := range map[error][]client.Op{
			client.ErrInvalidPath: {
				client.GetOp(""), client.GetOp("a"), client.GetOp("/a/"), client.GetOp("/a/../b"), client.GetOp("/\x00"),
				client.TxnOp(client.CreateOp("/fine", nil), client.DeleteOp("//", 0)),
			},
			client.ErrBadArguments: {
				client.CreateOp("/a", nil, client.Ephemeral, client.Container), client.CreateOp("/a", nil, client.Ephemeral, client.WithTTL(time.Hour)),
				client.TxnOp(client.GetOp("/a")), client.DeleteOp("/a", 0).Watched(),
			},
			client.ErrTooLarge: {
				client.CreateOp("/a", make([]byte, 1<<20)), client.SetOp("/a", make([]byte, 2<<20), 0), client.GetOp("/" + strings.Repeat("a", 1<<20)),
				client.TxnOp(client.CreateOp("/a", half), client.CreateOp("/b", half)),
			},
		} {
			for _, r := range c.Batch(t.Context(), ops...) {
				isSure(t, r.Err, want)
			}
		}
		equal(t, "requests", len(e.Link(c).Requests()), 0)
		must(c.Create(t.Context(), "/large", make([]byte, 1_048_000)))
		equal(t, "size", len(get(t, c, "/large")), 1_048_000)
	})
}

func TestAListingMayBeLargerThanARequest(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ops := e.Client(), make([]client.Op, 1100)
		for i := range ops {
			ops[i] = client.CreateOp("/dir/"+strings.Repeat("n", 2000), nil, client.Sequential)
		}
		is(t, c.Ensure(t.Context(), "/dir"))
		for i, r := range c.Batch(t.Context(), ops...) {
			if !strings.HasSuffix(r.Path, fmt.Sprintf("%010d", i)) {
				t.Fatalf("op %d is out of order or failed: %v", i, r.Err)
			}
		}
		e.AwaitChildren("/dir", len(ops))
		is(t, c.DeleteAll(t.Context(), "/dir"))
		e.NoLeftovers()
	})
}

func TestATransactionNamesTheOpThatFailed(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		_, err := c.Txn(ctx, client.CreateOp("/a", nil), client.CheckOp("/missing", 0), client.CreateOp("/b", nil))
		if failed, _ := errors.AsType[*client.Error](err); failed == nil || *failed != (client.Error{Op: "check", Path: "/missing", Index: 1, Err: client.ErrNoNode}) {
			t.Fatalf("got %#v", err)
		}
		e.NoLeftovers()

		results := must(c.Txn(ctx, client.CreateOp("/c", nil, client.Container), client.CreateOp("/c/x", nil),
			client.CreateOp("/p/q/n-", nil, client.Sequential, client.Parents), client.SetOp("/c/x", nil, 0)))
		equal(t, "path", results[2].Path, "/p/q/n-0000000000")
		equal(t, "version", results[3].Stat.Version, 1)
		is(t, c.Batch(ctx, client.CheckOp("/c/x", 0))[0].Err, client.ErrBadVersion)
		// No parent that is made beforehand can help this one.
		is(t, errOf(c.Txn(ctx, client.DeleteOp("/c/x", 1), client.CreateOp("/c/x/y", nil, client.Parents))), client.ErrNoNode)
	})
}

func TestContainersAndTTLNodesAreSwept(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		must(c.Create(ctx, "/ttl", nil, client.WithTTL(time.Second)))
		must(c.Create(ctx, "/ttl-", nil, client.WithTTL(time.Second), client.Sequential))
		must(c.Txn(ctx, client.CreateOp("/in-txn", nil, client.Container), client.CreateOp("/in-txn/x", nil, client.WithTTL(time.Second))))
		is(t, c.Delete(ctx, must(c.Create(ctx, "/a/b/c", nil, client.ContainerParents)), 0))
		is(t, c.Delete(ctx, must(c.Create(ctx, "/plain/c", nil, client.Parents)), 0))
		e.NoLeftovers("/plain")
		time.Sleep(5 * time.Second)
		e.AwaitChildren("/", 1)
	}, func(cfg *server.Config) { cfg.ContainerCheckInterval = time.Second })
}

func TestEnsureAndDeleteAllGetThroughAnyFault(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		ctx := s.Arm(c)
		err := c.Ensure(ctx, "/a/b")
		if err == nil {
			s.AwaitChildren("/a", 1)
			err = c.DeleteAll(ctx, "/a")
		}
		if s.Fault == sdktest.Cancel && errors.Is(err, context.Canceled) {
			return
		}
		is(t, err)
		s.NoLeftovers()
	})
}

func TestAChrootHidesTheRest(t *testing.T) {
	srv, ctx := servertest.Start(t), t.Context()
	root := srv.Client(t)
	c := must(client.Connect(ctx, srv.Servers()+"/apps/one/", client.WithDialer(srv.Dial)))
	defer c.Close()
	_, _, w, err := c.ExistsW(ctx, "/")
	is(t, err)
	equal(t, "path", must(c.Create(ctx, "/apps/one", []byte("x"), client.Parents)), "/apps/one")
	equal(t, "event", must(w.Wait(ctx)), client.Event{Type: client.EventCreated, Path: "/"})
	equal(t, "data", get(t, root, "/apps/one/apps/one"), "x")
	equal(t, "sequential path", must(c.Create(ctx, "/", nil, client.Sequential)), "/0000000001")
	equal(t, "config", must(c.Config(ctx)), "")
	is(t, root.Ensure(ctx, "/"))
	is(t, root.DeleteAll(ctx, "/"), client.ErrBadArguments)
}
