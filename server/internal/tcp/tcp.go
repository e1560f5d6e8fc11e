// Package tcp opens the server's sockets. On Unix they can also write without
// blocking, which lets one goroutine answer many clients.
package tcp

import (
	"context"
	"net"
)

// An EagerWriter is a connection that can write without waiting.
type EagerWriter interface {
	// WriteNow writes as much of b as the socket takes at once. An error counts
	// as nothing written: a Write will meet it again. No Write may be under way.
	WriteNow(b []byte) int
}

// Listen opens a port.
func Listen(addr string) (net.Listener, error) {
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	return listener{l}, nil
}

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) { return wrap(l.Listener.Accept()) }

// Dial connects to addr, resolving its name anew.
func Dial(ctx context.Context, addr string) (net.Conn, error) {
	return wrap(new(net.Dialer).DialContext(ctx, "tcp", addr))
}
