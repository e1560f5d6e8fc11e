package front

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tcp"
)

// The input buffer starts at idleInput, and doubles up to largeFrame whenever a
// read fills it. A longer frame gets a buffer of its own once its first
// earnestBytes have come, so a length that a client only claims takes no memory.
const (
	idleInput    = 512
	earnestBytes = 4 << 10
)

// A socket is the network side of a conn.
type socket struct {
	net.Conn
	transport net.Conn         // beneath any TLS, so closing it never waits for the peer
	writeNow  func([]byte) int // writes what fits without blocking; may be nil

	in         []byte
	start, end int // of the unconsumed input
}

func (f *Front) accept(nc net.Conn) {
	addr, _ := netip.ParseAddrPort(nc.RemoteAddr().String()) // without one there is no ip identity
	s := &socket{Conn: nc, transport: nc, in: make([]byte, idleInput)}
	if eager, ok := nc.(tcp.EagerWriter); ok {
		s.writeNow = eager.WriteNow
	}
	if secure, ok := nc.(*tls.Conn); ok {
		s.transport = secure.NetConn()
	}
	c := f.newConn(addr, s)
	if f.register(c) != nil {
		s.transport.Close()
		return
	}
	go func() {
		defer c.release()
		if c.greet() && c.readRequests() {
			c.sayGoodbye()
		}
	}()
}

// greet handles the start of a connection. It reports whether there is an answer to send.
func (c *conn) greet() bool {
	timer := time.AfterFunc(handshakeTime, func() { c.drop(nil) })
	defer timer.Stop()
	s := c.socket
	for s.end < 4 {
		if !s.fill() {
			return false
		}
	}
	if secure, ok := s.Conn.(*tls.Conn); ok {
		c.trustCertificate(new(secure.ConnectionState()))
	}
	if text, ok := c.front.word(string(s.in[:4])); ok {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.finished = true
		if !c.closed {
			c.out = &buffer{b: []byte(text)}
		}
		return true
	}
	for {
		frame, _, err := s.next(maxHandshake)
		if frame != nil {
			var req wire.ConnectRequest
			return req.Decode(frame) == nil && c.handshake(&req)
		}
		if err != nil || !s.fill() {
			return false
		}
	}
}

// readRequests serves requests, sending the answers to all that arrived
// together in one write. It reports whether the connection is to end politely.
func (c *conn) readRequests() bool {
	s, arrived, ok := c.socket, c.front.now(), true
	for ok && !c.finished {
		switch frame, size, err := s.next(c.front.cfg.MaxFrame); {
		case err != nil:
			c.drop(err)
			return false
		case frame != nil:
			c.touch()
			ok = c.submit(frame, arrived)
		case 4+size > largeFrame && s.end-s.start >= earnestBytes:
			c.touch()
			ok = c.submitLarge(size)
		default:
			c.flushOwn()
			if s.start == s.end && len(s.in) > idleInput && c.request.Op == wire.OpPing {
				s.resize(idleInput)
			}
			ok, arrived = s.fill(), c.front.now()
		}
	}
	return ok
}

// submitLarge reads the rest of a large frame into borrowed memory, and submits it.
func (c *conn) submitLarge(size int) bool {
	f, s := c.front, c.socket
	// Waiting for room with the loan in hand would look like a stall.
	c.await(func() bool { return c.hasRoom(wire.OpSetData) })
	c.hadRoom = true
	defer func() { c.hadRoom = false }()
	defer f.input.set(c, 0)
	if !f.input.borrow(c, size) {
		return false
	}
	frame := newBuffer()
	defer frame.recycle()
	frame.b = slices.Grow(frame.b, size)[:size]
	have := copy(frame.b, s.in[s.start+4:s.end])
	s.start, s.end = 0, 0
	err := c.transfer(frame.b[have:], func(b []byte) (int, error) { return io.ReadFull(s, b) })
	return err == nil && c.submit(frame.b, f.now())
}

// transfer reads or writes all of b, in steps that show its progress.
func (c *conn) transfer(b []byte, move func([]byte) (int, error)) error {
	for step := range slices.Chunk(b, stepBytes) {
		if _, err := move(step); err != nil {
			return err
		}
		c.progress()
	}
	return nil
}

// sayGoodbye sends the last replies and waits for the client to hang up.
// Closing with input unread would reset the connection and could lose them.
func (c *conn) sayGoodbye() {
	c.await(func() bool { return len(c.queue) == 0 || c.unsent() > pauseUnsent })
	timer := time.AfterFunc(lingerTime, func() { c.drop(nil) })
	defer timer.Stop()
	c.await(func() bool { return len(c.queue) == 0 && c.unsent() == 0 })
	if half, ok := c.socket.Conn.(interface{ CloseWrite() error }); ok && half.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, c.socket.Conn) // any end will do
	}
}

// next returns the next frame, which is valid until fill. If that has not all
// arrived it returns nil, and the frame's size if known.
func (s *socket) next(limit int) (frame []byte, size int, err error) {
	rest := s.in[s.start:s.end]
	if len(rest) < 4 {
		return nil, 0, nil
	}
	size = int(int32(binary.BigEndian.Uint32(rest)))
	if size < wire.RequestHeaderSize || size > limit {
		return nil, 0, fmt.Errorf("%w: %d bytes, and the limit is %d", wire.ErrFrameSize, size, limit)
	}
	if len(rest)-4 < size {
		return nil, size, nil
	}
	s.start += 4 + size
	return rest[4 : 4+size], size, nil
}

// fill waits for more input, and reports whether any came.
func (s *socket) fill() bool {
	if s.end == len(s.in) && len(s.in) < largeFrame {
		s.resize(2 * len(s.in))
	} else if s.start > 0 {
		s.start, s.end = 0, copy(s.in, s.in[s.start:s.end])
	}
	n, err := s.Read(s.in[s.end:])
	s.end += n
	return n > 0 || err == nil // an error that comes with bytes will come again
}

// resize moves the unconsumed input to a new buffer.
func (s *socket) resize(size int) {
	in := make([]byte, size)
	s.in, s.start, s.end = in, 0, copy(in, s.in[s.start:s.end])
}
