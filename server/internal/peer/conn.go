package peer

import (
	"bufio"
	"context"
	"crypto/tls"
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
	keptBuffer = 1 << 20

	// GreetTimeout bounds a dial together with the exchange of greetings.
	GreetTimeout = 2 * time.Second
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

	raw     net.Conn // closing TLS could block on a peer that does not read
	conn    net.Conn
	r       *bufio.Reader
	out     []byte
	release func() bool
}

// Client greets the member that raw was dialled to, over TLS unless secure is
// nil. The connection is closed on failure, and when ctx ends.
func Client(ctx context.Context, raw net.Conn, secure *tls.Config, own Hello) (*Conn, error) {
	c := newConn(ctx, raw, secure, tls.Client)
	err := c.Greet(own)
	if err == nil {
		err = c.hear()
	}
	return c.orClose(err)
}

// Server reads the greeting on an accepted connection, which the caller answers
// with Greet. The connection is closed on failure, and when ctx ends.
func Server(ctx context.Context, raw net.Conn, secure *tls.Config) (*Conn, error) {
	c := newConn(ctx, raw, secure, tls.Server)
	return c.orClose(c.hear())
}

func newConn(ctx context.Context, raw net.Conn, secure *tls.Config, wrap func(net.Conn, *tls.Config) *tls.Conn) *Conn {
	c := &Conn{raw: raw, conn: raw, release: context.AfterFunc(ctx, func() { raw.Close() })}
	if secure != nil {
		c.conn = wrap(raw, secure)
	}
	c.r = bufio.NewReaderSize(c.conn, 32<<10)
	c.Within(GreetTimeout)
	return c
}

func (c *Conn) orClose(err error) (*Conn, error) {
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Greet sends this member's greeting.
func (c *Conn) Greet(own Hello) error {
	own.Version = version
	data, err := json.Marshal(own)
	if err != nil {
		return err
	}
	return c.Send(&Message{Kind: Greet, Data: data})
}

func (c *Conn) hear() error {
	m, err := c.receive(maxHello)
	if err != nil {
		return fmt.Errorf("no greeting (do both members have the same secret file?): %w", err)
	}
	if m.Kind != Greet || json.Unmarshal(m.Data, &c.Peer) != nil {
		return errMalformed
	}
	if c.Peer.Version != version {
		return fmt.Errorf("the peer speaks protocol version %d, and this server %d", c.Peer.Version, version)
	}
	return nil
}

// Within makes sends and receives fail once d has passed. Zero lifts the limit.
func (c *Conn) Within(d time.Duration) {
	var deadline time.Time
	if d > 0 {
		deadline = time.Now().Add(d)
	}
	_ = c.raw.SetDeadline(deadline) // fails only when closed, which the next call reports
}

// Send writes m in one piece.
func (c *Conn) Send(m *Message) error {
	frame := m.appendFrame(c.out[:0])
	if cap(frame) <= keptBuffer {
		c.out = frame
	}
	_, err := c.conn.Write(frame)
	return err
}

// Receive reads the next message. Its bytes are the caller's to keep.
func (c *Conn) Receive() (Message, error) { return c.receive(MaxMessage) }

func (c *Conn) receive(limit int) (Message, error) {
	frame, err := wire.ReadFrame(c.r, nil, limit)
	if err != nil {
		return Message{}, err
	}
	return decode(frame)
}

// Call sends m and waits up to d for its reply.
func (c *Conn) Call(m *Message, d time.Duration) (Message, error) {
	c.Within(d)
	if err := c.Send(m); err != nil {
		return Message{}, err
	}
	return c.Receive()
}

// Close closes the connection. It may be called at any time, and twice.
func (c *Conn) Close() {
	c.release()
	c.raw.Close()
}
