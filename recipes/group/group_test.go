package group_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes"
	"github.com/paddock-zk/paddock/recipes/group"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

func join(t *testing.T, c *client.Client, id, data string) *group.Membership {
	t.Helper()
	return sdktest.Must(group.New(c, "/g").Join(t.Context(), id, []byte(data)))(t)
}

func describe(mark string, members []group.Member) string {
	var text strings.Builder
	for _, m := range members {
		fmt.Fprintf(&text, "%s%s=%s ", mark, m.ID, m.Data)
	}
	return text.String()
}

func awaitMembers(e *sdktest.Env, c *client.Client, want string) {
	e.Eventually(func() error {
		members, err := group.New(c, "/g").Members(context.Background())
		if got := strings.TrimSpace(describe("", members)); err == nil && got != want {
			err = fmt.Errorf("the members are %q, want %q", got, want)
		}
		return err
	})
}

// observe returns a function that checks the next change: who left (-), joined
// (+) or was updated (~), and after a bar the members.
func observe(t *testing.T, c *client.Client) func(want string) {
	next, stop := iter.Pull2(group.New(c, "/g").Observe(t.Context()))
	t.Cleanup(stop)
	return func(want string) {
		t.Helper()
		change := sdktest.Must(sdktest.Go(func() (group.Change, error) {
			change, err, _ := next()
			return change, err
		}).Wait())(t)
		got := describe("-", change.Left) + describe("+", change.Joined) + describe("~", change.Updated) + "| " + describe("", change.Members)
		if got = strings.TrimSpace(got); got != want {
			t.Fatalf("the change is %q, want %q", got, want)
		}
	}
}

func TestObserveReportsJoinsUpdatesAndLeaves(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c, other := t.Context(), e.Client(), e.Client()
		expect := observe(t, e.Client())
		expect("|")
		b := join(t, c, "b", "1")
		expect("+b=1 | b=1")
		join(t, other, "a", "2")
		expect("+a=2 | a=2 b=1")
		sdktest.Is(t, b.Set(ctx, []byte("3")), nil)
		expect("~b=3 | a=2 b=3")
		observe(t, c)("+a=2 +b=3 | a=2 b=3")
		sdktest.Is(t, b.Leave(ctx), nil)
		expect("-b=3 | a=2")
		sdktest.Is(t, b.Err(), recipes.ErrReleased)
		other.Close()
		expect("-a=2 |")
		sdktest.Is(t, c.DeleteAll(ctx, "/g"), nil)
		join(t, c, "c", "4")
		expect("+c=4 | c=4")
	})
}

func TestChangesDuringAnOutageAreMerged(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, watcher := e.Client(), e.Client()
		a, b := join(t, c, "a", "1"), join(t, c, "b", "1")
		expect := observe(t, watcher)
		expect("+a=1 +b=1 | a=1 b=1")
		e.Link(watcher).Partition()
		e.Expire(watcher)
		sdktest.Is(t, errors.Join(a.Leave(t.Context()), b.Set(t.Context(), []byte("2")), join(t, c, "c", "1").Leave(t.Context())), nil)
		join(t, c, "a", "1")
		e.Link(watcher).Heal()
		expect("-a=1 +a=1 ~b=2 | a=1 b=2")
	})
}

func TestObserveOutlastsTheRetryPolicy(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, watcher := e.Client(), e.Client()
		expect, l := observe(t, watcher), e.Link(watcher)
		expect("|")
		l.BeforeRequest(1, l.Partition)
		time.AfterFunc(3*e.Timeout, l.Heal)
		join(t, c, "a", "1")
		expect("+a=1 | a=1")
	})
}

func TestAMemberComesBackWithItsLatestPayloadUnlessItLeft(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, watcher := e.Client(), e.Client()
		stays, leaves := join(t, c, "stays", "old"), join(t, c, "leaves", "old")
		e.Link(c).Partition()
		awaitMembers(e, watcher, "")
		ended, cancel := context.WithCancel(t.Context())
		cancel()
		sdktest.Is(t, stays.Set(ended, []byte("new")), context.Canceled)
		_ = leaves.Leave(ended)
		e.Link(c).Heal()
		<-leaves.Done()
		awaitMembers(e, watcher, "stays=new")
	})
}

func TestJoinWaitsForAnotherSessionWithItsID(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		crashed, c := e.Client(), e.Client()
		join(t, crashed, "a", "old")
		call := sdktest.Go(func() (*group.Membership, error) { return group.New(c, "/g").Join(t.Context(), "a", []byte("new")) })
		call.Blocked(e)
		e.Link(crashed).Partition()
		sdktest.Must(call.Wait())(t)
		awaitMembers(e, c, "a=new")
	})
}

func TestAMembershipSurvivesAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, watcher := s.Client(), s.Client()
		ctx := s.Arm(c)
		m, err := group.New(c, "/g").Join(ctx, "a", []byte("1"))
		if err == nil {
			awaitMembers(s.Env, watcher, "a=1")
			err = m.Set(ctx, []byte("2"))
			awaitMembers(s.Env, watcher, "a=2")
			err = errors.Join(err, m.Leave(ctx))
			<-m.Done()
		}
		if err != nil {
			sdktest.Is(t, err, ctx.Err())
		}
		s.NoEphemerals()
	})
}

func TestObserveSurvivesAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), s.Client()
		a := join(t, other, "a", "1")
		ctx, story := s.Arm(c), ""
		for change, err := range group.New(c, "/g").Observe(ctx) {
			if err != nil {
				sdktest.Is(t, err, ctx.Err())
				return
			}
			switch story += describe("+", change.Joined) + describe("~", change.Updated) + describe("-", change.Left); story {
			case "+a=1 ":
				sdktest.Is(t, a.Set(t.Context(), []byte("2")), nil)
			case "+a=1 ~a=2 ":
				sdktest.Is(t, a.Leave(t.Context()), nil)
			case "+a=1 ~a=2 -a=2 ":
				return
			default:
				t.Fatalf("observed %q", story)
			}
		}
		t.Error("the sequence ended without an error")
	})
}

func TestBadInputIsRefused(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		for _, name := range []string{"", ".", "..", "a/b", "a\x00"} {
			_, err := group.New(c, "/g").Join(ctx, name, nil)
			sdktest.Is(t, err, client.ErrInvalidPath)
			sdktest.Is(t, group.NewSplit(c, "/s", []string{"p"}).Run(ctx, name, nil), client.ErrInvalidPath)
			sdktest.Is(t, group.NewSplit(c, "/s", []string{name}).Run(ctx, "a", nil), client.ErrInvalidPath)
			_, err = group.NewSplit(c, "/s", []string{name}).Owners(ctx)
			sdktest.Is(t, err, client.ErrInvalidPath)
		}
		for _, path := range []string{"", "g", "/g/"} {
			_, err := group.New(c, path).Join(ctx, "a", nil)
			sdktest.Is(t, err, client.ErrInvalidPath)
			_, err = group.New(c, path).Members(ctx)
			sdktest.Is(t, err, client.ErrInvalidPath)
			sdktest.Is(t, group.NewSplit(c, path, nil).Run(ctx, "a", nil), client.ErrInvalidPath)
		}
		_, err := group.New(c, "/g").Join(ctx, "a", make([]byte, 1<<20))
		sdktest.Is(t, err, client.ErrTooLarge)
		e.NoLeftovers()
	})
}
