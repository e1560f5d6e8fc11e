package client_test

import (
	"context"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

// keep returns a lease that is renewed until the test ends.
func keep(t *testing.T, c *client.Client) context.Context {
	t.Helper()
	s := must(c.Session(t.Context()))
	t.Cleanup(s.Keep())
	lease, cancel, err := s.Lease(t.Context())
	is(t, err)
	t.Cleanup(func() { cancel(nil) })
	return lease
}

func TestTheLeaseEndsBeforeTheSessionsNodes(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, other := e.Client(), e.Client()
		must(c.Create(t.Context(), "/mine", nil, client.Ephemeral))
		lease := keep(t, c)
		w := other.Batch(t.Context(), client.SyncOp(), client.GetOp("/mine").Watched())[1].Watch
		e.Link(c).Partition()
		equal(t, "event", must(w.Wait(t.Context())).Type, client.EventDeleted)
		is(t, context.Cause(lease), client.ErrLeaseExpired)
	})
}

// These are the figures in docs/sessions.md.
func TestTheLeaseOutlastsShortOutagesAtAnyMoment(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		lease := keep(t, c)
		for i := range time.Duration(16) {
			time.Sleep(e.Timeout + i*e.Timeout/128)
			e.Link(c).Partition()
			time.Sleep(e.Timeout * 2 / 5)
			e.Link(c).Heal()
		}
		time.Sleep(e.Timeout)
		is(t, context.Cause(lease))

		e.Link(c).Partition()
		start := time.Now()
		<-lease.Done()
		if took := time.Since(start); took < e.Timeout*45/100 || took > e.Timeout*58/100 {
			t.Errorf("the lease ended after %v", took)
		}
		e.Link(c).Heal()
		is(t, context.Cause(keep(t, c)))
		is(t, context.Cause(lease), client.ErrLeaseExpired)
	})
}

func TestAStrictLeaseEndsWithTheConnection(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client(client.WithStrictLease())
		s, lease := must(c.Session(t.Context())), keep(t, c)
		e.Link(c).Cut()
		<-lease.Done()
		is(t, context.Cause(lease), client.ErrNoConnection)
		is(t, context.Cause(keep(t, c)))
		is(t, s.Err())
	})
}

func TestOnlyAKeptSessionCostsWrites(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		writesPerTimeout := func() int64 {
			first := must(c.Set(t.Context(), "/", nil, client.AnyVersion)).Mzxid
			time.Sleep(10 * e.Timeout)
			return (must(c.Set(t.Context(), "/", nil, client.AnyVersion)).Mzxid - first) / 10
		}
		equal(t, "writes when idle", writesPerTimeout(), 0)
		release := must(c.Session(t.Context())).Keep()
		equal(t, "writes when kept", writesPerTimeout(), 8)
		release()
		release()
		equal(t, "writes after the release", writesPerTimeout(), 0)

		start := time.Now()
		keep(t, c)
		equal(t, "an idle session's wait for a lease", time.Since(start), 0)
	})
}

func TestALeaseNeedsNoPermission(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		for _, path := range []string{"/zookeeper", "/"} {
			must(e.Server.Client(t).SetACL(t.Context(), path, []client.ACL{client.WorldACL(client.PermAdmin)}, client.AnyVersion))
		}
		lease := keep(t, e.Client())
		time.Sleep(3 * e.Timeout)
		is(t, context.Cause(lease))
	})
}

func TestLeaseLeftIsWhenAnUnrenewedLeaseEnds(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		s, lease := must(c.Session(t.Context())), keep(t, c)
		e.Link(c).Partition()
		end := time.Now().Add(s.LeaseLeft())
		<-lease.Done()
		equal(t, "time past the end", time.Since(end), 0)
		equal(t, "time left", s.LeaseLeft(), 0)
	})
}
