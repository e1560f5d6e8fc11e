// Package lock provides distributed locks.
//
// Each acquisition returns a [Hold], whose context ends before anyone else can
// hold the lock and whose token fences off a holder that has not noticed. Nodes
// are named as Curator names them, so Go and Java processes can share a lock.
package lock

import (
	"context"
	"fmt"
	"os"
	"sync"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/recipes"
)

// ErrLocked means that a lock could not be had without waiting.
var ErrLocked = recipes.ErrLocked

// A Hold is one acquisition of a lock. Its main methods are Context, Token, Guard
// and Unlock; [recipes.Hold] describes them all.
type Hold = recipes.Hold

type options struct {
	marker string
	data   []byte
}

// An Option changes how a lock writes its nodes.
type Option func(*options)

// WithMarker names the nodes with another marker than Curator's. With
// [recipes.KazooLockMarker], a Mutex and kazoo's Lock exclude each other.
func WithMarker(marker string) Option { return func(o *options) { o.marker = marker } }

// WithData sets the data of the nodes, which tells others who holds or waits.
// The default is this process's id and host, as in 4711@web-3.
func WithData(data []byte) Option { return func(o *options) { o.data = data } }

func newOptions(opts []Option) options {
	o := options{data: processName()}
	for _, opt := range opts {
		opt(&o)
	}
	return o
}

var processName = sync.OnceValue(func() []byte {
	host, _ := os.Hostname()
	return fmt.Appendf(nil, "%d@%s", os.Getpid(), host)
})

// A Mutex is an exclusive lock, granted first come, first served. It may be
// shared by goroutines, which then exclude each other, and it is not re-entrant
// except through [Mutex.Reenter].
//
// A hold survives a disconnect that is shorter than the session's lease. After a
// longer one its context ends, and the lock passes on when the session expires.
// A waiter whose session expires queues again.
type Mutex struct {
	line recipes.Line
	data []byte
}

// New returns the mutex at path. It does no I/O.
func New(c *client.Client, path string, opts ...Option) *Mutex {
	o := newOptions(opts)
	return &Mutex{recipes.Line{Client: c, Path: path, Marker: o.marker}, o.data}
}

// Lock waits for the lock, through any outage. Ctx bounds the wait only.
func (m *Mutex) Lock(ctx context.Context) (*Hold, error) { return m.line.Lock(ctx, m.data) }

// TryLock is like Lock, but fails with [ErrLocked] if anyone holds the lock or waits for it.
func (m *Mutex) TryLock(ctx context.Context) (*Hold, error) { return m.line.TryLock(ctx, m.data) }

// Do waits for the lock, calls f, and unlocks after f has returned. F's context
// ends with ctx or with the hold. If the hold was lost meanwhile, the error
// matches the cause as well as f's error.
func (m *Mutex) Do(ctx context.Context, f func(ctx context.Context, h *Hold) error) error {
	h, err := m.Lock(ctx)
	if err != nil {
		return err
	}
	return h.Do(ctx, f)
}

// Reenter is Do for code that may run with the lock already held. If ctx comes
// from a hold on this lock, by Do or by Hold.Context, it calls f with that hold
// and leaves it held. Goroutines that share such a context do not exclude each other.
func (m *Mutex) Reenter(ctx context.Context, f func(ctx context.Context, h *Hold) error) error {
	h := m.line.HoldIn(ctx)
	if h == nil {
		return m.Do(ctx, f)
	}
	if lost := context.Cause(h.Context()); lost != nil {
		return errs.Wrap("reenter", m.line.Path, lost)
	}
	return f(ctx, h)
}
