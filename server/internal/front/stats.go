package front

import (
	"cmp"
	"math/bits"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// The latency histogram has a bucket up to firstBound, one for each doubling, and one for the rest.
const (
	firstBound     = 25 * time.Microsecond
	latencyBuckets = 20
)

// LatencyBound returns the upper bound of bucket i of Stats.Latency. The last bucket has none.
func LatencyBound(i int) time.Duration { return firstBound << i }

// Stats describes a Front. Its counters run from the start and never go back.
type Stats struct {
	Requests map[wire.Op]uint64 // received, by op; unknown ops count as wire.OpError
	Events   uint64             // notifications sent
	Refused  uint64             // connections over a limit
	Dropped  uint64             // connections closed for passing a limit

	Latency    [latencyBuckets]uint64 // requests answered, by the time from arrival to reply
	LatencySum time.Duration

	Connections, Outstanding, Watches int
}

type counters struct {
	requests                 [256]atomic.Uint64 // by the op's low byte, which is unique
	events, refused, dropped atomic.Uint64
	latency                  [latencyBuckets]atomic.Uint64
	latencySum               atomic.Int64

	// These are since the word srst. fastest is 0 before the first request.
	base             atomic.Pointer[Stats]
	fastest, slowest atomic.Int64
}

// Stats returns the current figures. It is cheap.
func (f *Front) Stats() Stats {
	c := &f.stats
	s := Stats{
		Requests: map[wire.Op]uint64{}, Events: c.events.Load(), Refused: c.refused.Load(), Dropped: c.dropped.Load(),
		LatencySum: time.Duration(c.latencySum.Load()), Outstanding: int(f.requests.Load()), Watches: f.watches.Len(),
	}
	for i := range c.requests {
		if n := c.requests[i].Load(); n > 0 {
			s.Requests[wire.Op(int8(i))] = n
		}
	}
	for i := range c.latency {
		s.Latency[i] = c.latency[i].Load()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	s.Connections = len(f.conns)
	return s
}

// Answered returns the number of requests in the latency histogram.
func (s *Stats) Answered() (n uint64) {
	for _, count := range s.Latency {
		n += count
	}
	return n
}

// traffic is one connection's figures since the word crst.
type traffic struct {
	received, sent, answered    uint64
	op                          wire.Op
	xid                         int32
	zxid                        int64
	repliedAt                   time.Duration
	last, fastest, slowest, sum time.Duration
}

// A burst is the requests that were answered on arrival and are not in the
// histogram yet. Timing them together saves reading the clock for each.
type burst struct {
	n       int
	arrived time.Duration
}

func (c *conn) countRequest(req *wire.Request, malformed error) {
	op := req.Op
	if malformed != nil && codeOf(malformed) == wire.ErrUnimplemented {
		op = wire.OpError
	}
	c.front.stats.requests[uint8(op)].Add(1)
	c.traffic.received++
	if c.traffic.op = op; req.Xid >= 0 {
		c.traffic.xid = req.Xid
	}
}

func (c *conn) answeredAtOnce(arrived time.Duration) { c.burst = burst{c.burst.n + 1, arrived} }

func (c *conn) recordAnswered() {
	if c.burst.n > 0 {
		c.recordLatency(c.burst.n, c.burst.arrived)
		c.burst.n = 0
	}
}

// recordLatency counts n replies to requests that arrived together. c.mu is held.
func (c *conn) recordLatency(n int, arrived time.Duration) {
	s, t := &c.front.stats, &c.traffic
	t.repliedAt = c.front.now()
	d := max(t.repliedAt-arrived, 1)
	t.last, t.fastest, t.slowest, t.sum = d, min(cmp.Or(t.fastest, d), d), max(t.slowest, d), t.sum+time.Duration(n)*d
	t.sent, t.answered = t.sent+uint64(n), t.answered+uint64(n)
	s.latency[min(bits.Len64(uint64((d-1)/firstBound)), latencyBuckets-1)].Add(uint64(n))
	s.latencySum.Add(int64(n) * int64(d))
	// Of two extremes at the same instant either may win, which is good enough.
	if fastest := s.fastest.Load(); fastest == 0 || int64(d) < fastest {
		s.fastest.Store(int64(d))
	}
	if int64(d) > s.slowest.Load() {
		s.slowest.Store(int64(d))
	}
}

// A Connection describes a client that has a socket and a session.
type Connection struct {
	Addr        netip.AddrPort
	Session     int64
	Timeout     time.Duration
	Since       time.Time
	Received    uint64
	Outstanding int
	Watches     int

	conn    *conn
	traffic traffic
}

// Connections lists this member's clients by session.
func (f *Front) Connections() []Connection {
	var list []Connection
	for _, c := range f.allConns() {
		c.mu.Lock()
		if c.socket != nil && c.session.ID != 0 && !c.closed {
			list = append(list, Connection{
				Addr: c.addr, Session: c.session.ID, Timeout: c.session.Timeout, Since: c.since,
				Received: c.traffic.received, Outstanding: len(c.queue),
				Watches: f.watches.Count(&c.watcher), conn: c, traffic: c.traffic,
			})
		}
		c.mu.Unlock()
	}
	slices.SortFunc(list, func(a, b Connection) int { return cmp.Compare(a.Session, b.Session) })
	return list
}
