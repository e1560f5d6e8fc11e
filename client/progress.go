package client

import (
	"io"
	"slices"
	"time"
)

// transferStep is the size above which a write or a reply can hold a probe up
// for long. Its progress then keeps the connection, though never the lease.
const transferStep = 32 << 10

// write sends a batch. Only bytes that a probe is waiting behind count as
// progress, or a server that reads and never answers would be kept for ever.
func (c *conn) write(batch []byte, hasProbe bool) error {
	for step := range slices.Chunk(batch, 2*transferStep) {
		if _, err := c.Conn.Write(step); err != nil {
			return err
		}
		if len(batch) > transferStep {
			c.session.mu.Lock()
			if hasProbe || c.probes.unsent {
				c.moved = time.Now()
			}
			c.session.mu.Unlock()
		}
	}
	return nil
}

// frameReader returns what to read a frame of this size from.
func (c *conn) frameReader(size uint32) io.Reader {
	if size > transferStep {
		return progressReader{c}
	}
	return c.in
}

type progressReader struct{ conn *conn }

func (r progressReader) Read(p []byte) (int, error) {
	c := r.conn
	n, err := c.in.Read(p)
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	c.moved = time.Now()
	return n, err
}
