package front

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

var errStalled = errors.New("a large request or reply has stalled, and others wait for its memory")

// A budget lends memory for large frames in transit, one loan to a connection.
// When it is spent, borrowers wait, and holders whose frames have stalled are dropped.
type budget struct {
	lent atomic.Int64 // changes only under mu

	mu         sync.Mutex
	loans      map[*conn]int
	line       []borrower
	oldestNext bool
	reaper     *time.Timer // set while there is a line
}

type borrower struct {
	conn    *conn
	bytes   int
	granted chan struct{}
}

func (b *budget) spent() bool { return b.lent.Load() >= budgetBytes }

// borrow waits for a loan, and reports false if c closes first. Either way set(c, 0) must follow.
func (b *budget) borrow(c *conn, bytes int) bool {
	me := borrower{c, bytes, make(chan struct{})}
	b.mu.Lock()
	b.line = append(b.line, me)
	b.grant()
	b.mu.Unlock()
	select {
	case <-me.granted:
		return true
	case <-c.gone:
		b.mu.Lock()
		defer b.mu.Unlock()
		b.line = slices.DeleteFunc(b.line, func(other borrower) bool { return other == me })
		return false
	}
}

// set changes c's loan without waiting. Zero repays it.
func (b *budget) set(c *conn, bytes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.record(c, bytes)
	b.grant()
}

func (b *budget) record(c *conn, bytes int) {
	b.lent.Add(int64(bytes - b.loans[c]))
	if b.loans[c] = bytes; bytes == 0 {
		delete(b.loans, c)
	}
	c.progress()
}

// grant serves the newest borrower and the oldest by turns. So a crowd that never
// finishes its frames does not stand before every later client, and nobody starves.
func (b *budget) grant() {
	for len(b.line) > 0 && !b.spent() {
		i := len(b.line) - 1
		if b.oldestNext {
			i = 0
		}
		b.oldestNext = !b.oldestNext && len(b.line) > 1
		b.record(b.line[i].conn, b.line[i].bytes)
		close(b.line[i].granted)
		b.line = slices.Delete(b.line, i, i+1)
	}
	if len(b.line) > 0 && b.reaper == nil {
		b.reaper = time.AfterFunc(stallTime/16, b.reap)
	}
}

// reap drops the holders that have stalled, if anyone still waits.
func (b *budget) reap() {
	var holders []*conn
	b.mu.Lock()
	if len(b.line) > 0 {
		holders = slices.Collect(maps.Keys(b.loans))
		b.reaper.Reset(stallTime / 16)
	} else {
		b.reaper = nil
	}
	b.mu.Unlock()
	for _, c := range holders {
		if c.front.now()-time.Duration(c.moved.Load()) >= stallTime {
			c.drop(errStalled)
		}
	}
}

// progress notes that a large frame of c has begun or moved on.
func (c *conn) progress() { c.moved.Store(int64(c.front.now())) }
