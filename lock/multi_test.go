package lock_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/recipes"
)

func TestOverlappingMultisDoNotDeadlock(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		var inside atomic.Int32
		var workers sync.WaitGroup
		for _, paths := range [][]string{{"/a", "/b"}, {"/b", "/c"}, {"/c", "/a", "/c"}} {
			c := e.Client()
			workers.Go(func() {
				for range 10 {
					err := lock.NewMulti(c, paths).Do(t.Context(), func(ctx context.Context, h *lock.MultiHold) error {
						defer inside.Add(-1)
						if inside.Add(1) > 1 {
							return errors.New("two hold at once")
						}
						_, err := c.Txn(ctx, h.Guards()...)
						return err
					})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		e.NoEphemerals()
	})
}

func TestAMultiThatFailsHoldsNothing(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		take(t, lock.New(c, "/b").Lock)
		refuse(t, lock.NewMulti(c, []string{"/a", "/b"}).TryLock, lock.ErrLocked)
		refuse(t, lock.NewMulti(c, []string{"/a", "b"}).Lock, client.ErrInvalidPath)
		take(t, lock.New(c, "/a").TryLock)
	})
}

func TestAMultiStartsAgainIfItLosesALockWhileItWaits(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		b := take(t, lock.New(c, "/b").Lock)
		call := start(ctx, lock.NewMulti(e.Client(), []string{"/b", "/a"}).Lock)
		e.AwaitChildren("/b", 2)
		refuse(t, lock.New(c, "/a").TryLock, lock.ErrLocked) // it takes them in the order of their paths
		rival := start(ctx, lock.New(c, "/a").Lock)
		e.AwaitChildren("/a", 2)
		sdktest.Is(t, c.Delete(ctx, sdktest.Must(lock.List(ctx, c, "/a"))(t)[0].Path, client.AnyVersion), nil)
		a := sdktest.Must(rival.Wait())(t)

		e.AwaitChildren("/b", 1) // it does not wait for /b without /a
		sdktest.Is(t, b.Unlock(ctx), nil)
		call.Blocked(e)
		sdktest.Is(t, a.Unlock(ctx), nil)
		sdktest.Must(c.Txn(ctx, sdktest.Must(call.Wait())(t).Guards()...))(t)
	})
}

func TestLosingOneLockEndsAMulti(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		err := lock.NewMulti(c, []string{"/a", "/b", "/c"}).Do(t.Context(), func(ctx context.Context, h *lock.MultiHold) error {
			sdktest.Is(t, c.Delete(t.Context(), h.Holds()[1].Path(), client.AnyVersion), nil)
			<-ctx.Done()
			<-h.Context().Done()
			_, err := c.Txn(t.Context(), h.Guards()...)
			sdktest.Is(t, err, client.ErrNoNode)
			return nil
		})
		sdktest.Is(t, err, recipes.ErrNodeDeleted)
		e.NoEphemerals()
	})
}

func TestEachLockOfAMultiCanBeReentered(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, paths := e.Client(), []string{"/a", "/b"}
		reenter := func(ctx context.Context, all *lock.MultiHold) (err error) {
			for i, path := range paths {
				err = errors.Join(err, lock.New(c, path).Reenter(ctx, func(_ context.Context, h *lock.Hold) error {
					if h != all.Holds()[i] {
						return errors.New("re-entry took another hold")
					}
					return nil
				}))
			}
			return err
		}
		multi := lock.NewMulti(c, paths)
		sdktest.Is(t, multi.Do(t.Context(), reenter), nil)
		h := take(t, multi.Lock)
		sdktest.Is(t, reenter(h.Context(), h), nil)
		sdktest.Is(t, h.Unlock(h.Context()), nil)
		take(t, multi.TryLock)
	})
}

func TestAMultiOfNoPathsIsRefused(t *testing.T) {
	_, err := lock.NewMulti(nil, nil).Lock(t.Context())
	sdktest.Is(t, err, client.ErrBadArguments)
}

func TestAMultiUnlocksInOneRoundTrip(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		var released time.Time
		sdktest.Is(t, lock.NewMulti(c, []string{"/a", "/b", "/c"}).Do(t.Context(), func(context.Context, *lock.MultiHold) error {
			e.Link(c).SetDelay(time.Millisecond)
			released = time.Now()
			return nil
		}), nil)
		if took := time.Since(released); took != time.Millisecond {
			t.Errorf("at 1ms a trip, the release took %v", took)
		}
		e.NoEphemerals()
	})
}

func TestAMultiUnlocksWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		h := take(t, lock.NewMulti(c, []string{"/a", "/b", "/c"}).Lock)
		ctx := s.Arm(c)
		if err := h.Unlock(ctx); err != nil && !errors.Is(err, ctx.Err()) {
			t.Error(err)
		}
		s.NoEphemerals()
	})
}
