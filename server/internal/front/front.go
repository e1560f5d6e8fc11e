// Package front is everything between a client and the replica: sessions'
// connections, the order of their requests, authentication, watches and the
// four-letter words.
//
// Each connection has one goroutine, which answers reads itself and proposes
// writes. Their replies and all watch events are made as the replica applies
// entries. Every frame is queued while the tree is locked, which is what
// orders events against replies and keeps a connection's zxids from falling.
//
// Locks are taken in the order tree, conn.mu, then Front.mu, a budget or the watch table.
package front

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/replica"
	"github.com/paddock-zk/paddock/server/internal/secret"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

// Config holds a Front's settings. Fields mean what their namesakes in
// server.Config do, and the caller fills in the defaults.
type Config struct {
	Logger *slog.Logger

	MinSessionTimeout, MaxSessionTimeout time.Duration
	MaxFrame                             int
	MaxConnections                       int
	MaxConnectionsPerIP                  int // 0 is no limit
	DisableTTL                           bool
	Reconfig                             bool

	X509           bool              // whether there is a TLS port, and so an x509 scheme
	SASLUsers      map[string]string // nil turns SASL off
	SuperDigest    string
	SuperSASLUsers []string
	SuperX509      string
	Secret         secret.Secret // the digest credential paddock:<secret> makes a super user
	RequireAuth    []string
	SkipACL        bool

	FourLetterWords []string
	Version         string                   // paddock's own
	Settings        []string                 // the key=value lines of the word conf
	DirSizes        func() (data, log int64) // for the word dirs
}

// A Front serves the clients of one replica. It is safe for concurrent use.
type Front struct {
	cfg     Config
	replica *replica.Replica
	ctx     context.Context // ends at Close, under mu, so that running gains nothing new
	cancel  context.CancelFunc
	born    time.Time
	watches watch.Table[*conn]
	stats   counters
	running sync.WaitGroup

	requests, requestBytes atomic.Int64 // in flight on all connections
	proposals              atomic.Int64 // of those
	unsent                 atomic.Int64 // in backlogs and on paused connections
	input, replies         budget

	// Only the goroutine that is applying entries uses these.
	dirty    []*conn       // connections to flush
	watchers []*conn       // scratch
	fanOut   time.Duration // the cost of the latest command's events

	mu       sync.Mutex
	conns    map[*conn]struct{}
	perIP    map[netip.Addr]int
	sessions map[int64]*conn
	heard    []*conn // since the last call of Active
}

// New returns a Front for r. Pass it to r.Start.
func New(r *replica.Replica, cfg Config) *Front {
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithCancel(context.Background())
	return &Front{
		cfg: cfg, replica: r, ctx: ctx, cancel: cancel, born: time.Now(),
		watches: watch.Table[*conn]{MaxEach: maxWatches, MaxTotal: maxTotalWatches},
		input:   budget{loans: map[*conn]int{}}, replies: budget{loans: map[*conn]int{}},
		conns: map[*conn]struct{}{}, perIP: map[netip.Addr]int{}, sessions: map[int64]*conn{},
	}
}

// now is the clock for latencies, which costs half as much as time.Now.
func (f *Front) now() time.Duration { return time.Since(f.born) }

// Serve accepts clients until l or f is closed, and closes l. It may run for
// several listeners at once.
func (f *Front) Serve(l net.Listener) {
	defer l.Close()
	f.mu.Lock()
	open := f.ctx.Err() == nil
	if open {
		f.running.Add(1)
		defer f.running.Done()
		f.running.Go(func() {
			<-f.ctx.Done()
			l.Close()
		})
	}
	f.mu.Unlock()
	for open {
		switch nc, err := l.Accept(); {
		case err == nil:
			f.accept(nc)
		case errors.Is(err, net.ErrClosed):
			return
		default: // usually out of file descriptors, which passes
			f.cfg.Logger.Warn("cannot accept a client", "error", err)
			time.Sleep(100 * time.Millisecond)
		}
	}
}

// Close closes the listeners and connections and waits for their goroutines.
// Sessions live on.
func (f *Front) Close() {
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	for _, c := range f.allConns() {
		c.drop(nil)
	}
	f.running.Wait()
}

func (f *Front) allConns() []*conn {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Collect(maps.Keys(f.conns))
}

// register counts c against the limits on connections. Unless it fails, c.release must follow.
func (f *Front) register(c *conn) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	perIP := f.cfg.MaxConnectionsPerIP
	switch {
	case f.ctx.Err() != nil:
		return wire.ErrConnectionLoss
	case len(f.conns) >= f.cfg.MaxConnections, c.socket != nil && perIP > 0 && f.perIP[c.addr.Addr()] >= perIP:
		f.stats.refused.Add(1)
		return wire.ErrThrottled
	case c.socket != nil:
		f.perIP[c.addr.Addr()]++
	}
	f.conns[c] = struct{}{}
	f.running.Add(1)
	return nil
}

// release closes c and frees all that it holds.
func (c *conn) release() {
	f := c.front
	c.drop(nil)
	f.watches.Clear(&c.watcher)
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.conns, c)
	if f.sessions[c.session.ID] == c {
		delete(f.sessions, c.session.ID)
	}
	if ip := c.addr.Addr(); c.socket != nil {
		if f.perIP[ip]--; f.perIP[ip] == 0 {
			delete(f.perIP, ip)
		}
	}
	f.running.Done()
}

// Changed implements replica.Listener: it queues watch events, and closes the
// connection of a session that has ended or been resumed elsewhere.
func (f *Front) Changed(res *tree.Result) {
	f.fanOut = 0
	for i := range res.Events {
		f.notify(res.Zxid, &res.Events[i])
	}
	if res.Outcome == tree.Ended || res.Outcome == tree.Resumed {
		f.evict(res.Session)
	}
}

// Flush implements replica.Listener.
func (f *Front) Flush() {
	for _, c := range f.dirty {
		c.dirty = false
		c.flush()
	}
	clear(f.dirty)
	f.dirty = f.dirty[:0]
}

// flushLater has the next Flush send what applying has queued on c.
func (f *Front) flushLater(c *conn) {
	if !c.dirty {
		c.dirty, f.dirty = true, append(f.dirty, c)
	}
}

// Reset implements replica.Listener.
func (f *Front) Reset() {
	for _, c := range f.allConns() {
		if c.admitted {
			c.drop(nil)
		}
	}
}

// Active implements replica.Listener.
func (f *Front) Active(ids []int64) []int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range f.heard {
		c.heard.Store(false)
		ids = append(ids, c.session.ID)
	}
	clear(f.heard)
	f.heard = f.heard[:0]
	return ids
}
