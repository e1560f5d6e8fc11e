package front

import (
	"errors"
	"slices"
	"sync"
)

// A buffer holds whole frames on their way out. An idle connection has none.
type buffer struct{ b []byte }

// maxPooled is the largest buffer worth keeping: room for a full-size node and more.
const maxPooled = 4 << 20

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (b *buffer) recycle() {
	if cap(b.b) <= maxPooled {
		b.b = b.b[:0]
		buffers.Put(b)
	}
}

var errBacklog = errors.New("too many unsent bytes: the client does not keep up")

// buffer returns where to append output. A backlog is kept in pieces, since
// one buffer would be copied again and again while the tree is locked. c.mu is held.
func (c *conn) buffer() *buffer {
	if c.out == nil {
		c.out = buffers.Get().(*buffer)
	} else if len(c.out.b) > pauseUnsent {
		c.backlog, c.backlogBytes = append(c.backlog, c.out), c.backlogBytes+len(c.out.b)
		c.out = buffers.Get().(*buffer)
		c.out.b = slices.Grow(c.out.b, pauseUnsent+batchInput)
	}
	return c.out
}

// takeBuffer removes and returns the oldest output, or nil. c.mu is held.
func (c *conn) takeBuffer() (out *buffer) {
	if len(c.backlog) == 0 {
		out, c.out = c.out, nil
		return out
	}
	out = c.backlog[0]
	c.backlog, c.backlogBytes = slices.Delete(c.backlog, 0, 1), c.backlogBytes-len(out.b)
	return out
}

// unsent returns how many bytes the client has yet to be given. c.mu is held.
func (c *conn) unsent() int {
	if c.out == nil {
		return c.writing
	}
	return c.writing + c.backlogBytes + len(c.out.b)
}

// charge brings the total of unsent bytes up to date. Only paused connections
// count, and one that adds to a total over the limit is dropped. c.mu is held.
func (c *conn) charge() {
	n := c.unsent()
	if n <= pauseUnsent || c.closed {
		n = 0
	}
	more := int64(n - c.charged)
	if c.charged = n; more != 0 && c.front.unsent.Add(more) > maxTotalUnsent && more > 0 {
		c.dropLocked(errBacklog)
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

// flush starts to send the queued output and never blocks.
func (c *conn) flush() {
	if out, sent := c.beginWrite(); out != nil {
		go c.write(out, sent)
	}
}

// flushOwn is flush for the connection's own goroutine, which would rather
// block than hand every reply to another.
func (c *conn) flushOwn() {
	if c.socket == nil || c.socket.writeNow != nil {
		c.flush()
	} else if out, sent := c.beginWrite(); out != nil {
		c.write(out, sent)
	}
}

// beginWrite sends what the socket takes at once. If more is left and nobody
// is writing yet, it returns the buffer, which the caller must pass to write.
func (c *conn) beginWrite() (out *buffer, sent int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.changed.Broadcast()
	defer c.charge()
	c.recordAnswered()
	if c.socket == nil || c.writing > 0 || c.out == nil {
		return nil, 0
	}
	out = c.takeBuffer()
	if c.socket.writeNow != nil {
		sent = c.socket.writeNow(out.b)
	}
	if sent == len(out.b) && c.out != nil {
		out.recycle()
		out, sent = c.takeBuffer(), 0
	}
	if c.writing = len(out.b) - sent; c.writing > 0 {
		c.front.running.Add(1)
		return out, sent
	}
	out.recycle()
	return nil, 0
}

// write sends the rest of out and whatever is queued meanwhile.
func (c *conn) write(out *buffer, sent int) {
	defer c.front.running.Done()
	for out != nil {
		if _, err := c.socket.Write(out.b[sent:]); err != nil {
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
