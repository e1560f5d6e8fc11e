package recipes

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/client"
)

// Holds are several holds that are used and released together.
type Holds []*Hold

// Unlock is [Hold.Unlock] for all of them. Those in lines share one round trip.
func (hs Holds) Unlock(ctx context.Context) (err error) {
	var together Holds
	var deletes []client.Op
	for _, h := range hs {
		ctx = h.end(ctx)
		if h.spent.Store(true); h.session == hs[0].session && h.proof == h.path && !h.removed.Load() {
			together, deletes = append(together, h), append(deletes, h.releaseOp())
		}
	}
	if len(together) > 1 {
		for i, r := range hs[0].session.Batch(ctx, deletes...) {
			_ = together[i].noteRemoval(r.Err) // its own Unlock tries again
		}
	}
	for _, h := range hs {
		err = errors.Join(err, h.Unlock(ctx))
	}
	return err
}

// Do is [Hold.Do] with a context that ends with any of them.
func (hs Holds) Do(ctx context.Context, f func(context.Context) error) (err error) {
	defer func() {
		if failed := hs.Unlock(ctx); failed != nil && ctx.Err() == nil {
			err = errors.Join(err, failed)
		}
	}()
	return hs.run(ctx, f)
}

// run calls f with a context that ends with ctx or any of the holds, and adds their loss to its error.
func (hs Holds) run(ctx context.Context, f func(context.Context) error) (err error) {
	if len(hs) == 0 {
		return f(ctx)
	}
	h := hs[0]
	inner, cancel := context.WithCancelCause(h.within(ctx))
	work := &workContext{inner, h.ctx, cancel}
	h.work.Store(work)
	stop := context.AfterFunc(h.ctx, work.catchUp)
	defer func() {
		stop()
		cancel(ErrReleased)
		if lost := context.Cause(h.ctx); lost != nil && !errors.Is(lost, ErrReleased) && !errors.Is(err, lost) {
			if err != nil {
				lost = fmt.Errorf("%w: %w", lost, err)
			}
			err = fmt.Errorf("lost the hold on %s: %w", h.path, lost)
		}
	}()
	return hs[1:].run(work, f)
}

// A workContext has the caller's values and deadline, and an Err as prompt as the hold's.
type workContext struct {
	context.Context
	hold   context.Context
	cancel context.CancelCauseFunc
}

// catchUp ends w if the hold has ended.
func (w *workContext) catchUp() {
	if cause := context.Cause(w.hold); cause != nil {
		w.cancel(cause)
	}
}

func (w *workContext) Err() error {
	w.catchUp()
	return w.Context.Err()
}
