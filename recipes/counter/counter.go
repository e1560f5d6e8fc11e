// Package counter provides a shared int64, stored as Curator's
// DistributedAtomicLong stores it.
//
// For ids use the naming package, whose writers never have to try again.
package counter

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/recipes"
)

var (
	// ErrNotCounter means that the node holds something else. It is left as it is.
	ErrNotCounter = errors.New("not a counter")
	// ErrOverflow means that a sum does not fit an int64. The counter is left as it is.
	ErrOverflow = errors.New("counter would overflow")

	errDiffers = errors.New("the counter has another value")
)

// A Counter is an int64 in one node, which is 0 while the node is missing or
// empty. It may be shared by goroutines.
//
// Calls wait out a disconnect and go on in the next session. A change is applied
// once, even if its reply is lost. Only if the session ends before the client can
// find out does it fail with [client.ErrUnknownOutcome]; after any other error it
// was not applied. To find out, a call can outlast its context by a session timeout.
type Counter struct {
	client *client.Client
	path   string
	turn   chan struct{} // keeps this counter's own writers from defeating each other
}

// New returns the counter at path. It does no I/O.
func New(c *client.Client, path string) *Counter {
	return &Counter{c, path, make(chan struct{}, 1)}
}

// Get returns the value. It sees all that was committed before the call.
func (c *Counter) Get(ctx context.Context) (value int64, err error) {
	err = c.client.Run(ctx, func(s *client.Session) error {
		r := s.ReadLatest(ctx, client.GetOp(c.path))
		if err = errs.IgnoreMissing(r.Err); err == nil {
			value, err = decode(r.Data)
		}
		return err
	})
	return value, c.fail("get", err)
}

// Add adds delta, which may be negative, and returns the new value.
func (c *Counter) Add(ctx context.Context, delta int64) (int64, error) {
	var sum int64
	err := c.update(ctx, func(old int64) (int64, error) {
		if sum = old + delta; sum > old != (delta > 0) {
			return 0, fmt.Errorf("%w: %d%+d", ErrOverflow, old, delta)
		}
		return sum, nil
	})
	if err != nil {
		return 0, c.fail("add", err)
	}
	return sum, nil
}

// Set replaces the value.
func (c *Counter) Set(ctx context.Context, value int64) error {
	return c.fail("set", c.update(ctx, func(int64) (int64, error) { return value, nil }))
}

// CompareAndSwap replaces the value if it is old, and reports whether it did.
func (c *Counter) CompareAndSwap(ctx context.Context, old, value int64) (bool, error) {
	err := c.update(ctx, func(current int64) (int64, error) {
		if current != old {
			return 0, errDiffers
		}
		return value, nil
	})
	if errors.Is(err, errDiffers) {
		return false, nil
	}
	return err == nil, c.fail("compareAndSwap", err)
}

func (c *Counter) update(ctx context.Context, change func(old int64) (int64, error)) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return cause.Of(ctx)
	}
	_, err := recipes.Update(ctx, c.client, c.path, func(old client.Node) ([]byte, error) {
		value, err := decode(old.Data)
		if err == nil {
			value, err = change(value)
		}
		return binary.BigEndian.AppendUint64(nil, uint64(value)), err
	})
	return err
}

// decode reads 8 bytes, big-endian.
func decode(data []byte) (int64, error) {
	switch len(data) {
	case 0:
		return 0, nil
	case 8:
		return int64(binary.BigEndian.Uint64(data)), nil
	}
	return 0, fmt.Errorf("%w: the node has %d bytes, and a counter has 8", ErrNotCounter, len(data))
}

func (c *Counter) fail(op string, err error) error { return errs.Wrap(op, c.path, err) }
