package lock_test

import (
	"context"
	"errors"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/recipes"
	"github.com/paddock-zk/paddock/server"
)

const mutexPath = "/locks/m"

func mutexHold(t *testing.T, c *client.Client) *lock.Hold {
	t.Helper()
	return sdktest.Must(lock.New(c, mutexPath).Lock(t.Context()))(t)
}

// mutexQueue makes c the nth in line, and returns a function that waits for its hold.
func mutexQueue(t *testing.T, e *sdktest.Env, c *client.Client, nth int) func() *lock.Hold {
	t.Helper()
	call := sdktest.Go(func() (*lock.Hold, error) { return lock.New(c, mutexPath).Lock(t.Context()) })
	e.AwaitChildren(mutexPath, nth)
	return func() *lock.Hold {
		t.Helper()
		return sdktest.Must(call.Wait())(t)
	}
}

func TestMutexExcludesGoroutinesThatShareAClient(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		shared := lock.New(c, mutexPath)
		var holding sync.Mutex
		var last int64
		var wg sync.WaitGroup
		for _, mu := range []*lock.Mutex{shared, shared, lock.New(c, mutexPath), lock.New(e.Client(), mutexPath)} {
			wg.Go(func() {
				for range 20 {
					if err := mu.Do(t.Context(), func(ctx context.Context, h *lock.Hold) error {
						if !holding.TryLock() {
							return errors.New("two holders")
						}
						defer holding.Unlock()
						if h.Token() <= last {
							return errors.New("the token did not rise")
						}
						last = h.Token()
						_, err := c.Txn(ctx, h.Guard())
						return err
					}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		e.NoLeftovers(mutexPath)
	})
}

func TestMutexNodesAreNamedAsCuratorsAre(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		sdktest.Is(t, c.Ensure(t.Context(), mutexPath+"/foreign"), nil)
		h := mutexHold(t, c)
		data, stat, err := c.Get(t.Context(), h.Path())
		if !regexp.MustCompile(`/_c_[-0-9a-f]{36}-lock-\d{10} \d+@`).MatchString(h.Path()+" "+string(data)) || stat.Czxid != h.Token() {
			t.Errorf("%s has the data %q, the czxid %d and the token %d (%v)", h.Path(), data, stat.Czxid, h.Token(), err)
		}
		_, err = lock.New(c, mutexPath).TryLock(t.Context())
		sdktest.Is(t, err, lock.ErrLocked)
		for range 2 {
			sdktest.Is(t, h.Unlock(t.Context()), nil)
		}
		sdktest.Is(t, context.Cause(h.Context()), recipes.ErrReleased)
		sdktest.Must(lock.New(c, mutexPath).TryLock(t.Context()))(t)
	})
}

func TestMutexUncontendedLockIsOneRoundTrip(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		sdktest.Is(t, c.Ensure(t.Context(), mutexPath), nil)
		e.Link(c).SetDelay(time.Millisecond)
		for _, idle := range []time.Duration{0, e.Timeout, 10 * e.Timeout} {
			time.Sleep(idle)
			start := time.Now()
			h := mutexHold(t, c)
			locked := time.Since(start)
			sdktest.Is(t, h.Unlock(t.Context()), nil)
			if both := time.Since(start); locked != time.Millisecond || both != 2*time.Millisecond {
				t.Errorf("after %v idle, at 1ms a trip: Lock took %v, and with Unlock %v", idle, locked, both)
			}
		}
	})
}

func TestMutexServesInOrderAndWakesOneWaiterOnce(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		const waiters = 20
		c, h := e.Client(), mutexHold(t, e.Client())
		var turns []func() *lock.Hold
		for i := range waiters {
			turns = append(turns, mutexQueue(t, e, c, i+2))
		}
		for _, turn := range turns {
			synctest.Wait()
			sdktest.Is(t, h.Unlock(t.Context()), nil)
			h = turn()
		}
		listings := 0
		for _, req := range e.Link(c).Requests() {
			if req.Op == wire.OpGetChildren2 {
				listings++
			}
		}
		if listings != waiters+1 {
			t.Errorf("%d listings, want one as each of %d joins, and one as the first wakes", listings, waiters)
		}
	})
}

func TestMutexLeavesNoOrphanAtAnyStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		ctx := s.Arm(c)
		h, err := lock.New(c, mutexPath).Lock(ctx)
		if err == nil {
			err = h.Unlock(ctx)
		}
		if err != nil && !errors.Is(err, ctx.Err()) {
			t.Error(err)
		}
		s.NoLeftovers(mutexPath)
	})
}

func TestMutexWaiterNeverOvertakesAtAnyStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, first := s.Client(), mutexHold(t, s.Client())
		ctx := s.Arm(c)
		// The holder stays until the waiter has had time to meet the fault and to get it wrong.
		defer time.AfterFunc(s.Timeout/20, func() { _ = first.Unlock(t.Context()) }).Stop()
		h, err := lock.New(c, mutexPath).Lock(ctx)
		if err == nil {
			if first.Context().Err() == nil || h.Token() <= first.Token() {
				t.Errorf("%s overtook %s", h.Path(), first.Path())
			}
			err = h.Unlock(ctx)
		}
		if err != nil && !errors.Is(err, ctx.Err()) {
			t.Error(err)
		}
		s.NoLeftovers(mutexPath)
	})
}

func TestMutexSilentHolderStopsBeforeTheNextStartsAndIsFencedOff(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		old := mutexHold(t, c)
		e.Link(c).Partition()
		h := mutexHold(t, e.Client())
		sdktest.Is(t, context.Cause(old.Context()), client.ErrLeaseExpired)

		// Like a process that was paused, it writes without a look at its context.
		e.Link(c).Heal()
		e.Eventually(func() error { return c.Sync(t.Context()) })
		_, err := c.Txn(t.Context(), old.Guard(), client.CreateOp("/result", nil))
		if sdktest.Is(t, err, client.ErrNoNode); old.Token() >= h.Token() {
			t.Errorf("the old token %d is not below %d", old.Token(), h.Token())
		}
		sdktest.Is(t, old.Unlock(t.Context()), nil)
		e.NoLeftovers(h.Path())
	})
}

func TestMutexWaiterThatLostItsNodeQueuesAgain(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, other := e.Client(), e.Client()
		for _, lose := range []func(path string){
			func(string) { e.Expire(c) },
			func(path string) { sdktest.Is(t, other.Delete(t.Context(), path, 0), nil) },
		} {
			first := mutexHold(t, other)
			unlucky, behind := mutexQueue(t, e, c, 2), mutexQueue(t, e, other, 3)
			lose(mutexPath + "/" + recipes.Places(e.AwaitChildren(mutexPath, 3))[1].Name)
			sdktest.Is(t, first.Unlock(t.Context()), nil)
			second := behind()
			e.AwaitChildren(mutexPath, 2)
			sdktest.Is(t, second.Unlock(t.Context()), nil)
			third := unlucky()
			if third.Token() <= second.Token() {
				t.Errorf("it won by its old node, %s", third.Path())
			}
			sdktest.Is(t, third.Unlock(t.Context()), nil)
		}
	})
}

func TestMutexIsNotHeldByTheNodeOfAnEarlierSession(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, first := e.Client(), mutexHold(t, e.Client())
		turn := mutexQueue(t, e, c, 2)
		old := sdktest.Must(c.Session(t.Context()))(t)
		e.Server.Stop()
		<-old.Done()
		e.Server.Restart()
		if h := turn(); h.Session() == old || first.Context().Err() == nil {
			t.Errorf("%s holds by a lost session, or beside %s", h.Path(), first.Path())
		} else {
			e.NoLeftovers(h.Path())
		}
	})
}

func TestMutexDoReportsThatItsNodeWasDeleted(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		err := lock.New(e.Client(), mutexPath).Do(t.Context(), func(ctx context.Context, h *lock.Hold) error {
			sdktest.Is(t, e.Client().Delete(t.Context(), h.Path(), 0), nil)
			<-ctx.Done()
			return nil
		})
		sdktest.Is(t, err, recipes.ErrNodeDeleted)
	})
}

func TestMutexDoUnlocksAfterAPanic(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		defer func() {
			if recover() == nil {
				t.Error("the panic was swallowed")
			}
			e.NoEphemerals()
		}()
		_ = lock.New(e.Client(), mutexPath).Do(t.Context(), func(context.Context, *lock.Hold) error { panic("in the work") })
	})
}

func TestMutexReleaseGoesOnWhenTheConnectionIsBack(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		h := mutexHold(t, c)
		e.Link(c).Partition()
		e.Link(c).Cut()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		sdktest.Is(t, h.Unlock(ctx), context.DeadlineExceeded)
		e.Link(c).Heal()
		e.NoEphemerals()
		sdktest.Is(t, h.Session().Err(), nil)
	})
}

func TestMutexTokensRiseAfterItsParentIsSwept(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		first := mutexHold(t, c)
		sdktest.Is(t, first.Unlock(t.Context()), nil)
		e.NoLeftovers()
		if h := mutexHold(t, c); h.Token() <= first.Token() {
			t.Errorf("the token went from %d to %d", first.Token(), h.Token())
		}
	}, func(cfg *server.Config) { cfg.ContainerCheckInterval = time.Second })
}

func TestMutexHoldSurvivesALeaderKillAndARollingRestart(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		h := mutexHold(t, e.Client())
		next := mutexQueue(t, e, e.Client(), 2)
		leader := e.Server.Leader()
		e.Server.Stop(leader)
		time.Sleep(e.Timeout)
		e.Server.Restart(leader)
		for id := 1; id <= 3; id++ {
			e.Server.Stop(id)
			time.Sleep(time.Second)
			e.Server.Restart(id)
		}
		time.Sleep(e.Timeout)
		sdktest.Is(t, context.Cause(h.Context()), nil)
		e.AwaitChildren(mutexPath, 2)
		sdktest.Is(t, h.Unlock(t.Context()), nil)
		next()
	})
}

func TestMutexHolderOnAnIsolatedMemberStopsBeforeTheNextStarts(t *testing.T) {
	for name, offset := range map[string]int{"leader": 0, "follower": 1} {
		t.Run(name, func(t *testing.T) {
			sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
				isolated := (e.Server.Leader()-1+offset)%3 + 1
				// So short that the member goes on answering for all of it.
				old := mutexHold(t, e.ClientOn(isolated, client.WithSessionTimeout(2*time.Second)))
				next := mutexQueue(t, e, e.ClientOn(isolated%3+1), 2)
				e.Server.Isolate(isolated)
				next()
				sdktest.Is(t, context.Cause(old.Context()), client.ErrLeaseExpired)
			})
		})
	}
}

func TestMutexFindsItsNodeThroughAMemberThatLags(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		leader := e.Server.Leader()
		lagging := leader%3 + 1
		c := e.Server.ClientOn(t, []int{leader, lagging})
		// With one member down, the client has to settle on the other.
		e.Server.Stop(lagging)
		synctest.Wait()
		sdktest.Is(t, c.Ensure(t.Context(), mutexPath), nil)
		e.Server.Restart(lagging)
		time.Sleep(time.Second)
		e.Server.Isolate(lagging)
		e.Server.DropNextReply(c)
		time.AfterFunc(time.Second, func() { e.Server.Rejoin(lagging) })
		h := mutexHold(t, c)
		if names, _, err := c.Children(t.Context(), mutexPath); len(names) != 1 || mutexPath+"/"+names[0] != h.Path() {
			t.Errorf("%s holds, and the line is %q (%v)", h.Path(), names, err)
		}
	})
}
