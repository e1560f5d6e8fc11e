package client_test

import (
	"bytes"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/internal/wire"
)

// connectThrough returns a client each of whose connections is wrapped.
func connectThrough(t *testing.T, e *sdktest.Env, wrap func(net.Conn) net.Conn) *client.Client {
	c := must(client.Connect(t.Context(), e.Server.Servers()+e.Chroot, client.WithDialer(func(ctx context.Context, addr string) (net.Conn, error) {
		conn, err := e.Server.Dial(ctx, addr)
		return wrap(conn), err
	})))
	t.Cleanup(func() { c.Close() })
	return c
}

// A slowConn takes perByte for each byte, in either direction.
type slowConn struct {
	net.Conn
	perByte time.Duration
}

func (c slowConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p[:min(len(p), 16<<10)])
	time.Sleep(time.Duration(n) * c.perByte)
	return n, err
}

func (c slowConn) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * c.perByte)
	return c.Conn.Write(p)
}

func TestALargeValueCrossesASlowLink(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		data := make([]byte, 1_000_000)
		var dials atomic.Int32
		c := connectThrough(t, e, func(conn net.Conn) net.Conn {
			dials.Add(1)
			return slowConn{conn, e.Timeout * 3 / 4 / time.Duration(len(data))}
		})
		lease := keep(t, c)
		time.Sleep(e.Timeout)
		ctx, cancel := context.WithTimeout(t.Context(), 2*e.Timeout)
		defer cancel()
		is(t, errOf(c.Set(ctx, "/", data, client.AnyVersion)))
		is(t, context.Cause(lease), client.ErrLeaseExpired) // bytes that move prove nothing of the session
		got, _, err := c.Get(ctx, "/")
		is(t, err)
		equal(t, "size", len(got), len(data))
		equal(t, "connections", dials.Load(), 1)
	})
}

func TestAServerThatTakesBytesAndNeverAnswersIsLeft(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		var deaf atomic.Bool
		c := connectThrough(t, e, func(conn net.Conn) net.Conn {
			return meddler{conn, func(p []byte) (int, error) {
				if deaf.Load() {
					return len(p), nil
				}
				return conn.Write(p)
			}}
		})
		deaf.Store(true)
		for start := time.Now(); c.State() == client.Connected; {
			if time.Since(start) > e.Timeout/3 {
				t.Fatal("the connection is still in use")
			}
			ctx, cancel := context.WithTimeout(t.Context(), e.Timeout/32)
			is(t, errOf(c.Set(ctx, "/", make([]byte, 200_000), client.AnyVersion)), client.ErrUnknownOutcome)
			cancel()
		}
	})
}

// A sync would not do: ZooKeeper answers one without waiting for a quorum.
func TestAResumedSessionCommitsAWriteBeforeItReads(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		var mu sync.Mutex
		var last net.Conn
		var sent []byte
		c := connectThrough(t, e, func(conn net.Conn) net.Conn {
			mu.Lock()
			defer mu.Unlock()
			last, sent = conn, nil
			return meddler{conn, func(p []byte) (int, error) {
				mu.Lock()
				sent = append(sent, p...)
				mu.Unlock()
				return conn.Write(p)
			}}
		})
		synctest.Wait()
		last.Close()
		_, _, err := c.Get(t.Context(), "/")
		is(t, err)

		mu.Lock()
		defer mu.Unlock()
		var ops []wire.Op
		stream := bytes.NewReader(sent)
		must(wire.ReadFrame(stream, nil, len(sent))) // the handshake
		for stream.Len() > 0 {
			var req wire.Request
			is(t, req.Decode(must(wire.ReadFrame(stream, nil, len(sent)))))
			ops = append(ops, req.Op)
		}
		if want := []wire.Op{wire.OpMulti, wire.OpGetData}; !slices.Equal(ops, want) {
			t.Errorf("the new connection carried %v, want %v", ops, want)
		}
	})
}
