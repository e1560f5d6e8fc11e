package memnet

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// connected runs f in fake time, with a connection from host a to b:1.
func connected(t *testing.T, f func(t *testing.T, n *Network, a, b net.Conn)) {
	synctest.Test(t, func(t *testing.T) {
		n := New()
		l, err := n.Host("b").Listen(":1")
		wantErr(t, "listen", err, nil)
		a, err := n.Host("a").Dial(t.Context(), "b:1")
		wantErr(t, "dial", err, nil)
		b, err := l.Accept()
		wantErr(t, "accept", err, nil)
		f(t, n, a, b)
	})
}

func wantErr(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("%s: error %v, want %v", what, err, want)
	}
}

func send(t *testing.T, c net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(c, text)
	wantErr(t, "write", err, nil)
}

// expect reads for up to a minute. The stream must give text and then end, where nil is io.EOF.
func expect(t *testing.T, c net.Conn, text string, end error) {
	t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(time.Minute))
	got, err := io.ReadAll(c)
	if string(got) != text || !errors.Is(err, end) {
		t.Fatalf("read %q, %v; want %q, %v", got, err, text, end)
	}
}

func TestAddresses(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, a, b net.Conn) {
		if got := b.RemoteAddr().(*net.TCPAddr); got.String() != a.LocalAddr().String() || got.IP.To4() == nil {
			t.Errorf("b sees %v, a is %v", got, a.LocalAddr())
		}
		_, err := n.Host("a").Dial(t.Context(), b.LocalAddr().String())
		wantErr(t, "dial by IP", err, nil)
		_, err = n.Host("b").Dial(t.Context(), "127.0.0.1:1")
		wantErr(t, "dial loopback", err, nil)
		_, err = n.Host("a").Dial(t.Context(), "b:2")
		wantErr(t, "dial a closed port", err, syscall.ECONNREFUSED)
		_, err = n.Host("b").Listen("b:1")
		wantErr(t, "listen twice", err, syscall.EADDRINUSE)
	})
}

func TestCloseDeliversWhatWasSent(t *testing.T) {
	connected(t, func(t *testing.T, _ *Network, a, b net.Conn) {
		send(t, a, "bye")
		a.Close()
		expect(t, a, "", net.ErrClosed)
		expect(t, b, "bye", nil)
		send(t, b, "lost")
		_, err := b.Write([]byte("refused"))
		wantErr(t, "second write", err, syscall.EPIPE)
	})
}

func TestCloseWithUnreadBytesResets(t *testing.T) {
	connected(t, func(t *testing.T, _ *Network, a, b net.Conn) {
		send(t, b, "unread")
		a.Close()
		expect(t, b, "", syscall.ECONNRESET)
	})
}

func TestHalfClose(t *testing.T) {
	connected(t, func(t *testing.T, _ *Network, a, b net.Conn) {
		wantErr(t, "CloseWrite", a.(*conn).CloseWrite(), nil)
		expect(t, b, "", nil)
		send(t, b, "still ")
		send(t, b, "here")
		expect(t, a, "still here", os.ErrDeadlineExceeded)
	})
}

func TestWriteBlocksAtTheWindow(t *testing.T) {
	connected(t, func(t *testing.T, _ *Network, a, b net.Conn) {
		_ = a.SetWriteDeadline(time.Now().Add(time.Second))
		n, err := a.Write(make([]byte, 2*window))
		if timeout, ok := errors.AsType[net.Error](err); n != window || !ok || !timeout.Timeout() {
			t.Fatalf("wrote %d, %v; want %d and a timeout", n, err, window)
		}
		_ = a.SetWriteDeadline(time.Time{})
		time.AfterFunc(time.Second, func() { b.Close() })
		_, err = a.Write([]byte{0})
		wantErr(t, "blocked write", err, syscall.EPIPE)
	})
}

func TestCutHoldsOneDirection(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, a, b net.Conn) {
		send(t, a, "arrived")
		n.SetDelay("a", "b", time.Second)
		send(t, a, "in flight, ")
		n.Cut("a", "b")
		send(t, a, "held")
		send(t, b, "back")
		expect(t, a, "back", os.ErrDeadlineExceeded)
		a.Close()
		expect(t, b, "arrived", os.ErrDeadlineExceeded)
		n.Heal("a", "b")
		start := time.Now()
		expect(t, b, "in flight, held", nil)
		if took := time.Since(start); took != time.Second {
			t.Errorf("delivery took %v, want the delay of 1s", took)
		}
	})
}

func TestDialHangsUntilHealed(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, _, _ net.Conn) {
		n.Isolate("b")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := n.Host("c").Dial(ctx, "b:2")
		wantErr(t, "dial", err, context.DeadlineExceeded)

		n.SetDelay("c", "b", time.Second)
		n.SetDelay("b", "c", 2*time.Second)
		time.AfterFunc(time.Minute, func() { n.Rejoin("b") })
		start := time.Now()
		_, err = n.Host("c").Dial(t.Context(), "b:1")
		if took := time.Since(start); err != nil || took != 63*time.Second {
			t.Errorf("dial took %v, %v; want the partition and one round trip", took, err)
		}
	})
}

func TestKill(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, a, b net.Conn) {
		send(t, b, "last words")
		n.Partition("a", "b")
		dead := n.Host("b")
		dead.Kill()
		expect(t, b, "", net.ErrClosed)
		expect(t, a, "last words", os.ErrDeadlineExceeded)
		n.HealAll()
		expect(t, a, "", syscall.ECONNRESET)
		_, err := n.Host("a").Dial(t.Context(), "b:1")
		wantErr(t, "dial the dead", err, syscall.ECONNREFUSED)

		l, err := n.Host("b").Listen(":1")
		wantErr(t, "listen again", err, nil)
		_, err = dead.Dial(t.Context(), "b:1")
		wantErr(t, "dial from the dead", err, net.ErrClosed)
		time.AfterFunc(time.Second, n.Host("b").Reset)
		_, err = l.Accept()
		wantErr(t, "accept", err, net.ErrClosed)
	})
}

func TestStreamSurvivesRandomFaults(t *testing.T) {
	connected(t, func(t *testing.T, n *Network, a, b net.Conn) {
		want := make([]byte, 16*window)
		_, _ = rand.NewChaCha8([32]byte{1}).Read(want)
		go func() {
			defer a.Close()
			rng := rand.New(rand.NewPCG(1, 2))
			for rest := want; len(rest) > 0; {
				n.SetDelay("a", "b", time.Duration(rng.IntN(20))*time.Millisecond)
				if rng.IntN(4) == 0 {
					n.Cut("a", "b")
					time.AfterFunc(time.Duration(rng.IntN(50))*time.Millisecond, n.HealAll)
				}
				written, err := a.Write(rest[:min(len(rest), rng.IntN(window/2))])
				if err != nil {
					t.Error(err)
					return
				}
				rest = rest[written:]
			}
		}()
		if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, want) {
			t.Errorf("read %d bytes, %v; want the %d that were sent", len(got), err, len(want))
		}
	})
}
