package client

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"runtime"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

const (
	firstXid   = 1 << 30   // the library counts its few requests from 1
	maxUnsent  = 4 << 20   // bytes queued for the socket, past which callers wait
	maxReply   = 256 << 20 // a larger reply fails with ErrTooLarge
	keptBuffer = 256 << 10 // a larger write buffer is not reused
)

var errSilent = errors.New("the server does not answer")

// A conn is one connection as zk.Conn sees it. The library's calls cannot be
// cancelled or pipelined, hide zxids, and leave it open whether a failed request
// was sent. So the conn puts requests on the socket itself, between the
// library's frames, and takes their replies out of the stream that the library reads.
type conn struct {
	net.Conn
	session *Session
	addr    string
	opened  time.Time // no later than the handshake was sent
	wake    chan struct{}
	dropped chan struct{}
	workers sync.WaitGroup

	// Only the library's reader uses these.
	in      *bufio.Reader
	unread  []byte // the rest of a frame for the library
	greeted bool

	// The session's mutex guards the rest.
	out      []byte // frames for the writer
	calls    []*call
	xid      int32
	hailed   bool // the handshake has been sent
	ready    bool // the first probe has been answered
	broken   bool
	heard    time.Time // the latest reply, not counting pings
	moved    time.Time // that, or the latest step of a large transfer
	watchdog *time.Timer
	probes   probeChain
}

// A call is one request on one connection.
type call struct {
	frame []byte // the whole request; send fills in the xid
	op    wire.Op
	watch *Watch
	done  chan<- struct{} // if set, gets a value once reply or err is set

	// The session's mutex guards the rest until then.
	xid     int32
	proves  time.Time          // what a commit of this request says; see probeChain
	handler func(reply []byte) // if set, runs under the mutex on the reply
	again   func()             // if set, runs under the mutex if the call is throttled or its connection breaks
	reply   []byte
	err     error
}

func newCall(req wire.Request) *call { return &call{op: req.Op, frame: req.AppendFrame(nil)} }

func newConn(s *Session, socket net.Conn, addr string, handshakeLimit time.Duration) *conn {
	c := &conn{
		Conn: socket, session: s, addr: addr, opened: time.Now(), xid: firstXid,
		wake: make(chan struct{}, 1), dropped: make(chan struct{}), in: bufio.NewReaderSize(socket, 32<<10),
	}
	c.probes.proves = c.opened
	c.watchdog = time.AfterFunc(handshakeLimit, func() { c.drop(errSilent) })
	c.workers.Go(c.writeLoop)
	return c
}

// The probes find a dead connection sooner than the library's deadlines would.
func (c *conn) SetReadDeadline(time.Time) error  { return nil }
func (c *conn) SetWriteDeadline(time.Time) error { return nil }

func (c *conn) Close() error {
	c.drop(net.ErrClosed)
	return nil
}

// Write queues one of the library's frames. It never fails, since some of the
// library's paths hang after a failed write; the next Read fails instead.
func (c *conn) Write(frame []byte) (int, error) {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	c.out = append(c.out, frame...)
	if !c.hailed {
		// The library sees too few replies to know the last zxid.
		binary.BigEndian.PutUint64(c.out[8:], uint64(c.session.zxid))
		c.hailed = true
	}
	signal(c.wake)
	return len(frame), nil
}

// send queues a request. The caller holds the session's mutex.
func (c *conn) send(k *call) {
	k.xid, k.proves = c.xid, c.probes.proves
	if c.xid++; c.xid == math.MaxInt32 {
		c.xid = firstXid
	}
	if k.op == wire.OpAuth {
		k.xid = wire.XidAuth
	}
	binary.BigEndian.PutUint32(k.frame[4:], uint32(k.xid))
	if k.watch != nil {
		k.frame[len(k.frame)-1] = c.session.watches.add(k.watch)
	}
	c.out = append(c.out, k.frame...)
	c.calls = append(c.calls, k)
	signal(c.wake)
}

func signal(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

func (c *conn) writeLoop() {
	s := c.session
	var batch []byte
	for crowded := false; ; {
		select {
		case <-c.wake:
		case <-c.dropped:
			return
		}
		if crowded {
			runtime.Gosched() // callers woken by the same replies join this write
		}
		s.mu.Lock()
		batch, c.out = c.out, batch[:0]
		crowded = len(c.calls) > 2
		hasProbe := c.probes.unsent
		c.probes.unsent = false
		s.mu.Unlock()
		if len(batch) == 0 {
			continue
		}
		if len(batch) >= maxUnsent {
			s.client.notify()
		}
		if err := c.write(batch, hasProbe); err != nil {
			c.drop(err)
			return
		}
		if cap(batch) > keptBuffer {
			batch = nil
		}
	}
}

// Read deals with frames until one is meant for the library.
func (c *conn) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		if err := c.readFrame(); err != nil {
			c.drop(err)
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *conn) readFrame() error {
	head, err := c.in.Peek(4)
	if err != nil {
		return err
	}
	// Each frame gets its own buffer, because results alias it.
	size := binary.BigEndian.Uint32(head)
	frame, err := wire.ReadFrame(c.frameReader(size), make([]byte, 0, min(size, 1<<20)), maxReply)

	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	switch {
	case c.broken:
		return net.ErrClosed
	case errors.Is(err, wire.ErrFrameSize) && len(c.calls) > 0:
		c.calls[0].err = fmt.Errorf("reply %w: %w", ErrTooLarge, err)
		return err
	case err != nil:
		return err
	case !c.greeted:
		c.greeted, c.unread = true, wire.AppendBuffer(nil, frame)
		return c.greet(frame)
	case len(frame) < wire.ReplyHeaderSize:
		return wire.ErrMarshalling
	}
	d := wire.NewDecoder(frame)
	switch xid := d.Int32(); {
	case xid == wire.XidEvent:
		var r wire.Response
		if err := r.Decode(frame, 0); err != nil {
			return err
		}
		c.session.deliver(Event{EventType(r.Event.Type), r.Event.Path})
	case xid < firstXid && xid != wire.XidAuth:
		c.unread = wire.AppendBuffer(nil, frame)
	case len(c.calls) == 0 || c.calls[0].xid != xid:
		return fmt.Errorf("reply %d is out of order", xid)
	default:
		return c.answer(frame, d.Int64(), wire.Code(d.Int32()))
	}
	return nil
}

// greet handles the server's half of the handshake.
func (c *conn) greet(frame []byte) error {
	s := c.session
	var granted wire.ConnectResponse
	if err := granted.Decode(frame); err != nil {
		return err
	}
	if granted.SessionID == 0 || granted.TimeoutMillis <= 0 {
		if s.granted.SessionID != 0 {
			s.endLocked(ErrSessionLost)
		}
		return wire.ErrSessionExpired
	}
	shorter := granted.TimeoutMillis < s.granted.TimeoutMillis
	s.granted, c.heard = granted, time.Now()
	if shorter {
		s.shortenLease(c.opened)
	}
	c.watchdog.Stop()
	for _, auth := range s.client.auth {
		c.send(newCall(auth))
	}
	for _, req := range s.watches.restore(s.zxid, min(s.client.maxRequest, 128<<10)) {
		c.send(newCall(req))
	}
	c.workers.Go(c.probeLoop)
	return nil
}

// answer completes the oldest call.
func (c *conn) answer(frame []byte, zxid int64, code wire.Code) error {
	s, k := c.session, c.calls[0]
	if k.op == wire.OpMulti && code == wire.OK {
		code = wire.MultiFailure(frame[wire.ReplyHeaderSize:])
	}
	switch code {
	case wire.ErrSessionMoved, wire.ErrConnectionLoss, wire.ErrOperationTimeout:
		return code // these say nothing certain about the request
	case wire.ErrSessionExpired:
		s.endLocked(ErrSessionLost)
	case wire.ErrAuthFailed, wire.ErrAuthRequired:
		s.client.stop(ErrAuthFailed)
	}
	c.calls[0], c.calls = nil, c.calls[1:]
	c.heard = time.Now()
	c.moved = c.heard
	if c.ready {
		// Until every watch is restored, events from before zxid may be missing.
		s.zxid = max(s.zxid, zxid)
	}
	// A probe that may not read its node has gone through the quorum all the same.
	if k.op.IsWrite() && (code == wire.OK || code == wire.ErrNoAuth && k == c.probes.pending) {
		s.extendLease(k.proves)
	}
	if k.watch != nil {
		s.watches.arm(k.watch, k.op, code)
	}
	if k.again != nil && code == wire.ErrThrottled {
		k.again()
	}
	if k.reply = frame; k.handler != nil {
		k.handler(frame)
	}
	if k.done != nil {
		k.done <- struct{}{}
	}
	return nil
}

func (c *conn) drop(cause error) {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	c.dropLocked(cause)
}

// dropLocked fails the calls in flight and closes the socket.
func (c *conn) dropLocked(cause error) {
	if c.broken {
		return
	}
	s := c.session
	c.broken = true
	c.watchdog.Stop()
	close(c.dropped)
	c.workers.Go(func() { abort(c.Conn) })
	s.client.noteFailure(fmt.Errorf("%s: %w", c.addr, cause))
	if s.conn == c {
		s.detach()
	}
	for _, k := range c.calls {
		if k.err == nil {
			k.err = ErrNoConnection
		}
		if k.watch != nil {
			s.watches.remove(k.watch)
		}
		if k.again != nil {
			k.again()
		}
		if k.done != nil {
			k.done <- struct{}{}
		}
	}
	c.calls = nil
}

// finish closes the connection and waits for its goroutines.
func (c *conn) finish() {
	c.Close()
	c.workers.Wait()
}
