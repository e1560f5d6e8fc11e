package lock_test

import (
	"context"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/lock"
)

func TestListTellsHoldersFromWaiters(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		mu, rw, sem := lock.New(c, "/m"), lock.NewRW(c, "/rw"), lock.NewSemaphore(c, "/s", 2)
		type acquire = func(context.Context) (*lock.Hold, error)
		for _, test := range []struct {
			path string
			line []acquire
			want []bool
		}{
			{"/missing", nil, nil},
			{"/m", []acquire{mu.Lock, mu.Lock}, []bool{true, false}},
			{"/rw", []acquire{rw.RLock, rw.RLock, rw.Lock, rw.RLock}, []bool{true, true, false, false}},
			{"/s", []acquire{sem.Lock, sem.Lock, sem.Lock}, []bool{true, true, false}},
		} {
			for i, acquire := range test.line {
				start(t.Context(), acquire)
				e.AwaitChildren(test.path, i+1)
			}
			var got []bool
			for i, who := range sdktest.Must(lock.List(t.Context(), c, test.path))(t) {
				if got = append(got, who.Holds); who.Reader != (test.path == "/rw" && i != 2) {
					t.Errorf("%s has Reader = %v", who.Path, who.Reader)
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("at %s, Holds is %v, want %v", test.path, got, test.want)
			}
		}
	})
}

func TestListNamesTheProcess(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		h := take(t, lock.NewRW(c, "/l").RLock)
		take(t, lock.NewRW(c, "/l", lock.WithData([]byte("backup@night"))).RLock)
		sdktest.Must(c.Create(t.Context(), "/l/notes", nil))(t)

		line := sdktest.Must(lock.List(t.Context(), c, "/l"))(t)
		if len(line) != 2 {
			t.Fatalf("got %+v, want two readers", line)
		}
		if who := line[0]; who.Host != sdktest.Must(os.Hostname())(t) || who.PID != os.Getpid() ||
			who.Path != h.Path() || who.Session != h.Session().ID() || time.Since(who.Since).Abs() > time.Hour {
			t.Errorf("got %+v, want this process", who)
		}
		if who := line[1]; string(who.Data) != "backup@night" || who.Host != "" || who.PID != 0 {
			t.Errorf("got %+v, want its data and no process", who)
		}
	})
}

func TestRevokeAsksButDoesNotTake(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, c := t.Context(), e.Client()
		mu := lock.New(e.Client(), "/l")
		h := take(t, mu.Lock)
		waiter := start(ctx, mu.Lock)
		e.AwaitChildren("/l", 2)
		line := sdktest.Must(lock.List(ctx, c, "/l"))(t)
		for _, who := range line {
			sdktest.Is(t, lock.Revoke(ctx, c, who), nil)
		}
		<-h.Revoked()
		waiter.Blocked(e)
		sdktest.Is(t, h.Context().Err(), nil)
		sdktest.Is(t, h.Unlock(ctx), nil)
		<-sdktest.Must(waiter.Wait())(t).Revoked() // it was asked while it waited
		sdktest.Is(t, lock.Revoke(ctx, c, line[0]), nil)
		sdktest.Is(t, lock.Revoke(ctx, c, lock.Contender{}), client.ErrInvalidPath)
	})
}

func TestListAndRevokeSurviveAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		h := take(t, lock.New(s.Client(), "/l").Lock)
		ctx := s.Arm(c)
		line, err := lock.List(ctx, c, "/l")
		if err == nil {
			err = lock.Revoke(ctx, c, line[0])
		}
		if err != nil {
			sdktest.Is(t, err, ctx.Err())
			return
		}
		<-h.Revoked()
	})
}
