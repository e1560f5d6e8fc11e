package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/server/servertest"
)

func TestConnectNamesWhatIsWrong(t *testing.T) {
	refuse := client.WithDialer(func(_ context.Context, addr string) (net.Conn, error) { return nil, errors.New("refused by " + addr) })
	for _, c := range []struct {
		servers string
		opt     client.Option
		want    string
	}{
		{" , ", refuse, "no server given"},
		{"a:port", refuse, "the port must be a number"},
		{"http://a:1", refuse, "not a URL"},
		{"a:1/b//c", refuse, "chroot"},
		{"a", client.WithSessionTimeout(15), "the session timeout is 15ns"},
		{"a", client.WithMaxRequestSize(1), "request size limit"},
		{"a", client.WithDefaultACL(), "ACL is empty"},
		{"a", refuse, "no connection to a server: refused by a:2181"},
		{"[::1]", refuse, "refused by [::1]:2181"},
	} {
		synctest.Test(t, func(t *testing.T) {
			if _, err := client.Connect(t.Context(), c.servers, refuse, c.opt); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("Connect(%q) = %v, want %q", c.servers, err, c.want)
			}
		})
	}
}

func TestConnectExplainsAServerThatHangsUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := client.Connect(t.Context(), "server", client.WithDialer(func(context.Context, string) (net.Conn, error) {
			ours, theirs := net.Pipe()
			time.AfterFunc(time.Millisecond, func() { theirs.Close() })
			go func() { _, _ = io.Copy(io.Discard, theirs) }()
			return ours, nil
		}))
		if is(t, err, client.ErrNoConnection); errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "hung up") {
			t.Errorf("got the error %v", err)
		}
	})
}

func TestStatesAndLogsTellTheStory(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		var log strings.Builder
		c := e.Client(client.WithLogger(slog.New(slog.NewTextHandler(&log, nil))))
		states := c.States(t.Context())
		e.Link(c).DropNextReply()
		is(t, c.Sync(t.Context()))
		e.Expire(c)
		is(t, c.Sync(t.Context()))
		c.Close()
		equal(t, "states", fmt.Sprint(slices.Collect(states)), "[connected suspended reconnected suspended lost connected closed]")
		for _, want := range []string{`WARN msg="connection state" state=suspended cause=`, `INFO msg="connection state" state=reconnected`, "state=lost"} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %s:\n%s", want, &log)
			}
		}
	})
}

func TestWorkOfOneSessionNeverRunsOnTheNext(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		old := must(c.Session(ctx))
		e.Link(c).Partition()
		awaitState(e, c, client.Suspended)
		ephemeral, persistent := make(chan error), make(chan error)
		go func() { ephemeral <- errOf(c.Create(ctx, "/ephemeral", nil, client.Ephemeral)) }()
		go func() { persistent <- errOf(c.Create(ctx, "/persistent", nil)) }()
		synctest.Wait()
		e.Expire(c)
		e.Link(c).Heal()
		isSure(t, <-ephemeral, client.ErrSessionLost)
		is(t, <-persistent)
		isSure(t, errOf(old.Create(ctx, "/late", nil)), client.ErrSessionLost)
		e.NoLeftovers("/persistent")
	})
}

func TestRunMovesToTheNextSessionUnlessInDoubt(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		var ids []int64
		is(t, c.Run(t.Context(), func(s *client.Session) error {
			if ids = append(ids, s.ID()); len(ids) == 1 {
				e.Expire(c)
			}
			return s.Sync(t.Context())
		}))
		if len(ids) != 2 || ids[0] == ids[1] {
			t.Errorf("ran on the sessions %v", ids)
		}
		e.Link(c).BeforeReply(1, func() { e.Expire(c) })
		is(t, c.Run(t.Context(), func(s *client.Session) error {
			err := errOf(s.Create(t.Context(), "/once", nil))
			<-s.Done()
			return errors.Join(err, s.Err())
		}), client.ErrUnknownOutcome)
	})
}

func TestTheGrantedTimeoutIsKnown(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		s := must(e.Client(client.WithSessionTimeout(90 * time.Second)).Session(t.Context()))
		equal(t, "timeout", s.Timeout(), 30*time.Second)
		time.Sleep(10 * time.Minute)
		is(t, s.Sync(t.Context()))
	}, func(cfg *server.Config) { cfg.MaxSessionTimeout = 30 * time.Second })
}

func TestBadServersDoNotCostTheSession(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := must(client.Connect(t.Context(), "mute,unknown,good", client.WithDialer(func(ctx context.Context, addr string) (net.Conn, error) {
			switch addr {
			case "mute:2181":
				ours, theirs := net.Pipe()
				go func() { _, _ = io.Copy(io.Discard, ours) }()
				return theirs, nil
			case "unknown:2181":
				return nil, errors.New("no such host")
			}
			return e.Server.Dial(ctx, e.Server.Servers())
		})))
		defer c.Close()
		lease := keep(t, c)
		for range 3 {
			e.Server.Restart()
			time.Sleep(e.Timeout)
		}
		is(t, context.Cause(lease))
	})
}

func TestAReconnectAndANewSessionTakeNoPause(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		for range 20 {
			for _, fault := range []func(){e.Link(c).DropNextReply, func() { e.Expire(c) }} {
				time.Sleep(e.Timeout / 4)
				start := time.Now()
				fault()
				is(t, c.Sync(t.Context()))
				if took := time.Since(start); took > 50*time.Millisecond {
					t.Fatalf("recovery took %v", took)
				}
			}
		}
	})
}

func TestServersThatComeBackElsewhereAndEmptyGetANewSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var behindName atomic.Pointer[servertest.Server]
		behindName.Store(servertest.Start(t))
		c := must(client.Connect(t.Context(), "zk", client.WithDialer(func(ctx context.Context, addr string) (net.Conn, error) {
			if addr != "zk:2181" {
				t.Errorf("the dialer got %s, not the name", addr)
			}
			return behindName.Load().Dial(ctx, behindName.Load().Servers())
		})))
		defer c.Close()
		old := must(c.Session(t.Context()))
		must(c.Create(t.Context(), "/a/b/c/d", nil, client.Parents))
		behindName.Swap(servertest.Start(t)).Stop()
		synctest.Wait()
		must(c.Create(t.Context(), "/a", nil))
		is(t, old.Err(), client.ErrSessionLost)
	})
}

func TestASessionThatWasGivenUpIsClosedSoThatRivalsNeedNotWait(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		must(c.Create(t.Context(), "/mine", nil, client.Ephemeral))
		e.Server.Stop()
		awaitState(e, c, client.Lost)
		e.Server.Restart() // which gives the old session a whole timeout
		start := time.Now()
		e.NoEphemerals()
		if took := time.Since(start); took > e.Timeout/2 {
			t.Errorf("the node stayed for %v", took)
		}
	})
}

func TestCloseRemovesEphemeralsAndEndsCalls(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, other := e.Client(), e.Client()
		must(c.Create(t.Context(), "/mine", nil, client.Ephemeral))
		lease, finished := keep(t, c), false
		c.Go(func(ctx context.Context) { <-ctx.Done(); finished = true })
		is(t, c.Close())
		is(t, other.Batch(t.Context(), client.SyncOp(), client.StatOp("/mine"))[1].Err, client.ErrNoNode)
		is(t, context.Cause(lease), client.ErrClosed)
		isSure(t, errOf(c.Create(t.Context(), "/late", nil, client.Ephemeral)), client.ErrClosed)
		equal(t, "background work has finished", finished, true)
		equal(t, "more can start", c.Go(func(context.Context) {}), false)
	})
}

func TestCloseIsPromptWithNoServer(t *testing.T) {
	for _, outage := range []time.Duration{0, 6 * time.Second, time.Minute} {
		sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
			c := e.Client()
			s := must(c.Session(t.Context()))
			e.Link(c).Partition()
			call := make(chan error, 1)
			go func() { call <- s.Sync(t.Context()) }()
			time.Sleep(outage)
			start := time.Now()
			is(t, c.Close())
			is(t, c.Close())
			if took := time.Since(start); took > time.Second {
				t.Errorf("after %v without a server, Close took %v", outage, took)
			}
			is(t, <-call, s.Err())
		})
	}
}
