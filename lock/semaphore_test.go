package lock_test

import (
	"context"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/lock"
)

func TestPermitsPassInOrderWhoeverReleases(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		sem := lock.NewSemaphore(e.Client(), "/l", 3)
		holds := []*lock.Hold{take(t, sem.Lock), take(t, sem.TryLock), take(t, sem.Lock)}
		refuse(t, sem.TryLock, lock.ErrLocked)
		var waiters []*sdktest.Call[*lock.Hold]
		for i := range 9 {
			waiters = append(waiters, start(t.Context(), sem.Lock))
			e.AwaitChildren("/l", 4+i)
		}
		for i, next := range waiters {
			next.Blocked(e)
			which := i * i % 5 % 3
			sdktest.Is(t, holds[which].Unlock(t.Context()), nil)
			holds[which] = sdktest.Must(next.Wait())(t)
		}
	})
}

func TestAWaiterFarBackInASemaphoreSleeps(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		sem, c := lock.NewSemaphore(e.Client(), "/l", 2), e.Client()
		h := take(t, sem.Lock)
		for range 5 {
			start(t.Context(), sem.Lock)
		}
		e.AwaitChildren("/l", 6)
		last := start(t.Context(), lock.NewSemaphore(c, "/l", 2).Lock)
		last.Blocked(e)
		before := len(e.Link(c).Requests())

		start(t.Context(), sem.Lock)
		sdktest.Is(t, h.Unlock(t.Context()), nil)
		last.Blocked(e)
		if woken := e.Link(c).Requests()[before:]; len(woken) > 0 {
			t.Errorf("an arrival and a release made it send %v", woken)
		}
	})
}

func TestAWaiterFarBackInASemaphoreSurvivesAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), s.Client()
		sem := lock.NewSemaphore(other, "/l", 2)
		take(t, sem.Lock)
		h := take(t, sem.Lock)
		for range 2 {
			go func() { _ = sem.Do(t.Context(), func(context.Context, *lock.Hold) error { return nil }) }()
		}
		s.AwaitChildren("/l", 4)
		ctx := s.Arm(c)
		mine := start(ctx, lock.NewSemaphore(c, "/l", 2).Lock)
		if s.Fault != sdktest.Cancel {
			mine.Blocked(s.Env)
		}
		sdktest.Is(t, h.Unlock(t.Context()), nil)
		if h, err := mine.Wait(); err != nil {
			sdktest.Is(t, err, ctx.Err())
		} else {
			sdktest.Is(t, h.Unlock(t.Context()), nil)
		}
		s.AwaitChildren("/l", 1)
	})
}

func TestPartiesThatDisagreeOnTheSizeGetAnError(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		h := take(t, lock.NewSemaphore(c, "/l", 2).Lock)
		for _, size := range []int{-1, 0, 1, 3, 12} {
			sem, want := lock.NewSemaphore(c, "/l", size), lock.ErrSizeMismatch
			if size < 1 {
				want = client.ErrBadArguments
			}
			refuse(t, sem.Lock, want)
			refuse(t, sem.TryLock, want)
			sdktest.Is(t, sem.Do(t.Context(), nil), want)
			sdktest.Is(t, sem.Reenter(t.Context(), nil), want)
		}
		sdktest.Is(t, h.Unlock(t.Context()), nil)
		take(t, lock.NewSemaphore(c, "/l", 3).TryLock) // an idle semaphore can change its size
	})
}

func TestAPartyOfTheWrongSizeFailsNobodyElse(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		sem := lock.NewSemaphore(c, "/l", 3)
		h := take(t, sem.Lock)
		// This is a party that has joined, and has yet to see its mistake.
		arrive := func() string {
			return sdktest.Must(c.Create(t.Context(), "/l/_c_x-of-1-lease-", nil, client.Sequential))(t)
		}
		wrong := arrive()
		call := start(t.Context(), sem.Lock)
		call.Blocked(e)
		sdktest.Is(t, c.Delete(t.Context(), wrong, client.AnyVersion), nil)
		sdktest.Is(t, sdktest.Must(call.Wait())(t).Unlock(t.Context()), nil)

		// If it comes first before it looks, its size is the semaphore's.
		arrive()
		call = start(t.Context(), sem.Lock)
		call.Blocked(e)
		sdktest.Is(t, h.Unlock(t.Context()), nil)
		_, err := call.Wait()
		sdktest.Is(t, err, lock.ErrSizeMismatch)
	})
}

func TestReentryNeedsNoSecondPermit(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		sem := lock.NewSemaphore(e.Client(), "/l", 2)
		sdktest.Is(t, sem.Do(t.Context(), func(ctx context.Context, _ *lock.Hold) error {
			return sem.Reenter(ctx, func(context.Context, *lock.Hold) error { return take(t, sem.TryLock).Unlock(ctx) })
		}), nil)
		e.NoEphemerals()
	})
}
