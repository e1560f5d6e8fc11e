package memnet

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// window is how many unread bytes one direction holds before Write blocks.
const window = 256 << 10

var errReset = opError("read", syscall.ECONNRESET)

// A segment is a run of bytes, or the end of the stream, on its way to a conn.
type segment struct {
	data []byte
	end  error     // what Read returns from here on
	due  time.Time // when it arrives; zero while a partition holds it
}

// A conn is one end of a connection.
type conn struct {
	*machine
	addr *net.TCPAddr
	peer *conn

	readable, writable          sync.Cond
	readDeadline, writeDeadline time.Time

	inbox   []segment
	unread  int  // bytes in inbox
	writing bool // a Write is under way, and others must not mix with it
	ended   bool // the end of the stream was sent
	refused bool // bytes were sent to a peer known to have closed
	closed  bool
}

func newConn(m *machine, addr *net.TCPAddr) *conn {
	c := &conn{machine: m, addr: addr}
	c.readable.L, c.writable.L = &m.net.mu, &m.net.mu
	m.net.conns[c] = true
	return c
}

func (c *conn) LocalAddr() net.Addr  { return c.addr }
func (c *conn) RemoteAddr() net.Addr { return c.peer.addr }

func (c *conn) Read(p []byte) (int, error) {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	for {
		if err := c.check("read", c.readDeadline); err != nil || len(p) == 0 {
			return 0, err
		}
		if n := c.take(p); n > 0 {
			c.peer.writable.Broadcast()
			return n, nil
		}
		var next segment
		if len(c.inbox) > 0 {
			next = c.inbox[0]
		}
		if next.end != nil && passed(next.due) {
			return 0, next.end
		}
		wait(&c.readable, c.readDeadline, next.due)
	}
}

// take moves bytes that have arrived from the inbox to p.
func (c *conn) take(p []byte) (n int) {
	for n < len(p) && len(c.inbox) > 0 && c.inbox[0].end == nil && passed(c.inbox[0].due) {
		s := &c.inbox[0]
		copied := copy(p[n:], s.data)
		n += copied
		if s.data = s.data[copied:]; len(s.data) == 0 {
			*s = segment{}
			c.inbox = c.inbox[1:]
		}
	}
	c.unread -= n
	return n
}

func (c *conn) Write(p []byte) (n int, err error) {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	for c.writing {
		c.writable.Wait()
	}
	c.writing = true
	defer func() {
		c.writing = false
		c.writable.Broadcast()
	}()
	for {
		if err := c.check("write", c.writeDeadline); err != nil || n == len(p) {
			return n, err
		}
		var farewell segment
		if c.peer.closed {
			farewell = c.inbox[len(c.inbox)-1]
		}
		gone := passed(farewell.due)
		if c.ended || gone && (c.refused || !errors.Is(farewell.end, io.EOF)) {
			return n, opError("write", syscall.EPIPE)
		}
		// As in TCP, it takes one write to learn that a peer which sent its end has closed too.
		c.refused = gone
		if size := min(len(p)-n, window-c.peer.unread); size > 0 {
			c.send(segment{data: bytes.Clone(p[n : n+size])})
			n += size
		} else if !gone {
			wait(&c.writable, c.writeDeadline, farewell.due)
		}
	}
}

func (c *conn) send(s segment) {
	s.due = c.net.arrival(c.machine, c.peer.machine)
	c.peer.inbox = append(c.peer.inbox, s)
	c.peer.unread += len(s.data)
	c.peer.readable.Broadcast()
}

func (c *conn) check(op string, deadline time.Time) error {
	switch {
	case c.closed:
		return opError(op, net.ErrClosed)
	case passed(deadline):
		return opError(op, os.ErrDeadlineExceeded)
	}
	return nil
}

// Close lets the peer read what was sent and then io.EOF, or, as in TCP, a
// reset if this end leaves bytes unread.
func (c *conn) Close() error {
	return c.update("close", func() {
		if len(c.inbox) > 0 && c.inbox[0].end == nil && passed(c.inbox[0].due) {
			c.close(errReset)
		} else {
			c.close(io.EOF)
		}
	})
}

func (c *conn) close(end error) {
	c.closed, c.inbox = true, nil
	delete(c.net.conns, c)
	c.send(segment{end: end})
	c.wakeAll()
	c.peer.wakeAll()
}

// CloseWrite ends the stream to the peer and leaves the other direction open.
func (c *conn) CloseWrite() error {
	return c.update("close", func() {
		c.ended = true
		c.send(segment{end: io.EOF})
	})
}

func (c *conn) SetDeadline(t time.Time) error {
	return c.update("set", func() { c.readDeadline, c.writeDeadline = t, t })
}

func (c *conn) SetReadDeadline(t time.Time) error {
	return c.update("set", func() { c.readDeadline = t })
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	return c.update("set", func() { c.writeDeadline = t })
}

// update makes a change to an open conn, and lets blocked calls see it.
func (c *conn) update(op string, change func()) error {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	if c.closed {
		return opError(op, net.ErrClosed)
	}
	change()
	c.wakeAll()
	return nil
}

func (c *conn) wakeAll() {
	c.readable.Broadcast()
	c.writable.Broadcast()
}
