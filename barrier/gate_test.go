package barrier_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/paddock-zk/paddock/barrier"
	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

// cancelled reports whether err comes from the step's cancellation.
func cancelled(s *sdktest.Step, err error) bool {
	return s.Fault == sdktest.Cancel && errors.Is(err, context.Canceled)
}

func start(ctx context.Context, f func(context.Context) error) <-chan error {
	done := make(chan error, 1)
	go func() { done <- f(ctx) }()
	return done
}

// settle gives every call time to return. On real servers it does nothing, so
// a call that returns too early is caught only if it is quick.
func settle(e *sdktest.Env) {
	if e.Server != nil {
		synctest.Wait()
	}
}

func wantBlocked[T any](t *testing.T, e *sdktest.Env, done <-chan T) {
	t.Helper()
	if settle(e); len(done) > 0 {
		t.Fatalf("the call has returned %v", <-done)
	}
}

func isSet(t *testing.T, c *client.Client) bool {
	t.Helper()
	sdktest.Is(t, c.Sync(t.Context()), nil)
	_, exists, err := c.Exists(t.Context(), "/b/gate")
	sdktest.Is(t, err, nil)
	return exists
}

func TestAGateHoldsThroughFaultsUntilItIsLifted(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, setter, waiter := t.Context(), e.Client(), e.Client()
		g := barrier.New(setter, "/b/gate")
		sdktest.Is(t, g.Wait(ctx), nil)
		sdktest.Is(t, g.Lift(ctx), nil)
		sdktest.Is(t, g.Set(ctx), nil)
		sdktest.Is(t, g.Set(ctx), nil)
		passed := start(ctx, barrier.New(waiter, "/b/gate").Wait)
		for _, disturb := range []func(){
			func() { e.Expire(setter) },
			func() { e.Expire(waiter) },
			e.Link(waiter).Cut,
			func() { _, _ = waiter.Set(ctx, "/b/gate", []byte("note"), client.AnyVersion) },
		} {
			disturb()
			isSet(t, waiter)
			wantBlocked(t, e, passed)
		}
		sdktest.Is(t, g.Lift(ctx), nil)
		sdktest.Is(t, <-passed, nil)
		e.NoLeftovers("/b")
	})
}

func TestAWaiterThatWasAwayPassesAGateThatIsSetAgain(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		g := barrier.New(e.Client(), "/b/gate")
		sdktest.Is(t, g.Set(ctx), nil)
		passed := start(ctx, barrier.New(c, "/b/gate").Wait)
		wantBlocked(t, e, passed)
		e.Link(c).Partition()
		e.Expire(c)
		sdktest.Is(t, g.Lift(ctx), nil)
		sdktest.Is(t, g.Set(ctx), nil)
		e.Link(c).Heal()
		sdktest.Is(t, <-passed, nil)
	})
}

func TestALiftWhoseReplyIsLostSparesTheNextGate(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		other := barrier.New(e.Client(), "/b/gate")
		sdktest.Is(t, other.Set(ctx), nil)
		e.Link(c).BeforeReply(1, func() {
			if err := other.Set(ctx); err != nil {
				t.Error(err)
			}
			e.Link(c).Cut()
		})
		sdktest.Is(t, barrier.New(c, "/b/gate").Lift(ctx), nil)
		if !isSet(t, c) {
			t.Error("the second gate was lifted too")
		}
	})
}

func TestSetAndLiftAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), s.Client()
		g, ctx := barrier.New(c, "/b/gate"), s.Arm(c)
		for i, change := range []func(context.Context) error{g.Set, g.Lift} {
			err := change(ctx)
			if s.Expires() && errors.Is(err, client.ErrUnknownOutcome) {
				break
			}
			if changed := isSet(t, other) == (i == 0); changed != (err == nil) || err != nil && !cancelled(s, err) {
				t.Fatalf("call %d: error %v, changed %t", i, err, changed)
			}
			if err != nil {
				break
			}
		}
		s.Disarm()
		s.NoEphemerals()
	})
}

func TestWaitAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		g := barrier.New(s.Client(), "/b/gate")
		sdktest.Is(t, g.Set(t.Context()), nil)
		passed := start(s.Arm(c), barrier.New(c, "/b/gate").Wait)
		if s.Fault != sdktest.Cancel {
			wantBlocked(t, s.Env, passed)
		}
		sdktest.Is(t, g.Lift(t.Context()), nil)
		if err := <-passed; !cancelled(s, err) {
			sdktest.Is(t, err, nil)
		}
	})
}

func TestBadInputIsRefused(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		sdktest.Is(t, barrier.New(c, "gate").Set(ctx), client.ErrInvalidPath)
		sdktest.Is(t, barrier.New(c, "").Wait(ctx), client.ErrInvalidPath)
		_, err := barrier.NewDouble(c, "/b/", 2).Enter(ctx)
		sdktest.Is(t, err, client.ErrInvalidPath)
		for _, parties := range []int{0, barrier.MaxParties + 1} {
			_, err = barrier.NewDouble(c, "/b", parties).Enter(ctx)
			sdktest.Is(t, err, client.ErrBadArguments)
		}
		e.NoLeftovers()
	})
}
