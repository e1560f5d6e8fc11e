package servertest_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/server/servertest"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

func BenchmarkStart(b *testing.B) {
	for b.Loop() {
		servertest.Start(b).Stop()
	}
}

func TestALockPassesOnWhenItsHolderIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := servertest.Start(t)
		a, b := srv.Client(t, client.WithSessionTimeout(30*time.Second)), srv.Client(t)
		first, err := lock.New(a, "/lock").Lock(t.Context())
		if err != nil {
			t.Fatal(err)
		}

		srv.Partition(a)
		start := time.Now()
		if _, err := lock.New(b, "/lock").Lock(t.Context()); err != nil {
			t.Fatal(err)
		}
		if waited := time.Since(start); waited < 30*time.Second {
			t.Errorf("the lock passed on after %v", waited)
		}
		if cause := context.Cause(first.Context()); !errors.Is(cause, client.ErrLeaseExpired) {
			t.Errorf("the first hold: %v", cause)
		}
	})
}

func TestFaultsOfOneClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv, ctx := servertest.Start(t), t.Context()
		c := srv.Client(t)
		h := sdktest.Must(lock.New(c, "/lock").Lock(ctx))(t)
		time.Sleep(time.Second)

		srv.DropNextReply(c)
		time.Sleep(time.Minute) // probes and pings leave the fault for the create
		_, err := c.Create(ctx, "/a", nil)
		sdktest.Is(t, err, client.ErrUnknownOutcome)
		sdktest.Is(t, c.Delete(ctx, "/a", 0), nil)

		srv.Partition(c)
		time.Sleep(5 * time.Second)
		srv.Heal(c)
		time.Sleep(time.Minute)
		sdktest.Is(t, context.Cause(h.Context()), nil)

		srv.Expire(c)
		sdktest.Is(t, context.Cause(h.Context()), client.ErrSessionLost)
		sdktest.Must(lock.New(c, "/lock").TryLock(ctx))(t)
	})
}

func TestNodesAndSessionsSurviveARestart(t *testing.T) {
	for _, start := range []func(*testing.T) *servertest.Server{
		func(t *testing.T) *servertest.Server { return servertest.Start(t) },
		func(t *testing.T) *servertest.Server { return servertest.StartEnsemble(t, 3) },
	} {
		synctest.Test(t, func(t *testing.T) {
			srv := start(t)
			s := sdktest.Must(srv.Client(t).Session(t.Context()))(t)
			sdktest.Must(s.Create(t.Context(), "/mine", nil, client.Ephemeral))(t)
			srv.Restart()
			synctest.Wait()
			sdktest.Is(t, s.Delete(t.Context(), "/mine", 0), nil)
		})
	}
}

func TestAnEnsembleWorksWithAMajorityOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := servertest.StartEnsemble(t, 3)
		old := srv.Leader()
		cutOff, c := srv.ClientOn(t, []int{old}), srv.ClientOn(t, []int{old%3 + 1})
		srv.Isolate(old)
		sdktest.Is(t, c.Ensure(t.Context(), "/majority"), nil)
		if srv.Leader() == old || cutOff.Ensure(t.Context(), "/minority") == nil {
			t.Error("the isolated member still leads or writes")
		}
		srv.Rejoin(old)
		sdktest.Is(t, cutOff.Delete(t.Context(), "/majority", 0), nil)

		survivor := srv.Client(t)
		srv.Stop(1)
		srv.Expire(survivor)
	})
}

func TestAddrIsARealPort(t *testing.T) {
	srv := servertest.Start(t)
	c := sdktest.Must(client.Connect(t.Context(), srv.Addr()))(t)
	defer c.Close()
	sdktest.Must(c.Create(t.Context(), "/a", nil))(t)
	sdktest.Is(t, srv.Client(t).Delete(t.Context(), "/a", 0), nil)
}
