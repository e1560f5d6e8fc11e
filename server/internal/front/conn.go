package front

import (
	"bytes"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/sasl"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

// A conn is one client: a socket, or a caller in this process. One goroutine
// submits its requests.
type conn struct {
	front   *Front
	addr    netip.AddrPort
	socket  *socket // nil in process
	since   time.Time
	watcher watch.Watcher[*conn]
	heard   atomic.Bool   // whether c is in Front.heard
	urgent  atomic.Bool   // whether the next flush is to send the replica's proposals
	moved   atomic.Int64  // when a large frame last made progress
	gone    chan struct{} // closed with c

	request  wire.Request // the one being submitted
	hadRoom  bool         // for the large request that is being read, when it began
	sasl     *sasl.Exchange
	admitted bool // to a serving replica; guarded by the tree's lock
	dirty    bool // whether c is in Front.dirty

	mu      sync.Mutex
	changed sync.Cond // there is progress on the queue or the output
	session tree.Session
	hello   *wire.ConnectRequest // while the handshake is in flight
	// caller is replaced, never changed, so a queued read keeps the identities that it was sent with.
	caller *tree.Caller

	queue      []pending
	queueBytes int
	proposals  int  // in queue
	busy       bool // another goroutine owes a reply, and only pings may pass it
	finished   bool // the last request has been taken
	closed     bool

	output
	pace    pace
	traffic traffic
	burst   burst
}

// A pending is a request that cannot be answered yet: a proposal, or anything behind one.
type pending struct {
	xid       int32
	op        wire.Op
	size      int
	arrived   time.Duration
	proposed  bool
	leisurely bool          // an idle client's probe, which waits for others to share its log entry
	read      *wire.Request // to be answered in its turn, as caller;
	caller    *tree.Caller
	code      wire.Code // or else the answer
	body      []byte
}

// idleProbe is the frame of wire.IdleProbe, after its length and xid.
var idleProbe = wire.IdleProbe.AppendFrame(nil)[8:]

// leisurelyTimeout is the shortest session whose probes can afford to wait.
const leisurelyTimeout = 4 * time.Second

func (f *Front) newConn(addr netip.AddrPort, s *socket) *conn {
	c := &conn{front: f, addr: netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port()), socket: s, since: time.Now(), gone: make(chan struct{})}
	c.changed.L, c.watcher.Owner = &c.mu, c
	c.caller = &tree.Caller{Super: f.cfg.SkipACL, TTL: !f.cfg.DisableTTL, SASL: f.cfg.SASLUsers != nil, X509: f.cfg.X509}
	if ip := c.addr.Addr(); ip.IsValid() {
		c.addIdentity("ip", ip.WithZone("").String(), false)
	}
	return c
}

// lock read-locks the tree and locks c.
func (c *conn) lock() *tree.Tree {
	t := c.front.replica.RLock()
	c.mu.Lock()
	return t
}

func (c *conn) unlock() {
	c.mu.Unlock()
	c.front.replica.RUnlock()
}

// await sends what is queued, and waits until ready, which runs under c.mu. It
// reports false if c closes first.
func (c *conn) await(ready func() bool) bool {
	c.flush()
	c.mu.Lock()
	defer c.mu.Unlock()
	for !c.closed && !ready() {
		c.changed.Wait()
	}
	return !c.closed
}

// drop closes c at once, leaving its requests unanswered. A cause is the client's fault.
func (c *conn) drop(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dropLocked(cause)
}

func (c *conn) dropLocked(cause error) {
	if c.closed {
		return
	}
	c.closed, c.out = true, nil
	close(c.gone)
	for len(c.backlog) > 0 {
		c.pop()
	}
	c.countInFlight(-len(c.queue), -c.queueBytes)
	c.countProposals(-c.proposals)
	c.queue = nil
	c.charge()
	c.changed.Broadcast()
	if c.socket != nil {
		c.socket.transport.Close()
	}
	if cause != nil {
		c.front.stats.dropped.Add(1)
		// The tree may be locked, and a log may block.
		c.front.running.Go(func() { c.front.cfg.Logger.Warn("dropped a client", "client", c.addr, "reason", cause) })
	}
}

// submit takes the next request, first waiting until there is room for it. It
// reports false if c is closed.
func (c *conn) submit(frame []byte, arrived time.Duration) bool {
	req, d := &c.request, wire.NewDecoder(frame)
	*req = wire.Request{Xid: d.Int32(), Op: wire.Op(d.Int32())}
	var err error
	if isProposal(req.Op) { // the tree decodes those
		c.rest()
	} else if err = req.Decode(frame); err == nil && c.front.replies.spent() {
		c.borrowForReply(req)
	}
	t := c.lock()
	for !c.closed && !c.hasRoom(req.Op) {
		c.unlock()
		c.await(func() bool { return c.hasRoom(req.Op) })
		t = c.lock()
	}
	defer c.unlock()
	if !c.closed {
		c.countRequest(req, err)
		c.take(t, frame, err, pending{xid: req.Xid, op: req.Op, size: len(frame), arrived: arrived})
	}
	return !c.closed
}

func isProposal(op wire.Op) bool { return op.IsWrite() || op == wire.OpSync }

// hasRoom reports whether a request may be taken now. When it is false, c has
// work of its own under way, so nobody waits for another connection.
func (c *conn) hasRoom(op wire.Op) bool {
	switch f := c.front; {
	case c.unsent() > pauseUnsent && c.socket != nil: // in process, the submitter is also the reader
		return false
	case op == wire.OpPing:
		return true
	case c.busy || len(c.queue) == 0:
		return !c.busy
	case c.hadRoom && op != wire.OpReconfig:
		return true
	case c.proposals >= fairWrites && f.proposals.Load() >= maxRequests:
		return false
	default:
		return op != wire.OpReconfig && len(c.queue) < maxRequests && c.queueBytes < maxRequestBytes &&
			f.requests.Load() < maxTotalRequests && f.requestBytes.Load() < maxTotalRequestBytes
	}
}

// take proposes, answers or queues c.request. The tree and c are locked.
func (c *conn) take(t *tree.Tree, frame []byte, malformed error, p pending) {
	switch req := &c.request; {
	case malformed != nil:
		p.code = codeOf(malformed)
		c.finished = p.code == wire.ErrUnimplemented
	case req.Op == wire.OpAuth:
		p.code = c.authenticate(req.Scheme, req.Data)
		c.finished = p.code != wire.OK
	case req.Op == wire.OpSASL:
		p.body, p.code = c.stepSASL(req.Data)
		c.finished = p.code != wire.OK
	case !c.authenticated():
		p.code, c.finished = wire.ErrAuthRequired, true
	case req.Op == wire.OpPing:
		// A ping overtakes the queue, or slow writes would look like a dead server.
		c.reply(wire.XidPing, t.Zxid(), wire.OK, nil)
		c.answeredAtOnce(p.arrived)
		if len(c.queue) == 0 {
			c.queue = nil
		}
		return
	case isProposal(req.Op):
		cmd := newBuffer()
		cmd.b = tree.AppendRequestCommand(cmd.b, c.caller, frame)
		p.leisurely = len(c.queue) == 0 && c.session.Timeout >= leisurelyTimeout && bytes.Equal(frame[4:], idleProbe)
		c.propose(cmd.b, p)
		cmd.recycle()
		c.pace.spend(p.size, c.front.now())
		c.finished = req.Op == wire.OpCloseSession
		return
	case req.Op == wire.OpReconfig:
		if p.code = c.startReconfig(t, req.Reconfig, p); p.code == wire.OK {
			return
		}
	default:
		p.read, p.caller = req, c.caller
	}
	if len(c.queue) == 0 {
		c.answer(t, &p)
		c.answeredAtOnce(p.arrived)
		return
	}
	if p.read != nil {
		p.read = new(c.request)
	}
	c.enqueue(p)
}

func (c *conn) propose(cmd []byte, p pending) {
	p.proposed = true
	c.countProposals(1)
	c.enqueue(p)
	c.front.replica.Propose(cmd, c)
}

func (c *conn) enqueue(p pending) {
	if !p.leisurely {
		c.urgent.Store(true)
	}
	c.queue = append(c.queue, p)
	c.countInFlight(1, p.size)
}

func (c *conn) dequeue() pending {
	p := c.queue[0]
	if c.queue[0] = (pending{}); len(c.queue) == 1 {
		c.queue = c.queue[:0] // keeps the slot, so one request at a time allocates nothing
	} else {
		c.queue = c.queue[1:]
	}
	c.countInFlight(-1, -p.size)
	return p
}

func (c *conn) countInFlight(requests, bytes int) {
	c.queueBytes += bytes
	c.front.requests.Add(int64(requests))
	c.front.requestBytes.Add(int64(bytes))
}

func (c *conn) countProposals(n int) {
	c.proposals += n
	c.front.proposals.Add(int64(n))
}

// Applied implements replica.Waiter. Proposals apply in order, so res belongs to the head of the queue.
func (c *conn) Applied(t *tree.Tree, res *tree.Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if res.Outcome == tree.Moved {
		c.dropLocked(nil)
	}
	if !c.canSend() {
		return
	}
	c.front.flushLater(c)
	c.countProposals(-1)
	p := c.dequeue()
	c.pace.applied(t.Zxid(), c.front.fanOut, p.arrived)
	if c.hello != nil {
		c.welcome(t, res)
		return
	}
	c.reply(p.xid, t.Zxid(), res.Err, res.Reply)
	c.recordLatency(1, p.arrived)
	if !c.answerQueued(t) {
		c.busy = true
		c.front.running.Go(c.answerSlowly)
	}
}

// answerQueued answers what stands before the next proposal, which has to be
// done before that applies. If there is none, the answers can wait for a slow
// client, and it reports false when they should.
func (c *conn) answerQueued(t *tree.Tree) bool {
	for len(c.queue) > 0 && !c.queue[0].proposed && c.canSend() {
		if c.proposals == 0 && c.unsent() > pauseUnsent {
			return false
		}
		p := c.dequeue()
		c.answer(t, &p)
		c.recordLatency(1, p.arrived)
	}
	return true
}

// answerSlowly empties the queue at the pace of the client.
func (c *conn) answerSlowly() {
	for more := true; more && c.await(func() bool { return c.unsent() <= pauseUnsent }); {
		t := c.lock()
		more = !c.answerQueued(t)
		c.busy = more
		c.unlock()
	}
	c.flush()
}

// reply queues a reply frame. c.mu is held.
func (c *conn) reply(xid int32, zxid int64, code wire.Code, body []byte) {
	out := c.buffer()
	out.b = wire.AppendReplyFrame(out.b, xid, zxid, code, body)
	c.traffic.zxid = max(c.traffic.zxid, zxid)
}
