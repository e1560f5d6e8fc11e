package lock_test

import (
	"context"
	"regexp"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/recipes"
)

func TestReadersShareAndDoNotOvertakeAWriter(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, rw := t.Context(), lock.NewRW(e.Client(), "/l")
		first, second := take(t, rw.RLock), take(t, rw.TryRLock)
		refuse(t, rw.TryLock, lock.ErrLocked)
		writer := start(ctx, rw.Lock)
		e.AwaitChildren("/l", 3)
		refuse(t, rw.TryRLock, lock.ErrLocked)
		late := []*sdktest.Call[*lock.Hold]{start(ctx, rw.RLock), start(ctx, rw.RLock)}
		e.AwaitChildren("/l", 5)

		sdktest.Is(t, second.Unlock(ctx), nil)
		writer.Blocked(e)
		sdktest.Is(t, first.Unlock(ctx), nil)
		w := sdktest.Must(writer.Wait())(t)
		late[0].Blocked(e)
		sdktest.Is(t, w.Unlock(ctx), nil)
		for _, call := range late {
			if r := sdktest.Must(call.Wait())(t); r.Token() <= w.Token() || w.Token() <= second.Token() {
				t.Errorf("the tokens %d, %d and %d do not rise", second.Token(), w.Token(), r.Token())
			}
		}
	})
}

func TestAReaderGoesOnWhenTheWaitingWriterGivesUp(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		rw := lock.NewRW(e.Client(), "/l")
		take(t, rw.RLock)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		start(ctx, rw.Lock)
		e.AwaitChildren("/l", 2)
		reader := start(t.Context(), rw.RLock)
		reader.Blocked(e)
		cancel()
		sdktest.Must(reader.Wait())(t)
	})
}

func TestDowngradeAdmitsReadersAndKeepsAWaitingWriterOut(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		rw, other := lock.NewRW(c, "/l"), lock.NewRW(e.Client(), "/l")
		w := take(t, rw.Lock)
		reader := start(ctx, other.RLock)
		e.AwaitChildren("/l", 2)
		writer := start(ctx, other.Lock)
		e.AwaitChildren("/l", 3)

		r := sdktest.Must(rw.Downgrade(w.Context(), w))(t)
		sdktest.Is(t, context.Cause(w.Context()), recipes.ErrReleased)
		if r.Token() != w.Token() {
			t.Errorf("the token went from %d to %d", w.Token(), r.Token())
		}
		_, err := c.Txn(ctx, w.Guard())
		sdktest.Is(t, err, client.ErrNoNode)
		sdktest.Is(t, sdktest.Must(reader.Wait())(t).Unlock(ctx), nil)
		sdktest.Is(t, w.Unlock(ctx), nil) // as a deferred call would
		writer.Blocked(e)
		sdktest.Must(c.Txn(r.Context(), r.Guard()))(t)
		sdktest.Is(t, r.Unlock(ctx), nil)
		sdktest.Must(writer.Wait())(t)
	})
}

func TestDowngradeSurvivesAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		rw := lock.NewRW(c, "/l")
		w := take(t, rw.Lock)
		writer := start(t.Context(), lock.NewRW(s.Client(), "/l").Lock)
		s.AwaitChildren("/l", 2)

		ctx := s.Arm(c)
		r, err := rw.Downgrade(ctx, w)
		s.Disarm()
		switch {
		case s.Expires():
			if err != nil {
				sdktest.Is(t, err, client.ErrSessionLost)
			}
		case err != nil:
			sdktest.Is(t, err, ctx.Err())
		default:
			writer.Blocked(s.Env)
			sdktest.Must(c.Txn(r.Context(), r.Guard()))(t)
		}
		if err == nil {
			sdktest.Is(t, r.Unlock(t.Context()), nil)
		}
		sdktest.Is(t, sdktest.Must(writer.Wait())(t).Unlock(t.Context()), nil)
		s.NoEphemerals()
	})
}

func TestDowngradeNeedsALiveWriteHold(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		rw := lock.NewRW(c, "/l")
		downgrade := func(h *lock.Hold, want error) {
			t.Helper()
			_, err := rw.Downgrade(ctx, h)
			sdktest.Is(t, err, want)
		}
		for _, h := range []*lock.Hold{take(t, rw.RLock), take(t, lock.NewRW(c, "/other").Lock)} {
			downgrade(h, lock.ErrNotWriter)
			sdktest.Is(t, h.Context().Err(), nil)
			sdktest.Is(t, h.Unlock(ctx), nil)
		}
		h := take(t, rw.Lock)
		sdktest.Is(t, h.Unlock(ctx), nil)
		downgrade(h, recipes.ErrReleased)

		h = take(t, rw.Lock)
		sdktest.Is(t, c.Delete(ctx, h.Path(), client.AnyVersion), nil)
		<-h.Context().Done()
		downgrade(h, recipes.ErrNodeDeleted)
		e.NoEphemerals()
	})
}

func TestReadersAndWritersReenter(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		rw := lock.NewRW(e.Client(), "/l")
		same := func(outer *lock.Hold) func(context.Context, *lock.Hold) error {
			return func(_ context.Context, h *lock.Hold) error {
				if h != outer {
					t.Error("re-entry took another hold")
				}
				return nil
			}
		}
		var writer *sdktest.Call[*lock.Hold]
		sdktest.Is(t, rw.RReenter(t.Context(), func(ctx context.Context, r *lock.Hold) error {
			writer = start(t.Context(), rw.Lock)
			e.AwaitChildren("/l", 2)
			sdktest.Is(t, rw.Reenter(ctx, same(nil)), lock.ErrNotWriter)
			return rw.RReenter(ctx, same(r))
		}), nil)

		w := sdktest.Must(writer.Wait())(t)
		sdktest.Is(t, rw.Reenter(w.Context(), same(w)), nil)
		sdktest.Is(t, rw.RReenter(w.Context(), same(w)), nil)
		sdktest.Is(t, w.Unlock(t.Context()), nil)
		sdktest.Is(t, rw.RReenter(context.WithoutCancel(w.Context()), same(nil)), recipes.ErrReleased)
	})
}

func TestReadWriteNodesAreNamedAsOthersNameThem(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		curator, kazoo := lock.NewRW(c, "/l"), lock.NewRW(c, "/l", lock.WithMarker(recipes.KazooLockMarker))
		for marker, acquire := range map[string]func(context.Context) (*lock.Hold, error){
			"__WRIT__": curator.Lock, "__READ__": curator.RLock, "__lock__": kazoo.Lock, "__rlock__": kazoo.RLock,
		} {
			h := take(t, acquire)
			if !regexp.MustCompile(`^/l/_c_[-0-9a-f]{36}-` + marker + `\d{10}$`).MatchString(h.Path()) {
				t.Errorf("the node is %s, want the marker %s", h.Path(), marker)
			}
			sdktest.Is(t, h.Unlock(t.Context()), nil)
		}

		sdktest.Must(c.Create(t.Context(), "/k/0a1b__rlock__", nil, client.Sequential, client.Parents))(t)
		take(t, lock.NewRW(c, "/k").TryRLock)
		sdktest.Must(c.Create(t.Context(), "/k/2c3d__lock__", nil, client.Sequential))(t)
		refuse(t, lock.NewRW(c, "/k").TryRLock, lock.ErrLocked)
	})
}
