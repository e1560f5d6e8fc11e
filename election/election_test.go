package election_test

import (
	"context"
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

func stand(ctx context.Context, c *client.Client, value string) *sdktest.Call[*election.Term] {
	return sdktest.Go(func() (*election.Term, error) { return election.New(c, "/e").Campaign(ctx, []byte(value)) })
}

func win(t *testing.T, c *client.Client, value string) *election.Term {
	t.Helper()
	return sdktest.Must(stand(t.Context(), c, value).Wait())(t)
}

func lead(ctx context.Context, c *client.Client, f func(context.Context, *election.Term) error) *sdktest.Call[bool] {
	return sdktest.Go(func() (bool, error) { return true, election.New(c, "/e").Lead(ctx, []byte("me"), f) })
}

func TestCandidatesLeadInTheOrderInWhichTheyStood(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c, values := t.Context(), e.Client(), []string{"c", "a", "b"}
		el := election.New(c, "/e")
		var calls []*sdktest.Call[*election.Term]
		for i, value := range values {
			calls = append(calls, stand(ctx, e.Client(), value))
			e.AwaitChildren("/e", i+1)
		}
		all := sdktest.Must(el.Candidates(ctx))(t)
		for i, call := range calls {
			term := sdktest.Must(call.Wait())(t)
			leader := sdktest.Must(el.Leader(ctx))(t)
			for _, got := range []election.Candidate{leader, all[i]} {
				if string(got.Data) != values[i] || got.Token != term.Token() || i > 0 && got.Token <= all[i-1].Token {
					t.Errorf("term %d has the token %d, and others see %+v", i, term.Token(), got)
				}
			}
			for _, later := range calls[i+1:] {
				later.Blocked(e)
			}
			sdktest.Is(t, term.Resign(ctx), nil)
			sdktest.Is(t, term.Resign(ctx), nil)
			sdktest.Is(t, context.Cause(term.Context()), recipes.ErrReleased)
		}
		_, err := el.Leader(ctx)
		sdktest.Is(t, err, election.ErrNoLeader)
	})
}

// succeed elects next, and checks that the old term has ended and is fenced off.
func succeed(t *testing.T, old *election.Term, next *client.Client) {
	t.Helper()
	term := win(t, next, "new")
	select {
	case <-old.Context().Done():
	default:
		t.Error("two terms overlap")
	}
	if term.Token() <= old.Token() {
		t.Errorf("the token went from %d to %d", old.Token(), term.Token())
	}
	_, err := next.Txn(t.Context(), old.Guard())
	sdktest.Is(t, err, client.ErrNoNode)
	sdktest.Is(t, old.Set(t.Context(), nil), client.ErrLeaseExpired)
}

func TestACutOffLeaderStopsBeforeTheNextLeads(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		old := win(t, c, "old")
		e.Link(c).Partition()
		succeed(t, old, e.Client())
	})
}

func TestALeaderOnAnIsolatedServerStopsBeforeTheNextLeads(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		member := e.Server.Leader()
		old, next := win(t, e.ClientOn(member), "old"), e.ClientOn(member%3+1)
		e.Server.Isolate(member)
		succeed(t, old, next)
	})
}

func TestATermOutlivesAServerFailover(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		term := win(t, e.Client(), "first")
		rival := stand(t.Context(), e.Client(), "second")
		e.Server.Stop(e.Server.Leader())
		time.Sleep(2 * e.Timeout)
		rival.Blocked(e)
		sdktest.Is(t, term.Set(term.Context(), []byte("still first")), nil)
	})
}

func TestATermSurvivesAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), s.Client()
		first := win(t, other, "first")
		ctx := s.Arm(c)
		call := stand(ctx, c, "second")
		if s.Fault != sdktest.Cancel {
			call.Blocked(s.Env)
		}
		sdktest.Is(t, first.Resign(t.Context()), nil)

		term, err := call.Wait()
		if err == nil {
			if err = term.Set(ctx, []byte("ready")); err == nil && !s.Expires() {
				all := sdktest.Must(election.New(other, "/e").Candidates(t.Context()))(t)
				if len(all) != 1 || string(all[0].Data) != "ready" || all[0].Token != term.Token() {
					t.Errorf("the term has the token %d, and the candidates are %+v", term.Token(), all)
				}
			}
			err = errors.Join(err, term.Resign(ctx))
		}
		if err != nil && (!s.Expires() || !errors.Is(err, client.ErrSessionLost)) {
			sdktest.Is(t, err, ctx.Err())
		}
		s.NoEphemerals()
	})
}

func TestLeadSurvivesAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		ctx, done := s.Arm(c), errors.New("done")
		_, err := lead(ctx, c, func(ctx context.Context, term *election.Term) error {
			if err := term.Set(ctx, []byte("ready")); err != nil {
				return err
			}
			return done
		}).Wait()
		if !errors.Is(err, done) {
			sdktest.Is(t, err, context.Canceled)
			sdktest.Is(t, ctx.Err(), context.Canceled)
		}
		s.NoEphemerals()
	})
}

func TestLeadStandsAgainAfterEachKindOfLoss(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, operator := e.Client(), e.Client()
		losses := []struct {
			cause error
			bring func()
		}{
			{recipes.ErrNodeDeleted, func() { _ = operator.DeleteAll(t.Context(), "/e") }},
			{client.ErrSessionLost, func() { e.Expire(c) }},
			{client.ErrLeaseExpired, e.Link(c).Partition},
			{client.ErrClosed, func() { c.Close() }},
		}
		var token int64
		err := election.New(c, "/e").Lead(t.Context(), nil, func(ctx context.Context, term *election.Term) error {
			if term.Token() <= token {
				t.Errorf("the token went from %d to %d", token, term.Token())
			}
			losses[0].bring()
			<-ctx.Done()
			sdktest.Is(t, context.Cause(ctx), losses[0].cause)
			e.Link(c).Heal()
			token, losses = term.Token(), losses[1:]
			return ctx.Err()
		})
		if sdktest.Is(t, err, client.ErrClosed); len(losses) > 0 {
			t.Errorf("Lead returned with %d losses to go", len(losses))
		}
	})
}

func TestLeadResignsOnlyAfterItsFunctionReturns(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var rival *sdktest.Call[*election.Term]
		sdktest.Is(t, election.New(e.Client(), "/e").Lead(ctx, nil, func(ctx context.Context, term *election.Term) error {
			rival = stand(t.Context(), e.Client(), "rival")
			cancel()
			<-ctx.Done()
			rival.Blocked(e)
			return term.Set(term.Context(), []byte("draining"))
		}), nil)
		sdktest.Must(rival.Wait())(t)
	})
}

func TestANewSessionDoesNotLeadByItsOldNode(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		old := win(t, c, "me")
		rival := stand(t.Context(), e.Client(client.WithSessionTimeout(4*e.Timeout)), "rival")
		e.AwaitChildren("/e", 2)
		e.Server.Stop()
		time.Sleep(2 * e.Timeout) // c gives its session up, and the restart renews it
		e.Server.Restart()
		again := stand(t.Context(), c, "me")
		term := sdktest.Must(rival.Wait())(t)
		again.Blocked(e)
		sdktest.Is(t, old.Context().Err(), context.Canceled)
		sdktest.Is(t, term.Resign(t.Context()), nil)
		sdktest.Must(again.Wait())(t)
	})
}

func TestALostTermIsNotResumed(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		old := win(t, c, "me")
		rival := stand(t.Context(), e.Client(), "rival")
		e.AwaitChildren("/e", 2)
		e.Link(c).Partition()
		<-old.Context().Done()
		again := stand(t.Context(), c, "me")
		e.Link(c).Heal()
		again.Blocked(e)
		sdktest.Is(t, old.Resign(t.Context()), nil)
		term := sdktest.Must(rival.Wait())(t)
		again.Blocked(e)
		sdktest.Is(t, term.Resign(t.Context()), nil)
		sdktest.Must(again.Wait())(t)
	})
}

func TestALeaderLatchNodeIsNamedAsCuratorsAndNeverChanges(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		el := election.New(e.Client(), "/e", election.WithMarker(recipes.LatchMarker))
		term := sdktest.Must(el.Campaign(t.Context(), []byte("go")))(t)
		if name := e.AwaitChildren("/e", 1)[0]; !regexp.MustCompile(`^_c_[-0-9a-f]{36}-latch-\d{10}$`).MatchString(name) {
			t.Errorf("the node is %s", name)
		}
		sdktest.Is(t, term.Set(t.Context(), nil), recipes.ErrLatchData)
	})
}

func TestBadInputIsRefused(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		el := election.New(c, "no-slash")
		sdktest.Is(t, el.Lead(ctx, nil, nil), client.ErrInvalidPath)
		_, err := el.Leader(ctx)
		sdktest.Is(t, err, client.ErrInvalidPath)
		_, err = el.Candidates(ctx)
		sdktest.Is(t, err, client.ErrInvalidPath)
		for _, err = range el.Observe(ctx) {
			sdktest.Is(t, err, client.ErrInvalidPath)
		}

		huge := make([]byte, 1<<20)
		sdktest.Is(t, election.New(c, "/e").Lead(ctx, huge, nil), client.ErrTooLarge)
		term := win(t, c, "small")
		sdktest.Is(t, term.Set(ctx, huge), client.ErrTooLarge)
		sdktest.Is(t, term.Context().Err(), nil)
	})
}
