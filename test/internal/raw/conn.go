// Package raw is a lean client of the ZooKeeper wire protocol. It sends exactly
// what it is given, in order, and hides nothing: it has no goroutines, and it
// never pings, retries or reconnects by itself.
package raw

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

const (
	defaultTimeout = 30 * time.Second
	maxReply       = 256 << 20
	readBuffer     = 16 << 10
)

// A Session is what a client needs to open or resume a session. The zero value
// asks for a new one with a timeout of 30 seconds.
type Session struct {
	ID       int64
	Password [wire.PasswordSize]byte
	Timeout  time.Duration
	LastZxid int64 // the highest zxid in any reply
}

// A Conn is one connection of a session. One goroutine may send (Send,
// SendFrame, Flush) while another receives (Recv, RecvFrame); Close may be
// called from anywhere. Otherwise it is not safe for concurrent use.
type Conn struct {
	// Session is as the server granted it. Dial with it to resume the session.
	Session Session
	// Patience bounds each wait for the socket. It starts as the session timeout.
	Patience time.Duration

	conn net.Conn

	out  []byte
	sent int32

	in     *bufio.Reader
	frame  []byte
	events []wire.Response
}

// Dial connects to addr over TCP and calls Handshake.
func Dial(ctx context.Context, addr string, s Session) (*Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return Handshake(ctx, conn, s)
}

// Handshake opens or resumes s on conn, which it closes on failure. The error
// is wire.ErrSessionExpired if the server says that the session is gone.
func Handshake(ctx context.Context, conn net.Conn, s Session) (*Conn, error) {
	s.Timeout = cmp.Or(s.Timeout, defaultTimeout)
	c := &Conn{Session: s, Patience: max(s.Timeout, defaultTimeout), conn: conn, in: bufio.NewReaderSize(conn, readBuffer)}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err := c.handshake()
	if !stop() {
		err = context.Cause(ctx)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("handshake with %s: %w", conn.RemoteAddr(), err)
	}
	c.Patience = s.Timeout
	return c, nil
}

func (c *Conn) handshake() error {
	s := &c.Session
	req := wire.ConnectRequest{
		LastZxidSeen: s.LastZxid, TimeoutMillis: int32(s.Timeout.Milliseconds()),
		SessionID: s.ID, Password: s.Password[:], HasReadOnly: true,
	}
	c.out = req.AppendFrame(c.out)
	if err := c.Flush(); err != nil {
		return err
	}
	frame, err := c.RecvFrame()
	if err != nil {
		return err
	}
	var resp wire.ConnectResponse
	if err := resp.Decode(frame); err != nil {
		return err
	}
	if resp.SessionID == 0 {
		return wire.ErrSessionExpired
	}
	s.ID, s.Password, s.Timeout = resp.SessionID, resp.Password, time.Duration(resp.TimeoutMillis)*time.Millisecond
	return nil
}

// Send queues req for the next Flush and sets req.Xid to the xid of its reply.
func (c *Conn) Send(req *wire.Request) {
	req.Xid = c.NextXid(req.Op)
	c.out = req.AppendFrame(c.out)
}

// NextXid returns the xid for a request of type op. Its low byte is the opcode,
// so that Recv can decode a reply with no record of what was sent.
func (c *Conn) NextXid(op wire.Op) int32 {
	if op == wire.OpPing {
		return wire.XidPing
	}
	c.sent = (c.sent + 1) % (1 << 23)
	return c.sent<<8 | int32(uint8(op))
}

// SendFrame queues a frame with the given contents, well formed or not.
func (c *Conn) SendFrame(contents []byte) {
	c.out = append(wire.AppendInt32(c.out, int32(len(contents))), contents...)
}

// Flush writes all that is queued. A caller that queues more than the socket
// buffers hold must be receiving in another goroutine.
func (c *Conn) Flush() error {
	if err := c.conn.SetWriteDeadline(time.Now().Add(c.Patience)); err != nil {
		return err
	}
	_, err := c.conn.Write(c.out)
	c.out = c.out[:0]
	return err
}

// Buffered reports whether input is waiting in memory. A pipelining caller
// makes the fewest system calls if it flushes only when none is.
func (c *Conn) Buffered() bool { return c.in.Buffered() > 0 }

// RecvFrame returns the contents of the next frame, valid until the next receive.
func (c *Conn) RecvFrame() ([]byte, error) {
	if !c.Buffered() {
		if err := c.conn.SetReadDeadline(time.Now().Add(c.Patience)); err != nil {
			return nil, err
		}
	}
	var err error
	c.frame, err = wire.ReadFrame(c.in, c.frame, maxReply)
	return c.frame, err
}

// Frame returns the contents of the frame that was received last.
func (c *Conn) Frame() []byte { return c.frame }

// Recv reads the next reply or notification (xid wire.XidEvent) into resp.
// The server's verdict is resp.Err, not the error. resp.Data is valid until
// the next receive.
func (c *Conn) Recv(resp *wire.Response) error {
	frame, err := c.RecvFrame()
	if err != nil {
		return err
	}
	if err := Decode(frame, resp); err != nil {
		return err
	}
	if resp.Xid != wire.XidEvent {
		c.Session.LastZxid = max(c.Session.LastZxid, resp.Zxid)
	}
	return nil
}

// Decode reads a frame that a server sent to a Conn.
func Decode(frame []byte, resp *wire.Response) error {
	xid := wire.NewDecoder(frame).Int32()
	op := wire.Op(int8(xid))
	if xid == wire.XidPing {
		op = wire.OpPing
	}
	if resp.Decode(frame, op) != nil {
		// The cause is not wrapped, so that it cannot pass for the server's verdict.
		return fmt.Errorf("malformed %s reply %x", op, frame[:min(len(frame), 256)])
	}
	return nil
}

// Do sends req and waits for its reply; no other request may be outstanding.
// If the server refuses, the error is its wire.Code. Notifications that come
// first are kept for NextEvent. The reply's Data is valid until the next receive.
func (c *Conn) Do(req wire.Request) (resp wire.Response, err error) {
	c.Send(&req)
	if err := c.Flush(); err != nil {
		return resp, err
	}
	for {
		if err := c.Recv(&resp); err != nil {
			return resp, err
		}
		switch resp.Xid {
		case req.Xid:
			return resp, resp.Err.Err()
		case wire.XidEvent:
			c.events = append(c.events, resp)
		default:
			return resp, fmt.Errorf("%s with xid %d got the reply to xid %d", req.Op, req.Xid, resp.Xid)
		}
	}
}

// NextEvent returns the oldest notification that Do kept, or else waits for
// one. No request may be outstanding.
func (c *Conn) NextEvent() (wire.Event, error) {
	var resp wire.Response
	if len(c.events) > 0 {
		resp, c.events = c.events[0], c.events[1:]
	} else if err := c.Recv(&resp); err != nil {
		return wire.Event{}, err
	} else if resp.Xid != wire.XidEvent {
		return wire.Event{}, fmt.Errorf("got the reply to xid %d in place of a notification", resp.Xid)
	}
	return resp.Event, nil
}

// Close closes the socket. The session lives on until it is resumed or expires.
func (c *Conn) Close() error { return c.conn.Close() }

// End closes the session, and then the socket.
func (c *Conn) End() error {
	_, err := c.Do(wire.Request{Op: wire.OpCloseSession})
	return errors.Join(err, c.Close())
}
