package election_test

import (
	"context"
	"iter"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

// observe returns a function that starts to wait for the next leader.
func observe(ctx context.Context, t *testing.T, c *client.Client) func() *sdktest.Call[election.Candidate] {
	next, stop := iter.Pull2(election.New(c, "/e").Observe(ctx))
	t.Cleanup(stop)
	return func() *sdktest.Call[election.Candidate] {
		return sdktest.Go(func() (election.Candidate, error) {
			leader, err, _ := next()
			return leader, err
		})
	}
}

func expect(t *testing.T, call *sdktest.Call[election.Candidate], value string, token int64) {
	t.Helper()
	if got := sdktest.Must(call.Wait())(t); string(got.Data) != value || got.Token != token {
		t.Fatalf("observed %q with the token %d, want %q with %d", got.Data, got.Token, value, token)
	}
}

func TestObserveFollowsTheLeaderAndItsValue(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c, watcher := t.Context(), e.Client(), e.Client()
		next := observe(ctx, t, watcher)
		expect(t, next(), "", 0)
		first := win(t, c, "a")
		expect(t, next(), "a", first.Token())
		sdktest.Is(t, first.Set(ctx, []byte("b")), nil)
		expect(t, next(), "b", first.Token())

		call, second := next(), stand(ctx, c, "b")
		e.AwaitChildren("/e", 2)
		sdktest.Is(t, first.Set(ctx, []byte("b")), nil)
		e.Expire(watcher)
		call.Blocked(e) // none of that is news
		sdktest.Is(t, first.Resign(ctx), nil)
		term := sdktest.Must(second.Wait())(t)
		expect(t, call, "b", term.Token())

		sdktest.Is(t, term.Resign(ctx), nil)
		expect(t, next(), "", 0)
		sdktest.Is(t, c.DeleteAll(ctx, "/e"), nil)
		call = next()
		expect(t, call, "c", win(t, c, "c").Token())

		watcher.Close()
		_, err := next().Wait()
		sdktest.Is(t, err, client.ErrClosed)
	})
}

func TestAnObserverSleepsWhileCandidatesComeAndGo(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, watcher := e.Client(), e.Client()
		term := win(t, c, "a")
		next := observe(t.Context(), t, watcher)
		expect(t, next(), "a", term.Token())
		call, before := next(), len(e.Link(watcher).Requests())
		stand(t.Context(), c, "b").Blocked(e)
		if woken := e.Link(watcher).Requests()[before:]; len(woken) > 0 {
			t.Errorf("a new candidate made the observer send %v", woken)
		}
		sdktest.Is(t, term.Set(t.Context(), []byte("z")), nil)
		expect(t, call, "z", term.Token())
	})
}

func TestObserveAndLeaderSurviveAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), s.Client()
		el, ctx := election.New(c, "/e"), s.Arm(c)
		var term *election.Term
		for leader, err := range el.Observe(ctx) {
			if string(leader.Data) == "second" {
				if leader, err = el.Leader(ctx); err == nil && leader.Token != term.Token() {
					t.Errorf("the leader has the token %d, want %d", leader.Token, term.Token())
				}
			}
			switch {
			case err != nil:
				sdktest.Is(t, err, ctx.Err())
				return
			case term == nil:
				term = win(t, other, "first")
			case string(leader.Data) == "first":
				sdktest.Is(t, term.Resign(t.Context()), nil)
				term = win(t, other, "second")
			case string(leader.Data) == "second":
				return
			}
		}
		t.Error("the sequence ended without an error")
	})
}
