package naming

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/recipes/counter"
)

// Blocks gives positive ids from memory, out of blocks that it reserves from a
// [counter.Counter]. They are unique among all who use the path, whatever their
// block sizes, but not ordered among them. It may be shared by goroutines.
//
// A reserved block belongs to no session, so Next goes on through a disconnect or
// an expiry until the block is used up, and then waits for a server. What is left
// of a block when the process ends is never used.
type Blocks struct {
	counter *counter.Counter
	path    string
	size    int64
	turn    chan struct{} // held to reserve
	current atomic.Pointer[block]
}

// A block is the ids up to last, of which left are unused.
type block struct {
	last int64
	left atomic.Int64
}

// NewBlocks returns a source of ids that reserves size at a time. It does no I/O.
func NewBlocks(c *client.Client, path string, size int) *Blocks {
	b := &Blocks{counter: counter.New(c, path), path: path, size: int64(size), turn: make(chan struct{}, 1)}
	b.current.Store(new(block))
	return b
}

// Next returns a new id.
func (b *Blocks) Next(ctx context.Context) (int64, error) {
	for {
		current := b.current.Load()
		if left := current.left.Add(-1); left >= 0 {
			return current.last - left, nil
		}
		if err := b.replace(ctx, current); err != nil {
			return 0, errs.Wrap("next", b.path, err)
		}
	}
}

// replace reserves the block after spent, unless another goroutine has.
func (b *Blocks) replace(ctx context.Context, spent *block) error {
	if b.size < 1 {
		return fmt.Errorf("%w: the block size is %d", client.ErrBadArguments, b.size)
	}
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
		return cause.Of(ctx)
	}
	for b.current.Load() == spent {
		switch last, err := b.counter.Add(ctx, b.size); {
		case errors.Is(err, client.ErrUnknownOutcome): // at worst a block is skipped
		case err != nil:
			return err
		case last < b.size:
			return fmt.Errorf("%w: the counter is negative", client.ErrBadArguments)
		default:
			next := &block{last: last}
			next.left.Store(b.size)
			b.current.Store(next)
		}
	}
	return nil
}
