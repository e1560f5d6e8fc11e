package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/internal/wire"
)

func TestAReadIsRepeatedAndAWriteIsNot(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		var metrics []client.Metric
		c := e.Client(client.WithMetrics(func(m client.Metric) { metrics = append(metrics, m) }))
		e.Link(c).DropNextReply()
		err := errOf(c.Create(t.Context(), "/n-", nil, client.Sequential))
		is(t, err, client.ErrUnknownOutcome, client.ErrNoConnection)
		e.Link(c).DropNextReply()
		names, _, _ := c.Children(t.Context(), "/")
		equal(t, "children", fmt.Sprint(names), "[n-0000000000]")

		equal(t, "metrics", len(metrics), 2)
		equal(t, "the write's", metrics[0], client.Metric{Op: "create", Path: "/n-", Duration: metrics[0].Duration, Err: err})
		equal(t, "the read's", metrics[1], client.Metric{Op: "getChildren2", Path: "/", Duration: metrics[1].Duration, Retries: 1})
	})
}

func TestCancellingEndsACallAtOnce(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		create := func(path string, opts ...client.CreateOption) error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			defer cancel()
			start := time.Now()
			err := errOf(c.Create(ctx, path, nil, opts...))
			equal(t, "wait", time.Since(start), time.Millisecond)
			return err
		}
		e.Link(c).Partition()
		is(t, create("/line-", client.Ephemeral, client.Sequential), client.ErrUnknownOutcome, context.DeadlineExceeded)
		is(t, create("/sent"), client.ErrUnknownOutcome, context.DeadlineExceeded)
		e.Link(c).Heal()
		get(t, c, "/sent")
		e.NoLeftovers("/sent") // nobody could have learnt the other's name

		e.Link(c).Partition()
		awaitState(e, c, client.Suspended)
		isSure(t, create("/never"), context.DeadlineExceeded)
		e.Link(c).Heal()
		is(t, c.Sync(t.Context()))
		e.NoLeftovers("/sent")
	})
}

func TestTheRetryPolicyBoundsEveryWait(t *testing.T) {
	policy := client.WithRetry(func() backoff.BackOff { return backoff.WithMaxRetries(backoff.NewConstantBackOff(time.Second), 3) })
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, patient := e.Client(policy), e.Client()
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()

		e.Link(c).Partition()
		awaitState(e, c, client.Suspended)
		start := time.Now()
		_, exists, err := c.Exists(ctx, "/")
		isSure(t, err, client.ErrNoConnection)
		equal(t, "exists", exists, false)
		equal(t, "wait", time.Since(start), 3*time.Second)

		<-must(c.Session(ctx)).Done()
		isSure(t, errOf(c.Create(ctx, "/e", nil, client.Ephemeral)), client.ErrNoConnection)

		e.Link(patient).Partition()
		awaitState(e, patient, client.Suspended)
		start = time.Now()
		isSure(t, patient.Sync(ctx), client.ErrNoConnection)
		if waited := time.Since(start); waited < e.Timeout*3/2 || waited > 2*e.Timeout {
			t.Errorf("the default policy waited %v", waited)
		}
	})
}

func TestTheRetryPolicyBoundsAWaitForRoomOnTheConnection(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		var down atomic.Bool
		c := must(client.Connect(t.Context(), e.Server.Servers(), client.WithDialer(func(ctx context.Context, addr string) (net.Conn, error) {
			conn, err := e.Server.Dial(ctx, addr)
			return meddler{conn, func(p []byte) (int, error) {
				if down.Load() {
					time.Sleep(time.Second)
					return 0, io.ErrClosedPipe
				}
				return conn.Write(p)
			}}, err
		})))
		defer c.Close()
		down.Store(true)
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		var wg sync.WaitGroup
		data := make([]byte, 1_000_000)
		for range 12 {
			wg.Go(func() {
				if err := errOf(c.Set(ctx, "/", data, client.AnyVersion)); !errors.Is(err, client.ErrNoConnection) {
					t.Errorf("a large write: %v", err)
				}
			})
		}
		wg.Wait()
	})
}

// A meddler lets a test change or hold up the bytes of a connection.
type meddler struct {
	net.Conn
	write func(p []byte) (int, error)
}

func (m meddler) Write(p []byte) (int, error) { return m.write(p) }

// scripted returns a dialer whose server grants sessions, leaves each
// delete to answer, which returns the reply's frame, and agrees to all else.
func scripted(answer func(wire.Request) []byte) client.Option {
	var sessions atomic.Int64
	serve := func(conn net.Conn) {
		defer conn.Close()
		var hello wire.ConnectRequest
		frame, err := wire.ReadFrame(conn, nil, wire.MaxFrame)
		if err != nil || hello.Decode(frame) != nil {
			return
		}
		if hello.SessionID == 0 {
			hello.SessionID = sessions.Add(1)
		}
		reply := (&wire.ConnectResponse{TimeoutMillis: hello.TimeoutMillis, SessionID: hello.SessionID}).AppendFrame(nil)
		for req := (wire.Request{}); errOf(conn.Write(reply)) == nil; {
			if frame, err = wire.ReadFrame(conn, nil, wire.MaxFrame); err != nil || req.Decode(frame) != nil {
				return
			}
			if reply = wire.AppendReplyFrame(nil, req.Xid, 1, wire.OK, wire.AppendMultiEnd(nil)); req.Op == wire.OpDelete {
				reply = answer(req)
			}
		}
	}
	return client.WithDialer(func(context.Context, string) (net.Conn, error) {
		ours, theirs := net.Pipe()
		go serve(ours)
		return theirs, nil
	})
}

func TestOddRepliesGetTheRightError(t *testing.T) {
	code := func(code wire.Code) func(int32) []byte {
		return func(xid int32) []byte { return wire.AppendReplyFrame(nil, xid, 1, code, nil) }
	}
	for name, c := range map[string]struct {
		reply func(xid int32) []byte
		want  []error
	}{
		"quota":         {code(wire.ErrQuotaExceeded), []error{client.ErrQuotaExceeded}},
		"throttled":     {code(wire.ErrThrottled), []error{client.ErrThrottled}},
		"session moved": {code(wire.ErrSessionMoved), []error{client.ErrUnknownOutcome}},
		"expired":       {code(wire.ErrSessionExpired), nil}, // it did not happen, so it goes to the next session
		"wrong xid":     {func(xid int32) []byte { return code(wire.OK)(xid + 1) }, []error{client.ErrUnknownOutcome}},
		"short":         {func(int32) []byte { return []byte{0, 0, 0, 1, 0} }, []error{client.ErrUnknownOutcome}},
		"huge":          {func(int32) []byte { return []byte{0x7f, 0, 0, 0} }, []error{client.ErrUnknownOutcome, client.ErrTooLarge}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var asked atomic.Bool
				conn := must(client.Connect(t.Context(), "server", scripted(func(req wire.Request) []byte {
					if asked.Swap(true) {
						return code(wire.OK)(req.Xid)
					}
					return c.reply(req.Xid)
				})))
				defer conn.Close()
				is(t, conn.Delete(t.Context(), "/a", 0), c.want...)
				is(t, conn.Delete(t.Context(), "/a", 0))
			})
		})
	}
}

func TestAFailedWriteOfCredentialsDoesNotHangTheClient(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		var writes atomic.Int32
		c := must(client.Connect(t.Context(), e.Server.Servers(), client.WithDigestAuth("app", "secret"),
			client.WithDialer(func(ctx context.Context, addr string) (net.Conn, error) {
				conn, err := e.Server.Dial(ctx, addr)
				return meddler{conn, func(p []byte) (int, error) {
					if writes.Add(1) == 2 { // the first after the handshake
						return 0, io.ErrClosedPipe
					}
					return conn.Write(p)
				}}, err
			})))
		defer c.Close()
		must(c.Create(t.Context(), "/a", nil, client.WithACL(client.CreatorACL(client.PermAll))))
	})
}
