package barrier_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/barrier"
	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes"
)

// arrive starts an Enter, which must succeed unless the test ends.
func arrive(t *testing.T, c *client.Client, parties int) <-chan *barrier.Round {
	entered := make(chan *barrier.Round, 1)
	go func() {
		round, err := barrier.NewDouble(c, "/b", parties).Enter(t.Context())
		if err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
		entered <- round
	}()
	return entered
}

func pair(t *testing.T, a, b *client.Client) (*barrier.Round, *barrier.Round) {
	first, second := arrive(t, a, 2), arrive(t, b, 2)
	return <-first, <-second
}

func TestNobodyEntersOrLeavesEarlyRoundAfterRound(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		const parties, rounds = 5, 8
		var arrived, finished [rounds]atomic.Int32
		var wg sync.WaitGroup
		for range parties {
			b := barrier.NewDouble(e.Client(), "/b", parties)
			wg.Go(func() {
				for i := range rounds {
					arrived[i].Add(1)
					err := phase(t.Context(), b, func() error {
						defer finished[i].Add(1)
						if n := arrived[i].Load(); n != parties {
							return fmt.Errorf("entered with %d", n)
						}
						return nil
					})
					if n := finished[i].Load(); err != nil || n != parties {
						t.Errorf("round %d: left with %d finished: %v", i, n, err)
					}
				}
			})
		}
		wg.Wait()
		e.NoLeftovers("/b")
	})
}

func TestACrowdIsSplitIntoRounds(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		entered := make(chan error, 14)
		b := barrier.NewDouble(e.Client(), "/b", 3)
		for range cap(entered) {
			go func() { entered <- phase(t.Context(), b, func() error { return nil }) }()
		}
		for range 12 {
			sdktest.Is(t, <-entered, nil)
		}
		e.AwaitChildren("/b", 2)
		wantBlocked(t, e, entered)
	})
}

func TestRoundsDoNotMixWhileASlowPartyIsLeaving(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		quick, slow := pair(t, c, c)
		left := start(ctx, quick.Leave)
		third := arrive(t, c, 2)
		e.AwaitChildren("/b", 3)
		wantBlocked(t, e, third)

		// The second round begins and ends inside the first.
		fourth := arrive(t, c, 2)
		other := start(ctx, (<-third).Leave)
		sdktest.Is(t, (<-fourth).Leave(ctx), nil)
		sdktest.Is(t, <-other, nil)
		wantBlocked(t, e, left)

		fifth := arrive(t, c, 2)
		sdktest.Is(t, slow.Leave(ctx), nil)
		sdktest.Is(t, <-left, nil)
		wantBlocked(t, e, fifth)
		if slow.Leave(ctx) == nil {
			t.Error("a second Leave succeeded")
		}
	})
}

func TestAPartyThatTimesOutNoLongerCounts(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, other := e.Client(), e.Client()
		sdktest.Is(t, c.Ensure(t.Context(), "/b"), nil)
		e.Link(c).SetDelay(10 * time.Millisecond)
		// The time runs out during each request in turn, and then during the wait.
		for patience := 5 * time.Millisecond; patience < 50*time.Millisecond; patience += 10 * time.Millisecond {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			_, err := barrier.NewDouble(c, "/b", 2).Enter(ctx)
			cancel()
			sdktest.Is(t, err, context.DeadlineExceeded)
			// A request that is still on its way arrives before this one.
			if names, _, _ := c.Children(t.Context(), "/b"); len(names) > 0 {
				t.Fatalf("after %v, %v is still there", patience, names)
			}
		}
		wantBlocked(t, e, arrive(t, other, 2))
	})
}

func TestAWaiterCountsOnceWhateverWakesIt(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c, other := t.Context(), e.Client(), e.Client()
		first := arrive(t, c, 2)
		for _, disturb := range []func(node string){
			func(string) { e.Link(c).Cut() },
			func(string) { e.Expire(c) },
			func(node string) { sdktest.Is(t, other.Delete(ctx, node, client.AnyVersion), nil) },
		} {
			disturb("/b/" + e.AwaitChildren("/b", 1)[0])
			sdktest.Is(t, c.Sync(ctx), nil)
			e.AwaitChildren("/b", 1)
			wantBlocked(t, e, first)
		}
		second := arrive(t, other, 2)
		left := start(ctx, (<-first).Leave)
		sdktest.Is(t, (<-second).Leave(ctx), nil)
		sdktest.Is(t, <-left, nil)
	})
}

func TestAPartyThatDropsOutBreaksOnlyItsRound(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, a, b := t.Context(), e.Client(), e.Client()
		for _, drop := range []func(*barrier.Round){
			(*barrier.Round).Abandon,
			func(r *barrier.Round) {
				e.Expire(b)
				sdktest.Is(t, r.Leave(ctx), client.ErrSessionLost)
			},
		} {
			stays, goes := pair(t, a, b)
			left := start(ctx, stays.Leave)
			wantBlocked(t, e, left)
			drop(goes)
			sdktest.Is(t, <-left, barrier.ErrBroken)
		}
		first, second := pair(t, a, b)
		left := start(ctx, first.Leave)
		sdktest.Is(t, second.Leave(ctx), nil)
		sdktest.Is(t, <-left, nil)
	})
}

func TestAPartyWhoseNodeIsDeletedIsTold(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		round := <-arrive(t, c, 1)
		sdktest.Is(t, c.DeleteAll(t.Context(), "/b"), nil)
		sdktest.Is(t, round.Leave(t.Context()), recipes.ErrNodeDeleted)
	})
}

func TestPartiesMustAgreeOnTheSize(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		first := arrive(t, c, 2)
		e.AwaitChildren("/b", 1)
		for _, parties := range []int{1, 12} {
			_, err := barrier.NewDouble(c, "/b", parties).Enter(t.Context())
			sdktest.Is(t, err, barrier.ErrSizeMismatch)
		}
		wantBlocked(t, e, first)
		<-arrive(t, c, 2)
		<-first
		<-arrive(t, c, 1) // the next round may have another size
	})
}

func TestDoubleAtEveryStep(t *testing.T) {
	for name, waitingFirst := range map[string]bool{"first": false, "last": true} {
		t.Run(name, func(t *testing.T) {
			sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
				c, o := s.Client(), s.Client()
				var working, done atomic.Bool

				// The partner takes part in rounds for as long as there are any.
				ctx, stop := context.WithCancel(t.Context())
				partner := func(ctx context.Context) error {
					for {
						err := phase(ctx, barrier.NewDouble(o, "/b", 2), func() error { working.Store(true); return nil })
						if err == nil && !done.Load() {
							return errors.New("the partner completed a round alone")
						}
						if err != nil && !errors.Is(err, barrier.ErrBroken) {
							return err
						}
					}
				}
				var stopped <-chan error
				if waitingFirst {
					stopped = start(ctx, partner)
					s.AwaitChildren("/b", 1)
				}
				result := start(s.Arm(c), func(ctx context.Context) error {
					return phase(ctx, barrier.NewDouble(c, "/b", 2), func() error { done.Store(true); return nil })
				})
				if !waitingFirst {
					if settle(s.Env); done.Load() {
						t.Error("the party entered alone")
					}
					stopped = start(ctx, partner)
				}
				err := <-result
				s.Disarm()
				switch {
				case err == nil && !working.Load():
					t.Error("the party left before its partner had worked")
				case err != nil && !cancelled(s, err) && (!s.Expires() || !errors.Is(err, client.ErrSessionLost)):
					t.Error(err)
				}
				stop()
				sdktest.Is(t, <-stopped, context.Canceled)
				s.NoLeftovers("/b")
			})
		})
	}
}
