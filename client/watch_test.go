package client_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

func watch(t *testing.T, c *client.Client, op client.Op) *client.Watch {
	t.Helper()
	r := c.Batch(t.Context(), client.SyncOp(), op.Watched())[1]
	if r.Watch == nil {
		t.Fatalf("no watch: %v", r.Err)
	}
	return r.Watch
}

// offline calls f while c has no connection.
func offline(e *sdktest.Env, c *client.Client, f func()) {
	e.Link(c).Partition()
	e.Link(c).Cut()
	f()
	e.Link(c).Heal()
}

func TestWatchesFireForChangesOnlineAndOffline(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, other, ctx := e.Client(), e.Client(), t.Context()
		is(t, c.Ensure(ctx, "/still"))
		still := watch(t, c, client.GetOp("/still"))
		for _, during := range []func(func()){func(f func()) { f() }, func(f func()) { offline(e, c, f) }} {
			for _, step := range []struct {
				read, write client.Op
				want        client.EventType
			}{
				{client.StatOp("/a"), client.CreateOp("/a", nil), client.EventCreated},
				{client.GetOp("/a"), client.SetOp("/a", nil, 0), client.EventDataChanged},
				{client.ChildrenOp("/a"), client.CreateOp("/a/b", nil), client.EventChildrenChanged},
				{client.ChildrenOp("/a/b"), client.DeleteOp("/a/b", 0), client.EventDeleted},
				{client.StatOp("/a"), client.DeleteOp("/a", 1), client.EventDeleted},
			} {
				stopped, w := watch(t, c, step.read), watch(t, c, step.read)
				stopped.Stop()
				during(func() { must(other.Txn(ctx, step.write)) })
				equal(t, "event", must(w.Wait(ctx)), client.Event{Type: step.want, Path: step.read.Path()})
			}
		}
		e.Expire(c)
		equal(t, "event", must(still.Wait(ctx)), client.Event{Type: client.EventReset, Path: "/still"})
	})
}

func TestAbandonedWatchesAreFreedOnTheServer(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		first, second := watch(t, c, client.GetOp("/")), watch(t, c, client.GetOp("/"))
		first.Stop()
		serverHasWatches(t, e, 1)
		ctx, cancel := context.WithCancel(t.Context())
		e.Link(c).BeforeRequest(1, func() { cancel(); synctest.Wait() })
		is(t, c.Batch(ctx, client.ChildrenOp("/").Watched())[0].Err, context.Canceled)
		is(t, errOf(second.Wait(ctx)), context.Canceled)
		is(t, c.Sync(t.Context()))
		for _, err := range c.WatchData(t.Context(), "/missing") {
			is(t, err)
			break
		}
		for _, err := range c.WatchTree(t.Context(), "/") {
			is(t, err)
			break
		}
		serverHasWatches(t, e, 0)
	})
}

func TestAWatchStoppedDuringAReconnectIsFreedOnTheServer(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		const delay = 10 * time.Millisecond
		c := e.Client()
		kept := watch(t, c, client.StatOp("/kept"))
		e.Link(c).SetDelay(delay)
		// Before the handshake is answered, between that and the first probe's answer, and after.
		for _, after := range []time.Duration{delay / 2, delay * 3 / 2, delay * 5 / 2} {
			data, children := watch(t, c, client.GetOp("/")), watch(t, c, client.ChildrenOp("/"))
			time.Sleep(time.Second) // the client then dials again without a pause
			e.Link(c).Cut()
			time.Sleep(after)
			data.Stop()
			children.Stop()
			is(t, c.Sync(t.Context()))
			serverHasWatches(t, e, 1)
		}
		must(c.Create(t.Context(), "/kept", nil))
		equal(t, "event", must(kept.Wait(t.Context())).Type, client.EventCreated)
	})
}

func serverHasWatches(t *testing.T, e *sdktest.Env, n int) {
	t.Helper()
	synctest.Wait()
	conn := must(e.Server.Dial(t.Context(), e.Server.Servers()))
	defer conn.Close()
	must(io.WriteString(conn, "mntr"))
	if report := string(must(io.ReadAll(conn))); !strings.Contains(report, fmt.Sprintf("zk_watch_count\t%d\n", n)) {
		t.Fatalf("want %d watches:\n%s", n, report)
	}
}

func TestAHundredThousandWatchesAreRestored(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		const n, perTxn = 100_000, 5000
		c, other := e.Client(), e.Client()
		reads, creates := make([]client.Op, n), make([]client.Op, n)
		for i := range n {
			path := fmt.Sprint("/n", i)
			reads[i], creates[i] = client.StatOp(path).Watched(), client.CreateOp(path, nil)
		}
		create := func(ops []client.Op) {
			for ; len(ops) > 0; ops = ops[perTxn:] {
				must(other.Txn(t.Context(), ops[:perTxn]...))
			}
		}
		results := c.Batch(t.Context(), reads...)
		offline(e, c, func() { create(creates[:n/2]) })
		is(t, c.Sync(t.Context()))
		create(creates[n/2:])
		is(t, c.Sync(t.Context()))
		for _, r := range results {
			select {
			case <-r.Watch.Done():
			default:
				t.Fatalf("the watch on %s was lost", r.Path)
			}
		}
	})
}

// A reply on the new connection must not move the point from which changes count.
func TestAReconnectThatFailsHalfWayHidesNoChange(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, other := e.Client(client.WithMaxRequestSize(1024)), e.Client()
		var creates, reads, sets []client.Op
		for i := range 500 {
			path := fmt.Sprint("/n", i)
			creates, reads, sets = append(creates, client.CreateOp(path, nil)), append(reads, client.GetOp(path).Watched()), append(sets, client.SetOp(path, nil, 0))
		}
		must(other.Txn(t.Context(), creates...))
		is(t, c.Sync(t.Context()))
		results := c.Batch(t.Context(), reads...)
		offline(e, c, func() {
			must(other.Txn(t.Context(), sets...))
			e.Link(c).CutAfter(200)
		})
		for _, r := range results {
			ctx, cancel := context.WithTimeout(t.Context(), 10*e.Timeout)
			equal(t, "event", must(r.Watch.Wait(ctx)).Type, client.EventDataChanged)
			cancel()
		}
	})
}

// pull returns a function that gives the next value of seq.
func pull[T any](t *testing.T, seq iter.Seq2[T, error]) func() T {
	next, stop := iter.Pull2(seq)
	t.Cleanup(stop)
	return func() T {
		t.Helper()
		v, err, _ := next()
		is(t, err)
		return v
	}
}

func TestFollowersEndUpWithTheCurrentState(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, other, ctx := e.Client(), e.Client(), t.Context()
		data, children := pull(t, c.WatchData(ctx, "/a")), pull(t, c.WatchChildren(ctx, "/a"))
		equal(t, "exists", data().Exists, false)
		equal(t, "children", len(children()), 0)
		for i, during := range []func(func()){
			func(f func()) { f() },
			func(f func()) { offline(e, c, f) },
			func(f func()) { offline(e, c, func() { e.Expire(c); f() }) },
		} {
			want := fmt.Sprint(i)
			during(func() {
				is(t, other.DeleteAll(ctx, "/a"))
				must(other.Txn(ctx, client.CreateOp("/a", []byte(want)), client.CreateOp("/a/"+want, nil)))
			})
			is(t, c.Sync(ctx)) // the unread watches hold nothing up
			equal(t, "data", string(data().Data), want)
			equal(t, "children", strings.Join(children(), " "), want)
		}
		c.Close()
		for _, err := range c.WatchData(ctx, "/a") {
			is(t, err, client.ErrClosed)
		}
	})
}

func TestWatchTreeReportsEveryChangeOrAsksForANewRead(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		next := pull(t, c.WatchTree(ctx, "/a"))
		for _, fault := range []func(){func() {}, e.Link(c).Cut, func() { e.Expire(c) }} {
			fault()
			equal(t, "first event", next()[0], client.Event{Type: client.EventReset, Path: "/a"})
			single := watch(t, c, client.StatOp("/a")) // on ZooKeeper 3.8 it could displace the recursive one
			must(c.Txn(ctx, client.CreateOp("/a", nil), client.CreateOp("/a/b", nil), client.SetOp("/a/b", nil, 0), client.SetOp("/", nil, client.AnyVersion)))
			is(t, c.DeleteAll(ctx, "/a"))
			is(t, c.Sync(ctx))
			equal(t, "events", fmt.Sprint(next()), "[{created /a} {created /a/b} {changed /a/b} {deleted /a/b} {deleted /a}]")
			equal(t, "event", must(single.Wait(ctx)).Type, client.EventCreated)
		}
		for _, err := range c.WatchTree(ctx, "a") {
			is(t, err, client.ErrInvalidPath)
		}
	})
}
