package lock

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/recipes"
)

// ErrSize means that a semaphore's size is below 1, or is not the size that
// others at its path are using.
var ErrSize = errors.New("wrong semaphore size")

// A Semaphore is a lock that up to a fixed number may hold at once, first come,
// first served. What [Mutex] says of goroutines, disconnects and expiry holds here too.
//
// The size is part of each node's name, so it can be changed whenever nobody
// holds or waits. The layout is not that of Curator's semaphore.
type Semaphore struct {
	line recipes.Line
	data []byte
}

// NewSemaphore returns the semaphore at path, which admits size holders.
// [WithMarker] has no effect on it. It does no I/O.
func NewSemaphore(c *client.Client, path string, size int, opts ...Option) *Semaphore {
	marker := fmt.Sprintf("of-%d-%s", size, recipes.LeaseMarker)
	return &Semaphore{recipes.Line{Client: c, Path: path, Marker: marker, Limit: size}, newOptions(opts).data}
}

var sizeInName = regexp.MustCompile(`-of-(\d+)-` + recipes.LeaseMarker + `\d+$`)

// sizeOf returns how many holders a place allows for, which is 1 outside a semaphore.
func sizeOf(p recipes.Place) int {
	if match := sizeInName.FindStringSubmatch(p.Name); match != nil {
		if size, err := strconv.Atoi(match[1]); err == nil {
			return size
		}
	}
	return 1
}

// Lock waits for a permit, through any outage. Ctx bounds the wait only.
func (s *Semaphore) Lock(ctx context.Context) (*Hold, error) {
	return s.acquire(ctx, recipes.Line.Acquire)
}

// TryLock is like Lock, but fails with [ErrLocked] if no permit is free.
func (s *Semaphore) TryLock(ctx context.Context) (*Hold, error) {
	return s.acquire(ctx, recipes.Line.TryAcquire)
}

// Do is [Mutex.Do] with a permit.
func (s *Semaphore) Do(ctx context.Context, f func(ctx context.Context, h *Hold) error) error {
	h, err := s.Lock(ctx)
	if err != nil {
		return err
	}
	return h.Do(ctx, f)
}

// acquire gives up on meeting a place of another size. Of two parties that
// disagree, the later one always meets the earlier.
func (s *Semaphore) acquire(ctx context.Context, take func(recipes.Line, context.Context, []byte) (*Hold, error)) (*Hold, error) {
	line := s.line
	if line.Limit < 1 {
		return nil, &client.Error{Op: "acquire", Path: line.Path, Err: fmt.Errorf("%w: %d", ErrSize, line.Limit)}
	}
	wait, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	line.Blocks = func(p recipes.Place) bool {
		if !p.Has(line.Marker) {
			giveUp(fmt.Errorf("%w: %d here, but %d for %s", ErrSize, line.Limit, sizeOf(p), p.Name))
		}
		return true
	}
	h, err := take(line, wait, s.data)
	if cause := context.Cause(wait); errors.Is(cause, ErrSize) {
		if h != nil {
			_ = h.Unlock(ctx) // it goes on in the background
		}
		return nil, &client.Error{Op: "acquire", Path: line.Path, Err: cause}
	}
	return h, err
}
