package front

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tcp"
)

// The input buffer starts small, doubles whenever a read fills it, and goes
// beyond batchInput only for a frame that needs it.
const (
	idleInput  = 512
	batchInput = 64 << 10
)

var errInput = errors.New("too many large requests are arriving at once")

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
	if err := f.register(c); err != nil {
		s.transport.Close()
		return
	}
	go func() {
		defer c.release()
		defer c.resizeInput(0)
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
		if !c.fill() {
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
			c.out = &buffer{[]byte(text)}
		}
		return true
	}
	for {
		frame, err := s.next(maxHandshake)
		if frame != nil {
			var req wire.ConnectRequest
			return req.Decode(frame) == nil && c.handshake(&req)
		}
		if err != nil || !c.fill() {
			return false
		}
	}
}

// readRequests serves requests, sending the answers to all that arrived
// together in one write. It reports whether the connection is to end politely.
func (c *conn) readRequests() bool {
	s, arrived := c.socket, c.front.now()
	for !c.finished {
		frame, err := s.next(c.front.cfg.MaxFrame)
		switch {
		case err != nil:
			c.drop(err)
			return false
		case frame != nil:
			c.touch()
			if !c.submit(frame, arrived) {
				return false
			}
		default:
			c.flushOwn()
			c.shrinkInput()
			if !c.fill() {
				return false
			}
			arrived = c.front.now()
		}
	}
	return true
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

// next returns the next frame, or nil if it has not all arrived. The frame is valid until fill.
func (s *socket) next(limit int) ([]byte, error) {
	rest := s.in[s.start:s.end]
	if len(rest) < 4 {
		return nil, nil
	}
	size := int(int32(binary.BigEndian.Uint32(rest)))
	if size < wire.RequestHeaderSize || size > limit {
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", wire.ErrFrameSize, size, limit)
	}
	if len(rest)-4 < size {
		return nil, nil
	}
	s.start += 4 + size
	return rest[4 : 4+size], nil
}

// fill waits for more input, and reports whether any came. A length that a
// client only claims takes no memory.
func (c *conn) fill() bool {
	s := c.socket
	switch rest := s.in[s.start:s.end]; {
	case s.end == len(s.in) && len(s.in) < batchInput:
		c.resizeInput(2 * len(s.in))
	case len(rest) == len(s.in):
		if !c.resizeInput(min(4*len(s.in), 4+c.front.cfg.MaxFrame)) {
			c.drop(errInput)
			return false
		}
	case s.start > 0:
		s.start, s.end = 0, copy(s.in, rest)
	}
	n, err := s.Read(s.in[s.end:])
	s.end += n
	return n > 0 || err == nil // an error that comes with bytes will come again
}

// shrinkInput gives up an empty buffer when the client idles. A large one also
// goes when the large frames are over, or when others may need the room.
func (c *conn) shrinkInput() {
	s := c.socket
	spare := len(s.in) > batchInput && (s.end < batchInput/8 || c.front.input.Load() > maxTotalInput/4)
	if s.start == s.end && len(s.in) > idleInput && (spare || c.request.Op == wire.OpPing) {
		c.resizeInput(idleInput)
	}
}

// resizeInput moves the unconsumed input to a new buffer, and reports whether
// all large buffers together are within their limit.
func (c *conn) resizeInput(size int) bool {
	s, in := c.socket, make([]byte, size)
	more := max(size, batchInput) - max(len(s.in), batchInput)
	s.in, s.start, s.end = in, 0, copy(in, s.in[s.start:s.end])
	return c.front.input.Add(int64(more)) <= maxTotalInput
}
