package lock

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/recipes"
)

// ErrNotWriter means that a hold was given where the lock's write hold is needed.
var ErrNotWriter = errors.New("not a write hold on this lock")

// An RWMutex is held by one writer or by any number of readers. It is fair: a
// reader waits for the writers that came before it, so nobody starves. The
// methods of its Mutex take it for writing, and what Mutex says of disconnects
// and expiry holds for readers too.
type RWMutex struct {
	Mutex
	reader Mutex
}

// NewRW returns the read-write lock at path, which Curator's
// InterProcessReadWriteLock may share. With [WithMarker] and
// [recipes.KazooLockMarker], kazoo's ReadLock and WriteLock may instead. It does no I/O.
func NewRW(c *client.Client, path string, opts ...Option) *RWMutex {
	rw := &RWMutex{Mutex: *New(c, path, opts...)}
	rw.reader = rw.Mutex
	rw.line.Marker = cmp.Or(rw.line.Marker, recipes.WriteMarker)
	rw.reader.line.Marker = recipes.ReadMarker
	if rw.line.Marker == recipes.KazooLockMarker {
		rw.reader.line.Marker = recipes.KazooReadMarker
	}
	rw.reader.line.WaitFor = lastWriter
	return rw
}

func lastWriter(ahead []recipes.Place) ([]recipes.Place, error) {
	for i, p := range slices.Backward(ahead) {
		if !isReader(p) {
			return ahead[i : i+1], nil
		}
	}
	return nil, nil
}

func isReader(p recipes.Place) bool {
	return p.Has(recipes.ReadMarker) || p.Has(recipes.KazooReadMarker)
}

// RLock is Lock for a reader.
func (rw *RWMutex) RLock(ctx context.Context) (*Hold, error) { return rw.reader.Lock(ctx) }

// TryRLock is like RLock, but fails with [ErrLocked] if a writer holds the lock or waits for it.
func (rw *RWMutex) TryRLock(ctx context.Context) (*Hold, error) { return rw.reader.TryLock(ctx) }

// RDo is Do for a reader.
func (rw *RWMutex) RDo(ctx context.Context, f func(ctx context.Context, h *Hold) error) error {
	return rw.reader.Do(ctx, f)
}

// Reenter is [Mutex.Reenter] for a writer. If ctx comes from a read hold on this
// lock, it fails with [ErrNotWriter] rather than wait for its own caller.
func (rw *RWMutex) Reenter(ctx context.Context, f func(ctx context.Context, h *Hold) error) error {
	if rw.reader.line.HoldIn(ctx) != nil {
		return errs.Wrap("reenter", rw.line.Path, ErrNotWriter)
	}
	return rw.Mutex.Reenter(ctx, f)
}

// RReenter is [Mutex.Reenter] for a reader, for which a write hold serves too.
// A nested RDo would instead wait behind any writer that waits for the outer one.
func (rw *RWMutex) RReenter(ctx context.Context, f func(ctx context.Context, h *Hold) error) error {
	if rw.line.HoldIn(ctx) != nil {
		return rw.Mutex.Reenter(ctx, f)
	}
	return rw.reader.Reenter(ctx, f)
}

// Downgrade swaps a write hold for a read hold with the same token, and lets no
// writer in between. The write hold ends, even if Downgrade then fails. There is
// no upgrade: two readers that both wanted one would wait for each other.
func (rw *RWMutex) Downgrade(ctx context.Context, h *Hold) (*Hold, error) {
	if !rw.line.Owns(h) {
		return nil, errs.Wrap("downgrade", rw.line.Path, ErrNotWriter)
	}
	return rw.reader.line.Convert(ctx, h, rw.data)
}
