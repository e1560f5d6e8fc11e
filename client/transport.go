package client

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/go-zookeeper/zk"
)

// libraryBuffer is enough for the frames that zk.Conn itself sends and reads.
const libraryBuffer = 1024

// A transport runs one session on one zk.Conn, which does the handshakes, the
// pings, the reconnect loop and the close. As its host provider and dialer, the
// transport chooses the servers and the waits between them, and keeps it from
// starting a second session.
type transport struct {
	session *Session
	library *zk.Conn
	events  <-chan zk.Event // closed when the library's loop has ended
	parked  chan struct{}   // closed when that loop has seen the session's end
	park    sync.Once

	// Only the library's loop uses these.
	pause    backoff.BackOff
	failures int // dials since the last healthy connection

	last *conn // guarded by session.mu
}

func startTransport(s *Session) *transport {
	t := &transport{session: s, parked: make(chan struct{}), pause: newBackOff(min(s.client.timeout/16, time.Second), 0)}
	// Connect fails only for an empty server list or a failing Init.
	t.library, t.events, _ = zk.Connect([]string{"ensemble"}, s.client.timeout,
		zk.WithHostProvider(t), zk.WithDialer(t.dial), zk.WithLogger(t), zk.WithLogInfo(false),
		zk.WithMaxBufferSize(libraryBuffer), zk.WithMaxConnBufferSize(libraryBuffer))
	return t
}

func (t *transport) Init([]string) error   { return nil }
func (t *transport) Len() int              { return len(t.session.client.servers) }
func (t *transport) Connected()            {}
func (t *transport) Printf(string, ...any) {}

// Next names the next server. Its second result makes the library sleep for a
// second, and is also the only thing that makes it notice Close.
func (t *transport) Next() (string, bool) {
	c := t.session.client
	ended := t.session.ctx.Err() != nil
	if ended {
		t.park.Do(func() { close(t.parked) })
	}
	return c.servers[c.turn.Add(1)%uint32(len(c.servers))], ended
}

func (t *transport) dial(_, addr string, _ time.Duration) (net.Conn, error) {
	s := t.session
	s.mu.Lock()
	last, limit := t.last, s.timeout()/6
	healthy := last != nil && last.ready && last.heard.Sub(last.opened) > 10*time.Millisecond
	t.last = nil
	s.mu.Unlock()
	if last != nil {
		last.finish()
	}
	if healthy {
		t.failures = 0
		t.pause.Reset()
	}
	if !s.established.Load() {
		limit *= 2 // no lease is running out, so a slow server may have longer
	}
	if t.failures++; t.failures > t.Len() {
		select {
		case <-time.After(t.pause.NextBackOff()):
		case <-s.ctx.Done():
		}
	}
	if err := s.Err(); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(s.ctx, limit)
	defer cancel()
	socket, err := s.client.open(ctx, addr)
	if err != nil {
		if s.Err() == nil {
			s.client.noteFailure(err)
			s.client.log.Debug("dial failed", "server", addr, "error", err)
		}
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t.last = newConn(s, socket, addr, limit)
	if err := s.Err(); err != nil {
		t.last.dropLocked(err)
	}
	return t.last, nil
}

// close stops the library after the session has ended.
func (t *transport) close() {
	s := t.session
	s.mu.Lock()
	last := t.last
	polite := s.conn != nil && errors.Is(s.Err(), ErrClosed)
	s.mu.Unlock()
	if polite {
		t.library.Close()
	}
	if last != nil {
		last.drop(s.Err())
	}
	if !polite {
		// Only a parked loop answers the close request, which spares Close its second of
		// waiting. It can still quit before the request is queued, so the next session does not wait.
		<-t.parked
		s.client.workers.Go(t.library.Close)
	}
	for range t.events {
	}
	if t.last != nil {
		t.last.finish()
	}
}

// open dials addr, resolving its name anew, and completes the TLS handshake if there is one.
func (c *Client) open(ctx context.Context, addr string) (net.Conn, error) {
	socket, err := c.dial(ctx, addr)
	if err != nil || c.tls == nil {
		return socket, err
	}
	cfg := c.tls
	if cfg.ServerName == "" {
		cfg = cfg.Clone()
		cfg.ServerName, _, _ = net.SplitHostPort(addr)
	}
	secure := tls.Client(socket, cfg)
	if err := secure.HandshakeContext(ctx); err != nil {
		socket.Close()
		return nil, err
	}
	return secure, nil
}

// abort closes a socket without TLS's farewell, which can block on a dead peer.
func abort(socket net.Conn) {
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn()
	}
	socket.Close()
}

func (c *Client) noteFailure(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dialErr = err
}
