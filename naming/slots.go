package naming

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/contend"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

// ErrLocked means that every slot is held.
var ErrLocked = recipes.ErrLocked

// Slots lends the numbers from 0 to n-1, each to one holder at a time, such as
// the worker ids of a Snowflake generator. It may be shared by goroutines.
// Waiters are not served in order, and a caller that keeps losing a race pauses.
//
// A slot survives a disconnect that is shorter than the session's lease. After a
// longer one its context ends, and the number is free once the session expires.
// A waiter goes on waiting in the next session.
type Slots struct {
	client *client.Client
	path   string
	n      int
}

// A Slot is a hold on a number. Use the number only while the hold's context lasts.
type Slot struct {
	*Hold
	Number int
}

// NewSlots returns the n slots at path. It does no I/O.
func NewSlots(c *client.Client, path string, n int) *Slots { return &Slots{c, path, n} }

// Lock takes the lowest free slot, and waits if there is none. Data tells
// others who holds it. Ctx bounds the wait only.
func (p *Slots) Lock(ctx context.Context, data []byte) (*Slot, error) {
	return p.acquire(ctx, data, true)
}

// TryLock is like Lock, but fails with [ErrLocked] rather than wait for others.
func (p *Slots) TryLock(ctx context.Context, data []byte) (*Slot, error) {
	return p.acquire(ctx, data, false)
}

// Do waits for a slot, calls f, and unlocks after f has returned. F's context ends
// with ctx or with the hold. If the hold was lost meanwhile, the error matches
// the cause as well as f's error.
func (p *Slots) Do(ctx context.Context, data []byte, f func(ctx context.Context, s *Slot) error) error {
	slot, err := p.Lock(ctx, data)
	if err != nil {
		return err
	}
	return slot.Do(ctx, func(ctx context.Context, _ *Hold) error { return f(ctx, slot) })
}

func (p *Slots) acquire(ctx context.Context, data []byte, wait bool) (slot *Slot, err error) {
	if p.n < 1 {
		return nil, errs.Wrap("lock", p.path, fmt.Errorf("%w: there are %d slots", client.ErrBadArguments, p.n))
	}
	err = p.client.Run(ctx, func(s *client.Session) error {
		for losses := 0; ; losses++ {
			contend.Pause(ctx, losses)
			number, err := p.lowestFree(ctx, s, wait)
			if err != nil {
				return err
			}
			h, err := recipes.Claim(ctx, s, wire.JoinPath(p.path, strconv.Itoa(number)), wire.JoinPath(p.path, claimsDir), data)
			if err == nil {
				slot = &Slot{h, number}
			}
			if !errors.Is(err, client.ErrNodeExists) {
				return err
			}
		}
	})
	return slot, errs.Wrap("lock", p.path, err)
}

func (p *Slots) lowestFree(ctx context.Context, s *client.Session, wait bool) (int, error) {
	// The first read sets no watch, since there is usually a free slot.
	for list := client.ChildrenOp(p.path); ; list = list.Watched() {
		r := s.ReadLatest(ctx, list)
		if r.Err != nil && !errors.Is(r.Err, client.ErrNoNode) {
			return 0, r.Err
		}
		held := make(map[string]bool, len(r.Children))
		for _, name := range r.Children {
			held[name] = true
		}
		for number := range p.n {
			if !held[strconv.Itoa(number)] {
				r.Watch.Stop()
				return number, nil
			}
		}
		if !wait {
			return 0, ErrLocked
		} else if r.Watch != nil {
			if _, err := r.Watch.Wait(ctx); err != nil {
				return 0, err
			}
		}
	}
}
