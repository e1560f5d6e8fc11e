package lock

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/recipes"
)

// ErrSizeMismatch means that the parties ahead use a semaphore of another size.
var ErrSizeMismatch = errors.New("parties disagree on the semaphore's size")

// permitMarker follows the size in the name of a semaphore's node.
const permitMarker = "lease-"

// A Semaphore is a lock that up to a fixed number may hold at once, first come,
// first served. What [Mutex] says of goroutines, disconnects and expiry holds
// here too: a permit survives a short disconnect, and returns when its session expires.
//
// The size is part of each node's name, so it can be changed whenever nobody
// holds or waits. The layout is not that of Curator's semaphore.
type Semaphore struct {
	permit Mutex
	size   int
}

// NewSemaphore returns the semaphore at path, which admits size holders.
// [WithMarker] has no effect on it. It does no I/O.
func NewSemaphore(c *client.Client, path string, size int, opts ...Option) *Semaphore {
	s := &Semaphore{*New(c, path, opts...), size}
	s.permit.line.Marker = fmt.Sprintf("of-%d-%s", size, permitMarker)
	s.permit.line.WaitFor = s.waitFor
	return s
}

// waitFor admits a place with fewer than size ahead of it, all of the same size.
// The first in line decides the size, so a party that disagrees fails nobody but itself.
func (s *Semaphore) waitFor(ahead []recipes.Place) ([]recipes.Place, error) {
	for i, p := range ahead {
		switch {
		case p.Has(s.permit.line.Marker):
		case i == 0:
			return nil, fmt.Errorf("%w: %d here, but %d for %s", ErrSizeMismatch, s.size, sizeOf(p), p.Name)
		default:
			return ahead[:i+1], nil // it is about to give up, unless it comes first before it looks
		}
	}
	if len(ahead) < s.size {
		return nil, nil
	}
	return ahead[len(ahead)-s.size:], nil
}

var sizeInName = regexp.MustCompile(`-of-(\d+)-` + permitMarker + `\d+$`)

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
	if err := s.check(); err != nil {
		return nil, err
	}
	return s.permit.Lock(ctx)
}

// TryLock is like Lock, but fails with [ErrLocked] if no permit is free.
func (s *Semaphore) TryLock(ctx context.Context) (*Hold, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	return s.permit.TryLock(ctx)
}

// Do is [Mutex.Do] with a permit.
func (s *Semaphore) Do(ctx context.Context, f func(ctx context.Context, h *Hold) error) error {
	if err := s.check(); err != nil {
		return err
	}
	return s.permit.Do(ctx, f)
}

// Reenter is [Mutex.Reenter] with a permit.
func (s *Semaphore) Reenter(ctx context.Context, f func(ctx context.Context, h *Hold) error) error {
	if err := s.check(); err != nil {
		return err
	}
	return s.permit.Reenter(ctx, f)
}

func (s *Semaphore) check() error {
	if s.size < 1 {
		return errs.Wrap("lock", s.permit.line.Path, fmt.Errorf("%w: the size is %d, and must be at least 1", client.ErrBadArguments, s.size))
	}
	return nil
}
