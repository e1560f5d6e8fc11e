// Package link puts faults between one client and its servers. It reads the
// frames of the ZooKeeper protocol, so it works with any server, though not under TLS.
//
// A request, here, is one that a caller of the client waits for. Handshakes,
// credentials, pings, probes, the upkeep of watches and the deletes of receipts
// are passed on uncounted.
package link

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

// patience bounds each step of ending a session.
const patience = 5 * time.Second

// A Dialer opens a connection to host:port.
type Dialer = func(ctx context.Context, addr string) (net.Conn, error)

// A Link is a client and the network in front of it. It is safe for concurrent use.
type Link struct {
	Client *client.Client

	dial    Dialer
	servers []string
	ctx     context.Context // ends at Close
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	relays map[*relay]bool

	session  wire.ConnectResponse
	healed   chan struct{} // nil unless partitioned; closed by Heal
	delay    time.Duration
	fuse     int // frames from the server up to the one that is cut; 0 for none
	requests []wire.Request
	before   map[int][]func() // by position in requests
	after    map[int][]func()
}

// Connect is [client.Connect] through a new link.
func Connect(ctx context.Context, dial Dialer, servers string, opts ...client.Option) (*Link, error) {
	l := &Link{dial: dial, relays: map[*relay]bool{}, before: map[int][]func(){}, after: map[int][]func(){}}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	hosts, _, _ := strings.Cut(servers, "/")
	l.servers = strings.Split(hosts, ",")
	var err error
	if l.Client, err = client.Connect(ctx, servers, append(slices.Clip(opts), client.WithDialer(l.open))...); err != nil {
		l.stop()
		return nil, err
	}
	return l, nil
}

// Close closes the client and waits for the link's goroutines.
func (l *Link) Close() {
	l.Client.Close()
	l.stop()
}

func (l *Link) stop() {
	l.cancel()
	l.workers.Wait()
}

// Partition silently holds all traffic until Heal. No socket closes, and dials hang.
func (l *Link) Partition() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.healed == nil {
		l.healed = make(chan struct{})
	}
}

// Heal ends a partition. What was held is delivered, as TCP would.
func (l *Link) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.healed != nil {
		close(l.healed)
		l.healed = nil
	}
}

// passable waits out a partition.
func (l *Link) passable(ctx context.Context) error {
	l.mu.Lock()
	healed := l.healed
	l.mu.Unlock()
	if healed != nil {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Cut breaks the connection and loses what is on its way. The client may connect again at once.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for r := range l.relays {
		r.cut()
	}
}

// CutAfter cuts the connection once the server has sent n more frames of any kind.
func (l *Link) CutAfter(n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fuse = n + 1
}

// SetDelay makes every request take d to arrive. Under testing/synctest, the
// time that a call takes, divided by d, is then its number of round trips.
func (l *Link) SetDelay(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delay = d
}

// Requests returns the requests that the client has sent, with the server's paths and without data.
func (l *Link) Requests() []wire.Request {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.requests)
}

// BeforeRequest calls f when the nth request from now, counting from 1, is about
// to reach the server. The request waits for f, which may use the link.
func (l *Link) BeforeRequest(n int, f func()) { l.hook(l.before, n, f) }

// BeforeReply is like BeforeRequest for the reply to that request.
func (l *Link) BeforeReply(n int, f func()) { l.hook(l.after, n, f) }

func (l *Link) hook(hooks map[int][]func(), n int, f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n += len(l.requests)
	hooks[n] = append(hooks[n], f)
}

// BeforeTxn is BeforeRequest for the next transaction.
func (l *Link) BeforeTxn(f func()) {
	l.BeforeRequest(1, func() {
		if sent := l.Requests(); sent[len(sent)-1].Op == wire.OpMulti {
			f()
		} else {
			l.BeforeTxn(f)
		}
	})
}

// DropNextReply lets the next request take effect, and cuts the connection in place of its reply.
func (l *Link) DropNextReply() { l.BeforeReply(1, l.Cut) }

// Expire ends the client's session on the server at once, which no lease can
// foresee. Unless the link is partitioned, it waits until the client has noticed.
func (l *Link) Expire() (err error) {
	l.mu.Lock()
	partitioned := l.healed != nil
	l.mu.Unlock()
	// Behind a partition the client may be between sessions, and cannot get the next.
	var s *client.Session
	if !partitioned {
		ctx, cancel := context.WithTimeout(l.ctx, patience)
		defer cancel()
		if s, err = l.Client.Session(ctx); err != nil {
			return err
		}
		// Or the client would take its session back before it is closed.
		l.Partition()
		l.Cut()
	}
	l.mu.Lock()
	session := l.session
	l.mu.Unlock()
	// A handshake that was already on its way can still do so, once.
	var failures []error
	for _, addr := range slices.Repeat(l.servers, 2) {
		if err = l.endSession(addr, session); err == nil {
			break
		}
		failures = append(failures, err)
	}
	if !partitioned {
		l.Heal()
	}
	if err != nil {
		return errors.Join(failures...)
	}
	if !partitioned {
		<-s.Done()
	}
	return nil
}

func (l *Link) endSession(addr string, session wire.ConnectResponse) error {
	ctx, cancel := context.WithTimeout(l.ctx, patience)
	defer cancel()
	conn, err := l.dial(ctx, addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	return wire.EndSession(conn, session)
}
