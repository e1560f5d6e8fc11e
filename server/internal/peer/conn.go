package peer

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
)

const (
	version = 1

	// MaxMessage bounds a message, and with it the size of one log entry.
	MaxMessage = 256 << 20
	maxHello   = 64 << 10
	// KeptBuffer is the largest buffer that is kept for the next message.
	KeptBuffer = 2 << 20

	// Timeout is how long a peer may be silent, unless Allow says otherwise.
	Timeout = 2 * time.Second
)

// A Hello is the first message each way. It travels as JSON.
type Hello struct {
	Version  int
	ID       int
	Birth    uint64          // chosen at random when the data directory was first used
	Founders []uint64        // the births of the first voters, which name the ensemble; empty until joined
	Term     uint64          // the sender's Raft term
	Seed     string          // a hash of imported data that waits for the ensemble to form
	Members  []member.Member // the ensemble as the sender knows it
}

// A Conn is a connection between two members. One goroutine may send while
// another receives.
type Conn struct {
	Peer Hello // what the other side said

	socket  *socket
	conn    net.Conn // socket, or TLS over it
	r       *bufio.Reader
	in      []byte
	release func() bool
}

// Client greets the member that raw was dialled to, over TLS unless secure is
// nil. The connection is closed on failure, and when ctx ends.
func Client(ctx context.Context, raw net.Conn, secure *tls.Config, own Hello) (*Conn, error) {
	c := newConn(ctx, raw, secure, tls.Client)
	return c.hear(func() error { return c.Greet(own) })
}

// Server reads the greeting on an accepted connection, which the caller answers
// with Greet. The connection is closed on failure, and when ctx ends.
func Server(ctx context.Context, raw net.Conn, secure *tls.Config) (*Conn, error) {
	return newConn(ctx, raw, secure, tls.Server).hear(func() error { return nil })
}

func newConn(ctx context.Context, raw net.Conn, secure *tls.Config, wrap func(net.Conn, *tls.Config) *tls.Conn) *Conn {
	c := &Conn{socket: newSocket(raw), release: context.AfterFunc(ctx, func() { raw.Close() })}
	if c.conn = c.socket; secure != nil {
		c.conn = wrap(c.socket, secure)
	}
	c.r = bufio.NewReaderSize(c.conn, 64<<10)
	return c
}

// Greet sends this member's greeting.
func (c *Conn) Greet(own Hello) error {
	own.Version = version
	data, err := json.Marshal(own)
	if err != nil {
		return err
	}
	return c.Send(Greet, data)
}

// hear reads the peer's greeting after first has run. A stranger that sends a
// byte now and then gets no more time than one that is silent.
func (c *Conn) hear(first func() error) (_ *Conn, err error) {
	defer time.AfterFunc(Timeout, c.Close).Stop()
	var data []byte
	var kind Kind
	if err = first(); err == nil {
		kind, data, err = c.receive(maxHello)
	}
	switch {
	case err != nil:
		err = fmt.Errorf("no greeting (do both members have the same secret file?): %w", err)
	case kind != Greet || json.Unmarshal(data, &c.Peer) != nil:
		err = ErrMalformed
	case c.Peer.Version != version:
		err = fmt.Errorf("the peer speaks protocol version %d, and this server %d", c.Peer.Version, version)
	default:
		return c, nil
	}
	c.Close()
	return nil, err
}

// Allow lets the peer be silent for d from now on. Only the receiver may call it.
func (c *Conn) Allow(d time.Duration) { c.socket.patience = d }

// Post sends whole messages, and never blocks. A failure shows in Receive.
func (c *Conn) Post(messages []byte) { _, _ = c.conn.Write(messages) }

// Send sends one message, and waits until the network has taken it.
func (c *Conn) Send(kind Kind, data []byte) error {
	if _, err := c.conn.Write(AppendMessage(nil, kind, data)); err != nil {
		return err
	}
	return c.socket.wait()
}

// Receive reads the next message. Its data is valid until the next call.
func (c *Conn) Receive() (Kind, []byte, error) { return c.receive(MaxMessage) }

func (c *Conn) receive(limit int) (Kind, []byte, error) {
	frame, err := wire.ReadFrame(c.r, c.in, limit)
	if err != nil {
		return 0, nil, err
	} else if len(frame) == 0 {
		return 0, nil, ErrMalformed
	} else if cap(frame) <= KeptBuffer {
		c.in = frame
	}
	return Kind(frame[0]), frame[1:], nil
}

// Pending reports whether Receive has a message that it need not wait for.
func (c *Conn) Pending() bool {
	in, _ := c.r.Peek(c.r.Buffered())
	return len(in) >= 4 && uint64(len(in)-4) >= uint64(binary.BigEndian.Uint32(in))
}

// Close closes the connection. It may be called at any time, and twice.
func (c *Conn) Close() {
	c.release()
	c.socket.Close()
}
