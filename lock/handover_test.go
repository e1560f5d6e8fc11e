package lock_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/recipes"
)

// holdAfterAWait returns a hold of c that passes a baton when it is released.
func holdAfterAWait(t *testing.T, e *sdktest.Env, c *client.Client) *lock.Hold {
	t.Helper()
	first := mutexHold(t, e.Bystander())
	turn := mutexQueue(t, e, c, 2)
	sdktest.Is(t, first.Unlock(t.Context()), nil)
	return turn()
}

func TestAHandoverCostsTheNextHolderNoRoundTrip(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, h := e.Client(), holdAfterAWait(t, e, e.Client())
		turn := mutexQueue(t, e, c, 2)
		synctest.Wait()
		e.Link(c).SetDelay(time.Millisecond)
		start := time.Now()
		sdktest.Is(t, h.Unlock(t.Context()), nil)
		if h = turn(); time.Since(start) != 0 {
			t.Errorf("at 1ms a trip, the handover took %v", time.Since(start))
		}
		e.NoLeftovers(h.Path())
	})
}

func TestAHandoverWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, before := s.Client(), holdAfterAWait(t, s.Env, s.Client())
		ctx := s.Arm(c)
		defer time.AfterFunc(s.Timeout/20, func() { _ = before.Unlock(t.Context()) }).Stop()
		h, err := lock.New(c, mutexPath).Lock(ctx)
		if err == nil {
			if before.Context().Err() == nil || h.Token() <= before.Token() {
				t.Errorf("%s overtook %s", h.Path(), before.Path())
			}
			next := start(t.Context(), lock.New(s.Bystander(), mutexPath).Lock)
			err = h.Unlock(ctx)
			sdktest.Is(t, sdktest.Must(next.Wait())(t).Unlock(t.Context()), nil)
		}
		if err != nil && !errors.Is(err, ctx.Err()) {
			t.Error(err)
		}
		s.NoLeftovers(mutexPath)
	})
}

func TestAWaiterWhoseNodeIsGoneTakesNoBaton(t *testing.T) {
	for name, offline := range map[string]bool{"online": false, "offline": true} {
		t.Run(name, func(t *testing.T) {
			sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
				c, h := e.Client(), holdAfterAWait(t, e, e.Client())
				unlucky := start(t.Context(), lock.New(c, mutexPath).Lock)
				gone := mutexPath + "/" + recipes.Places(e.AwaitChildren(mutexPath, 2))[1].Name
				if unlucky.Blocked(e); offline {
					e.Link(c).Partition()
					e.Link(c).Cut()
				}
				sdktest.Is(t, e.Bystander().Delete(t.Context(), gone, client.AnyVersion), nil)
				e.Link(c).Heal()
				sdktest.Is(t, c.Sync(t.Context()), nil)
				sdktest.Is(t, h.Unlock(t.Context()), nil)
				if next := sdktest.Must(unlucky.Wait())(t); next.Path() == gone {
					t.Errorf("%s holds, though it was deleted", gone)
				}
			})
		})
	}
}

func TestAWaiterThatMissesTheBatonStillGetsItsTurn(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, h := e.Client(), holdAfterAWait(t, e, e.Client())
		next := start(t.Context(), lock.New(c, mutexPath).Lock)
		e.AwaitChildren(mutexPath, 2)
		next.Blocked(e)
		e.Link(c).Partition()
		e.Link(c).Cut()
		sdktest.Is(t, h.Unlock(t.Context()), nil)
		e.Link(c).Heal()
		e.NoLeftovers(sdktest.Must(next.Wait())(t).Path())
	})
}

func TestOnlyTheReleaseOfTheFirstInLinePassesABaton(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, rw := t.Context(), lock.NewRW(e.Client(), "/rw")
		first := take(t, rw.Lock)
		writer := start(ctx, rw.Lock)
		e.AwaitChildren("/rw", 2)
		reader := start(ctx, rw.RLock)
		e.AwaitChildren("/rw", 3)
		last := start(ctx, rw.Lock)
		e.AwaitChildren("/rw", 4)
		sdktest.Is(t, first.Unlock(ctx), nil)

		// The reader waits, and then holds behind another.
		downgraded := sdktest.Must(rw.Downgrade(ctx, sdktest.Must(writer.Wait())(t)))(t)
		sdktest.Is(t, sdktest.Must(reader.Wait())(t).Unlock(ctx), nil)
		last.Blocked(e)
		sdktest.Is(t, downgraded.Unlock(ctx), nil)

		// A writer that has waited is first in line, but does not leave it by a downgrade.
		h, next := sdktest.Must(last.Wait())(t), start(ctx, rw.Lock)
		e.AwaitChildren("/rw", 2)
		next.Blocked(e)
		downgraded = sdktest.Must(rw.Downgrade(ctx, h))(t)
		next.Blocked(e)
		sdktest.Is(t, downgraded.Unlock(ctx), nil)
		sdktest.Must(next.Wait())(t)
	})
}
