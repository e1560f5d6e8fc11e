package group_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes/group"
)

// A referee runs members of the split at /s, and fails the test if a partition has two owners.
type referee struct {
	t        *testing.T
	e        *sdktest.Env
	overlaps bool // is allowed, since a session is expired ahead of its lease

	mu     sync.Mutex
	latest map[string]ownership
}

type ownership struct {
	*group.Partition
	id string
}

func newReferee(t *testing.T, e *sdktest.Env) *referee {
	return &referee{t: t, e: e, latest: map[string]ownership{}}
}

// run starts a member whose partitions are the letters of list, and returns a function that stops it.
func (r *referee) run(ctx context.Context, c *client.Client, id, list string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	call := sdktest.Go(func() (bool, error) {
		return true, group.NewSplit(c, "/s", strings.Split(list, "")).Run(ctx, id, func(ctx context.Context, p *group.Partition) error {
			r.admit(ownership{p, id})
			<-ctx.Done()
			return ctx.Err()
		})
	})
	stop = func() {
		cancel()
		if _, err := call.Wait(); !errors.Is(err, context.Canceled) {
			r.t.Errorf("Run returned %v", err)
		}
	}
	r.t.Cleanup(stop)
	return stop
}

func (r *referee) admit(next ownership) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last, ok := r.latest[next.Name]
	if ok && !r.overlaps && (last.Context().Err() == nil || last.Token() >= next.Token()) {
		r.t.Errorf("%s went from %s (token %d, %v) to %s (token %d)", next.Name, last.id, last.Token(), last.Context().Err(), next.id, next.Token())
	}
	if !ok || next.Token() > last.Token() {
		r.latest[next.Name] = next
	}
}

// await waits until the members own this many partitions each, and returns the owners.
func (r *referee) await(want map[string]int) (owners map[string]string) {
	r.t.Helper()
	r.e.Eventually(func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		got := map[string]int{}
		owners = map[string]string{}
		for name, o := range r.latest {
			if o.Context().Err() == nil {
				got[o.id]++
				owners[name] = o.id
			}
		}
		if !maps.Equal(got, want) {
			return fmt.Errorf("the shares are %v, want %v", got, want)
		}
		return nil
	})
	return owners
}

func TestPartitionsFollowTheLiveMembers(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		a, b, c := e.Client(), e.Client(), e.Client()
		ctx, r := t.Context(), newReferee(t, e)
		stopA := r.run(ctx, a, "a", "pqrstu")
		r.await(map[string]int{"a": 6})
		stopB := r.run(ctx, b, "b", "utsrqpp")
		stopC := r.run(ctx, c, "c", "pqrstu")
		r.await(map[string]int{"a": 2, "b": 2, "c": 2})

		e.Link(b).Partition()
		want := r.await(map[string]int{"a": 3, "c": 3})
		if got := sdktest.Must(group.NewSplit(a, "/s", strings.Split("pqrstuv", "")).Owners(ctx))(t); !maps.Equal(got, want) {
			t.Errorf("Owners gives %v, want %v", got, want)
		}
		e.Link(b).Heal()
		r.await(map[string]int{"a": 2, "b": 2, "c": 2})
		stopA()
		r.await(map[string]int{"b": 3, "c": 3})
		stopB()
		stopC()
		e.NoEphemerals()
	})
}

func TestAnOwnerOnAnIsolatedServerStopsBeforeTheNextOwns(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		member := e.Server.Leader()
		a, b := e.ClientOn(member), e.ClientOn(member%3+1)
		r := newReferee(t, e)
		r.run(t.Context(), a, "a", "pqrs")
		r.run(t.Context(), b, "b", "pqrs")
		r.await(map[string]int{"a": 2, "b": 2})
		e.Server.Isolate(member)
		r.await(map[string]int{"b": 4})
		e.Server.Rejoin(member)
		r.await(map[string]int{"a": 2, "b": 2})
	})
}

func TestTheListOfPartitionsCanChangeOneMemberAtATime(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		a, b := e.Client(), e.Client()
		ctx, r := t.Context(), newReferee(t, e)
		stopA := r.run(ctx, a, "a", "pqr")
		r.await(map[string]int{"a": 3})
		r.run(ctx, b, "b", "qrst")
		r.await(map[string]int{"a": 3, "b": 2})
		stopA()
		r.await(map[string]int{"b": 4})
		r.run(ctx, a, "a", "qrst")
		r.await(map[string]int{"a": 2, "b": 2})
	})
}

func TestTheNextOwnerWaitsUntilTheLastHasFinished(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, other := e.Client(), e.Client()
		started, moved, finish := make(chan bool, 2), make(chan *group.Partition, 2), make(chan bool)
		sdktest.Go(func() (bool, error) {
			return true, group.NewSplit(c, "/s", []string{"p", "q"}).Run(t.Context(), "a", func(ctx context.Context, p *group.Partition) error {
				started <- true
				if <-ctx.Done(); errors.Is(context.Cause(ctx), group.ErrMoved) {
					moved <- p
					<-finish
				}
				return nil
			})
		})
		<-started
		<-started
		owned := errors.New("owned")
		next := sdktest.Go(func() (bool, error) {
			return true, group.NewSplit(other, "/s", []string{"p", "q"}).Run(t.Context(), "b", func(context.Context, *group.Partition) error { return owned })
		})
		p := <-moved
		next.Blocked(e)
		sdktest.Must(c.Txn(p.Context(), p.Guard()))(t)
		close(finish)
		_, err := next.Wait()
		sdktest.Is(t, err, owned)
		_, err = c.Txn(t.Context(), p.Guard())
		sdktest.Is(t, err, client.ErrNoNode)
		<-started // b has failed, and so left
	})
}

func TestAFunctionThatReturnsNilKeepsItsPartition(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, calls := e.Client(), make(chan *group.Partition, 2)
		run := sdktest.Go(func() (bool, error) {
			return true, group.NewSplit(c, "/s", []string{"p"}).Run(t.Context(), "a", func(_ context.Context, p *group.Partition) error {
				calls <- p
				return nil
			})
		})
		p := <-calls
		run.Blocked(e)
		sdktest.Must(c.Txn(p.Context(), p.Guard()))(t)

		sdktest.Is(t, c.Delete(t.Context(), p.Guard().Path(), client.AnyVersion), nil)
		if again := <-calls; again.Token() <= p.Token() {
			t.Errorf("after a loss the token went from %d to %d", p.Token(), again.Token())
		}
		c.Close()
		_, err := run.Wait()
		sdktest.Is(t, err, client.ErrClosed)
	})
}

func TestASplitSurvivesAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		a, b := s.Client(), s.Client()
		r := newReferee(t, s.Env)
		r.overlaps = s.Expires()
		stopA := r.run(t.Context(), a, "a", "pq")
		r.await(map[string]int{"a": 2})

		ctx := s.Arm(b)
		stopB := r.run(ctx, b, "b", "pq")
		s.Eventually(func() error {
			owners, _ := group.NewSplit(a, "/s", []string{"p", "q"}).Owners(t.Context())
			if owners["p"] != "b" && owners["q"] != "b" && ctx.Err() == nil {
				return errors.New("b owns nothing")
			}
			return nil
		})
		if s.Fault != sdktest.Cancel {
			r.await(map[string]int{"a": 1, "b": 1})
		}
		stopB()
		r.await(map[string]int{"a": 2})
		stopA()
		s.NoEphemerals()
	})
}

func TestNoPartitionHasTwoOwnersUnderRandomFaults(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		const list = "abcdefghijkl"
		ids, clients := []string{"w", "x", "y", "z"}, []*client.Client{e.Client(), e.Client(), e.Client(), e.Client()}
		r, random := newReferee(t, e), rand.New(rand.NewPCG(1, 2))
		var stops []func()
		for i, c := range clients {
			stops = append(stops, r.run(t.Context(), c, ids[i], list))
		}
		for range 20 {
			i := random.IntN(len(clients))
			switch l := e.Link(clients[i]); random.IntN(6) {
			case 0, 1:
				l.Partition()
				time.AfterFunc(time.Duration(random.Int64N(int64(2*e.Timeout))), l.Heal)
			case 2:
				l.DropNextReply()
			case 3:
				e.Server.Restart(e.Server.Leader())
			default:
				stops[i]()
				stops[i] = r.run(t.Context(), clients[i], ids[i], list)
			}
			time.Sleep(time.Duration(random.Int64N(int64(e.Timeout / 2))))
		}
		time.Sleep(2 * e.Timeout)
		r.await(map[string]int{"w": 3, "x": 3, "y": 3, "z": 3})
	})
}
