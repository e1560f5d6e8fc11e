package recipes_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes"
)

// awaitPresence waits until /up/me has this data and belongs to c's session.
func awaitPresence(t *testing.T, e *sdktest.Env, c *client.Client, data string) {
	t.Helper()
	e.Eventually(func() error {
		if r := read(t, c, "/up/me"); string(r.Data) != data || r.Stat.EphemeralOwner != session(t, c).ID() {
			return fmt.Errorf("got %+v, want %q", r, data)
		}
		return nil
	})
}

func TestAPresenceGetsThroughAnyFault(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), s.Client()
		ctx := s.Arm(c)
		p, err := recipes.Announce(ctx, c, "/up/first", nil) // only this one has a parent to make
		if err == nil {
			err = p.Withdraw(ctx)
		}
		if err == nil {
			p, err = recipes.Announce(ctx, c, "/up/me", []byte("one"))
		}
		if err == nil {
			err = p.Set(ctx, []byte("two"))
			s.Eventually(func() error {
				if r := read(t, other, "/up/me"); string(r.Data) != "two" {
					return fmt.Errorf("got %+v", r)
				}
				return nil
			})
			err = errors.Join(err, p.Withdraw(ctx))
		}
		if err != nil && !errors.Is(err, ctx.Err()) {
			t.Error(err)
		}
		s.NoLeftovers("/up")
	})
}

func TestAPresenceComesBackWithItsLatestData(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, other, ctx := e.Client(), e.Client(), t.Context()
		p := sdktest.Must(recipes.Announce(ctx, c, "/up/me", []byte("one")))(t)
		sdktest.Is(t, p.Set(ctx, []byte("two")), nil)
		sdktest.Is(t, other.DeleteAll(ctx, "/up"), nil)
		awaitPresence(t, e, c, "two")

		// Another session's node stands in for that of an earlier one which lingers.
		e.Link(c).Partition()
		e.Expire(c)
		sdktest.Must(other.Create(ctx, "/up/me", []byte("old"), client.Ephemeral, client.Parents))(t)
		e.Link(c).Heal()
		if r := read(t, c, "/up/me"); string(r.Data) != "old" {
			t.Errorf("the other session's node became %+v", r)
		}
		other.Close()
		awaitPresence(t, e, c, "two")

		c.Close()
		<-p.Done()
		sdktest.Is(t, p.Err(), client.ErrClosed)
	})
}

func TestAPresenceWithdrawnOfflineStaysWithdrawn(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		p := sdktest.Must(recipes.Announce(t.Context(), c, "/up/me", nil))(t)
		e.Link(c).Partition()
		sdktest.Is(t, p.Withdraw(t.Context()), nil)
		e.Link(c).Heal()
		sdktest.Is(t, c.Sync(t.Context()), nil)
		sdktest.Is(t, p.Err(), recipes.ErrReleased)
		e.NoEphemerals()
	})
}

func TestAPresenceLeavesAPersistentNodeAlone(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		sdktest.Is(t, c.Ensure(t.Context(), "/up/me"), nil)
		_, err := recipes.Announce(t.Context(), c, "/up/me", nil)
		sdktest.Is(t, err, client.ErrNodeExists)
		e.AwaitChildren("/up", 1)
	})
}
