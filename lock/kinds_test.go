package lock_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/lock"
)

// A held is a Hold or a MultiHold.
type held interface {
	Context() context.Context
	Unlock(context.Context) error
}

// take acquires, and stops the test if it cannot.
func take[H held](t *testing.T, acquire func(context.Context) (H, error)) H {
	t.Helper()
	return sdktest.Must(acquire(t.Context()))(t)
}

// start acquires in the background.
func start[H held](ctx context.Context, acquire func(context.Context) (H, error)) *sdktest.Call[H] {
	return sdktest.Go(func() (H, error) { return acquire(ctx) })
}

// refuse stops the test unless acquire fails with want.
func refuse[H held](t *testing.T, acquire func(context.Context) (H, error), want error) {
	t.Helper()
	_, err := acquire(t.Context())
	sdktest.Is(t, err, want)
}

// A locker takes a lock at /l for a client.
type locker func(context.Context, *client.Client) (held, error)

func (l locker) on(c *client.Client) func(context.Context) (held, error) {
	return func(ctx context.Context) (held, error) { return l(ctx, c) }
}

// A kind is a way to lock /l, which it takes this many rivals to keep waiting.
type kind struct {
	mine, rival locker
	rivals      int
}

var kinds = func() map[string]kind {
	write := func(ctx context.Context, c *client.Client) (held, error) { return lock.NewRW(c, "/l").Lock(ctx) }
	read := func(ctx context.Context, c *client.Client) (held, error) { return lock.NewRW(c, "/l").RLock(ctx) }
	permit := func(ctx context.Context, c *client.Client) (held, error) {
		return lock.NewSemaphore(c, "/l", 2).Lock(ctx)
	}
	mutex := func(ctx context.Context, c *client.Client) (held, error) { return lock.New(c, "/l").Lock(ctx) }
	multi := func(ctx context.Context, c *client.Client) (held, error) {
		return lock.NewMulti(c, []string{"/l", "/k"}).Lock(ctx)
	}
	return map[string]kind{
		"writer": {write, read, 1}, "reader": {read, write, 1}, "semaphore": {permit, permit, 2}, "multi": {multi, mutex, 1},
	}
}()

func TestWaitAndReleaseSurviveAFaultAtEveryStep(t *testing.T) {
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
				c, other := s.Client(), s.Client()
				var rivals []held
				for range k.rivals {
					rivals = append(rivals, take(t, k.rival.on(other)))
				}
				ctx := s.Arm(c)
				call := start(ctx, k.mine.on(c))
				s.Eventually(func() error {
					if line, _ := lock.List(t.Context(), other, "/l"); len(line) <= k.rivals && ctx.Err() == nil {
						return errors.New("nobody waits")
					}
					return nil
				})
				if s.Fault != sdktest.Cancel {
					call.Blocked(s.Env)
				}
				sdktest.Is(t, rivals[0].Unlock(t.Context()), nil)

				h, err := call.Wait()
				if err == nil {
					if !s.Expires() {
						sdktest.Is(t, h.Context().Err(), nil)
						s.AwaitChildren("/l", k.rivals)
					}
					err = h.Unlock(ctx)
				}
				if err != nil {
					sdktest.Is(t, err, ctx.Err())
				}
				s.Disarm()

				// Every permit is still there.
				rivals[0] = take(t, k.rival.on(other))
				for _, h := range rivals {
					sdktest.Is(t, h.Unlock(t.Context()), nil)
				}
				s.NoEphemerals()
			})
		})
	}
}

func TestACutOffHolderStopsBeforeTheNextHolds(t *testing.T) {
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
				c, other := e.Client(), e.Client()
				h := take(t, k.mine.on(c))
				for range k.rivals - 1 {
					take(t, k.rival.on(other))
				}
				e.Link(c).Partition()
				take(t, k.rival.on(other))
				select {
				case <-h.Context().Done():
					sdktest.Is(t, context.Cause(h.Context()), client.ErrLeaseExpired)
				default:
					t.Error("two hold at once")
				}
			})
		})
	}
}

func TestAWaiterThatLostItsNodeDoesNotWinByIt(t *testing.T) {
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
				c, other := e.Client(), e.Client()
				var first held
				for range k.rivals {
					first = take(t, k.rival.on(other))
				}
				mine := start(t.Context(), k.mine.on(c))
				e.AwaitChildren("/l", k.rivals+1)
				mine.Blocked(e)
				later := start(t.Context(), k.rival.on(other))
				e.AwaitChildren("/l", k.rivals+2)
				line := sdktest.Must(lock.List(t.Context(), other, "/l"))(t)
				sdktest.Is(t, other.Delete(t.Context(), line[k.rivals].Path, client.AnyVersion), nil)

				sdktest.Is(t, first.Unlock(t.Context()), nil)
				h := sdktest.Must(later.Wait())(t)
				mine.Blocked(e)
				sdktest.Is(t, h.Unlock(t.Context()), nil)
				sdktest.Must(mine.Wait())(t)
			})
		})
	}
}

// Eight clients contend while their connections break and their leader is replaced.
func TestLimitsHoldUnderRandomFaults(t *testing.T) {
	for name, k := range kinds {
		t.Run(name, func(t *testing.T) {
			sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
				ctx, cancel := context.WithCancel(t.Context())
				var workers sync.WaitGroup
				defer workers.Wait()
				defer cancel()

				var mu sync.Mutex
				holds := map[held]bool{} // true for k.mine
				var turns atomic.Int64
				admit := func(h held, mine bool) {
					mu.Lock()
					defer mu.Unlock()
					holds[h] = mine
					live := map[bool]int{}
					for h, mine := range holds {
						if h.Context().Err() == nil {
							live[mine]++
						} else {
							delete(holds, h)
						}
					}
					if live[true] > 0 && live[true]+live[false] > k.rivals && (name != "reader" || live[false] > 0) {
						t.Errorf("%d and %d rivals hold at once", live[true], live[false])
					}
				}

				var clients []*client.Client
				for i := range 8 {
					c, acquire := e.Client(), []locker{k.mine, k.rival}[i%2]
					clients = append(clients, c)
					workers.Go(func() {
						for h, err := acquire(ctx, c); err == nil; h, err = acquire(ctx, c) {
							admit(h, i%2 == 0)
							turns.Add(1)
							time.Sleep(time.Duration(i+1) * e.Timeout / 20)
							_ = h.Unlock(ctx)
						}
					})
				}
				random := rand.New(rand.NewPCG(1, uint64(len(name))))
				for round := range 6 {
					l := e.Link(clients[random.IntN(len(clients))])
					l.Partition()
					e.Link(clients[random.IntN(len(clients))]).DropNextReply()
					if round == 3 {
						e.Server.Restart(e.Server.Leader())
					}
					time.Sleep(time.Duration(random.Int64N(int64(2 * e.Timeout))))
					l.Heal()
				}
				enough := turns.Load() + 10
				e.Eventually(func() error {
					if turns.Load() < enough {
						return errors.New("the line has stopped")
					}
					return nil
				})
			})
		})
	}
}
