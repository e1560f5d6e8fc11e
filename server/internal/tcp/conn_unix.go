//go:build unix

package tcp

import (
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
)

// A conn makes its own system calls, and leaves the waiting to the runtime.
type conn struct {
	*net.TCPConn
	in, out direction
}

func wrap(c net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	w := &conn{TCPConn: c.(*net.TCPConn)}
	raw, err := w.SyscallConn()
	if err == nil {
		err = raw.Control(limitUnsent)
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	w.in.init("read", raw.Read, read)
	w.out.init("write", raw.Write, write)
	return w, nil
}

// A direction is a conn's reads or its writes. One closure serves all of them,
// so they allocate nothing.
type direction struct {
	name string
	poll func(try func(fd uintptr) bool) error
	try  func(fd uintptr) bool

	mu   sync.Mutex
	buf  []byte
	wait bool
	n    int
	err  error
}

func (d *direction) init(name string, poll func(func(uintptr) bool) error, call func(int, []byte) (int, error)) {
	d.name, d.poll = name, poll
	d.try = func(fd uintptr) bool {
		for d.err = syscall.EINTR; errors.Is(d.err, syscall.EINTR); {
			d.n, d.err = call(int(fd), d.buf)
		}
		return !d.wait || !errors.Is(d.err, syscall.EAGAIN)
	}
}

// transfer makes one successful call, or one that fails. d.mu is held.
func (d *direction) transfer(b []byte, wait bool) (int, error) {
	d.buf, d.wait = b, wait
	err := d.poll(d.try)
	switch d.buf = nil; {
	case err != nil:
		return 0, err
	case d.err != nil:
		return 0, &net.OpError{Op: d.name, Net: "tcp", Err: d.err}
	}
	return d.n, nil
}

func (c *conn) Read(b []byte) (int, error) {
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	n, err := c.in.transfer(b, true)
	if n == 0 && err == nil && len(b) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *conn) Write(b []byte) (sent int, err error) {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	for n := 0; sent < len(b) && err == nil; sent += n {
		n, err = c.out.transfer(b[sent:], true)
	}
	return sent, err
}

func (c *conn) WriteNow(b []byte) int {
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	n, _ := c.out.transfer(b, false)
	return n
}
