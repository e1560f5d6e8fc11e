//go:build unix

package tcp

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"syscall"
	"testing"
	"time"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func pair(t *testing.T) (near, far net.Conn) {
	l := must(Listen("127.0.0.1:0"))
	defer l.Close()
	near, far = must(Dial(t.Context(), l.Addr().String())), must(l.Accept())
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestAStreamLargerThanTheSocketArrivesWhole(t *testing.T) {
	near, far := pair(t)
	data := make([]byte, 32<<20)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	sent := 0
	for n := 1; n > 0; sent += n {
		n = near.(EagerWriter).WriteNow(data[sent:])
	}
	if sent == 0 || sent == len(data) {
		t.Fatalf("WriteNow took %d bytes of %d that nobody read", sent, len(data))
	}
	go func() {
		must(near.Write(data[sent:]))
		near.Close()
	}()
	if got, err := io.ReadAll(far); err != nil || !bytes.Equal(got, data) {
		t.Errorf("%d bytes of %d came, or came changed; error %v", len(got), len(data), err)
	}
}

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	near, far := pair(t)
	expect := func(want error) {
		t.Helper()
		_, err := near.Read(make([]byte, 1))
		if _, ok := errors.AsType[net.Error](err); !ok || !errors.Is(err, want) {
			t.Errorf("Read = %v, want %v", err, want)
		}
	}
	must(0, near.SetReadDeadline(time.Now()))
	expect(os.ErrDeadlineExceeded)
	must(0, errors.Join(near.SetReadDeadline(time.Time{}), far.(*conn).SetLinger(0), far.Close()))
	expect(syscall.ECONNRESET)
	if _, err := near.Write([]byte("x")); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("Write = %v, want EPIPE", err)
	}
	near.Close()
	expect(net.ErrClosed)
}
