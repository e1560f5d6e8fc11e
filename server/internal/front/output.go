package front

import (
	"errors"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// A buffer holds whole frames. An idle connection has none.
type buffer struct {
	b       []byte
	holders atomic.Int32 // the backlogs that it is in
}

// maxPooled is the largest buffer worth keeping: room for a full-size node and more.
const maxPooled = 4 << 20

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func newBuffer() *buffer { return buffers.Get().(*buffer) }

func (b *buffer) recycle() {
	if cap(b.b) <= maxPooled {
		b.b = b.b[:0]
		buffers.Put(b)
	}
}

// An output is what a connection has yet to send, oldest first. conn.mu guards it.
type output struct {
	writing      int       // bytes in a blocking write
	backlog      []*buffer // which other connections may hold too
	backlogBytes int
	commonBytes  int     // of those, the ones that count once for all holders
	out          *buffer // open to more frames

	charged int  // bytes counted in Front.unsent, beside commonBytes
	owes    bool // there may be a loan from Front.replies
}

var errBacklog = errors.New("too many unsent bytes: the client does not keep up")

// buffer returns where to append output. A backlog is kept in pieces, since
// one buffer would be copied again and again while the tree is locked. c.mu is held.
func (c *conn) buffer() *buffer {
	if c.out == nil {
		c.out = newBuffer()
	} else if len(c.out.b) > pauseUnsent {
		c.push(c.out)
		c.out = newBuffer()
		c.out.b = slices.Grow(c.out.b, pauseUnsent+largeFrame)
	}
	return c.out
}

// share queues b, which must never change, without copying it. c.mu is held.
func (c *conn) share(b *buffer) {
	if c.out != nil {
		c.push(&buffer{b: slices.Clone(c.out.b)}) // a few bytes must not pin a large buffer
		c.out.recycle()
		c.out = nil
	}
	c.push(b)
}

func (c *conn) push(b *buffer) {
	c.backlog = append(c.backlog, b)
	c.countBacklog(b, +1)
}

func (c *conn) pop() {
	c.countBacklog(c.backlog[0], -1)
	c.backlog[0], c.backlog = nil, c.backlog[1:]
}

// countBacklog counts b in or out. Each holder answers for its first shortEvent
// bytes, which covers its place in the backlog, and the rest counts once.
func (c *conn) countBacklog(b *buffer, sign int) {
	c.backlogBytes += sign * len(b.b)
	if common := len(b.b) - shortEvent; common > 0 {
		c.commonBytes += sign * common
		if holders := b.holders.Add(int32(sign)); holders == 0 || holders == 1 && sign > 0 {
			c.front.unsent.Add(int64(sign * common))
		}
	}
}

// takeBuffer removes and returns the oldest output, or nil. c.mu is held.
func (c *conn) takeBuffer() (out *buffer) {
	if len(c.backlog) == 0 {
		out, c.out, c.backlog = c.out, nil, nil
		return out
	}
	for out = newBuffer(); len(c.backlog) > 0 && len(out.b) < largeFrame; c.pop() {
		out.b = append(out.b, c.backlog[0].b...)
	}
	return out
}

// unsent returns how many bytes the client has yet to be given. c.mu is held.
func (c *conn) unsent() int {
	if c.out == nil {
		return c.writing + c.backlogBytes
	}
	return c.writing + c.backlogBytes + len(c.out.b)
}

// charge brings the totals of unsent bytes up to date. A paused connection that
// adds to a total over the limit is dropped. c.mu is held.
func (c *conn) charge() {
	if c.owes && (c.unsent() <= largeFrame || c.closed) {
		c.owes = false
		c.front.replies.set(c, 0)
	}
	n := 0
	if c.unsent() > pauseUnsent && !c.closed {
		n = c.unsent() - c.commonBytes
	}
	if more := n - c.charged; more != 0 {
		c.charged = n
		if c.front.unsent.Add(int64(more)) > maxTotalUnsent && more > 0 {
			c.dropLocked(errBacklog)
		}
	}
}

// canSend reports whether output that cannot wait may be added, and drops the
// connection if not. c.mu is held.
func (c *conn) canSend() bool {
	if c.charge(); c.unsent() > maxUnsent {
		c.dropLocked(errBacklog)
	}
	return !c.closed
}

// flush starts to send the queued output, and c's proposals. It never blocks.
func (c *conn) flush() {
	if out, sent := c.beginWrite(); out != nil {
		go c.write(out, sent)
	}
}

// crowd is the number of proposals in flight above which a connection lets others
// that are ready add theirs first, so that one message takes them all to the leader.
const crowd = 4

// flushOwn is flush for the connection's own goroutine, which would rather
// block than hand every reply to another.
func (c *conn) flushOwn() {
	if c.urgent.Load() && c.front.proposals.Load() > crowd {
		runtime.Gosched()
	}
	if c.socket.writeNow != nil {
		c.flush()
	} else if out, sent := c.beginWrite(); out != nil {
		c.write(out, sent)
	}
}

// beginWrite sends what the socket takes at once. If more is left and nobody
// is writing yet, it returns the buffer, which the caller must pass to write.
func (c *conn) beginWrite() (out *buffer, sent int) {
	if c.urgent.Swap(false) {
		c.front.replica.Hurry()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Broadcast()
	defer c.charge()
	c.recordAnswered()
	if c.socket == nil || c.writing > 0 || c.unsent() == 0 {
		return nil, 0
	}
	out = c.takeBuffer()
	if c.socket.writeNow != nil {
		sent = c.socket.writeNow(out.b)
	}
	if sent == len(out.b) {
		out.recycle()
		if out, sent = c.takeBuffer(), 0; out == nil {
			return nil, 0
		}
	}
	c.writing = len(out.b) - sent
	c.front.running.Add(1)
	return out, sent
}

// write sends the rest of out and whatever is queued meanwhile.
func (c *conn) write(out *buffer, sent int) {
	defer c.front.running.Done()
	for out != nil {
		if c.transfer(out.b[sent:], c.socket.Write) != nil {
			c.drop(nil)
		}
		out.recycle()
		c.mu.Lock()
		out, sent, c.writing = c.takeBuffer(), 0, 0
		if out != nil {
			c.writing = len(out.b)
		}
		c.charge()
		c.changed.Broadcast()
		c.mu.Unlock()
	}
}
