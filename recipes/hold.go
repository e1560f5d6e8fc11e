// Package recipes is the kit that locks, elections, queues and names are made
// of, and that you can make your own recipes with.
//
//   - A [Line] is a queue of sequential ephemeral nodes.
//   - A [Hold] is ownership of a node, with a context that ends before anyone
//     else can own it, a fencing token, and a guard for transactions.
//   - [Claim] takes a hold on a fixed name.
//   - A [Presence] is an ephemeral node that restores itself.
//   - [Settle] and [Commit] make a write happen exactly once despite a lost reply.
//   - [Update] changes a node's data by compare-and-swap, exactly once.
//   - [Discard] deletes nodes for a caller that cannot wait.
package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/client"
)

// Why a hold's context ends, besides the reasons of [client.Session.Lease].
var (
	// ErrReleased means that the holder gave the hold up.
	ErrReleased = errors.New("hold released")
	// ErrNodeDeleted means that someone else deleted the hold's node.
	ErrNodeDeleted = errors.New("hold's node was deleted")
)

// watchDelay is how old a hold is when it starts to watch its node, so that
// a brief one costs no read and no event.
const watchDelay = 10 * time.Millisecond

// A Hold is one period of ownership of an ephemeral node. It survives a
// disconnect that is shorter than the lease. Once lost it stays lost, but its
// node remains until Unlock or the end of the session, so always call Unlock.
type Hold struct {
	session *client.Session
	path    string // the node that rivals see
	proof   string // a node whose name no one else will ever use: path, or its companion
	czxid   int64
	token   int64

	handsOver bool // it is first in a line, and passes a baton on release

	ctx     context.Context
	cancel  context.CancelCauseFunc
	unkeep  func()
	timer   *time.Timer
	revoked chan struct{}

	work    atomic.Pointer[workContext] // set by Do
	spent   atomic.Bool                 // Unlock or Finish has been called
	removed atomic.Bool                 // the nodes are known to be gone
}

// start completes h once the session is certainly alive. A server may be behind,
// so having seen the node there is not enough.
func (h *Hold) start(ctx context.Context) (err error) {
	if h.ctx, h.cancel, err = h.session.Lease(ctx); err != nil {
		return err
	}
	h.ctx = h.within(h.ctx)
	h.unkeep, h.revoked = h.session.Keep(), make(chan struct{})
	h.timer = time.AfterFunc(watchDelay, func() {
		h.session.Client().Go(func(context.Context) { h.watch() })
	})
	return nil
}

// watch ends the hold if its node is deleted, and notes a request to release it.
func (h *Hold) watch() {
	revoke := sync.OnceFunc(func() { close(h.revoked) })
	for {
		data, stat, w, err := h.session.GetW(h.ctx, h.path)
		if errors.Is(err, client.ErrNoNode) || err == nil && stat.Czxid != h.czxid {
			w.Stop()
			if h.cancel(ErrNodeDeleted); h.proof != h.path && errors.Is(context.Cause(h.ctx), ErrNodeDeleted) {
				Discard(h.session, h.proof) // so that the guard fails too
			}
			return
		}
		if err != nil {
			return // the hold has ended, or may not read its own node
		}
		if string(data) == revokeRequest {
			revoke()
		}
		if _, err := w.Wait(h.ctx); err != nil {
			return
		}
	}
}

// Context returns a context that ends before anyone else can take over by the
// session's expiry, and soon after anyone deletes the node. [context.Cause] says why.
func (h *Hold) Context() context.Context { return h.ctx }

// Token returns the fencing token, which is greater than that of every hold that
// this one had to wait for. A paused process sees its context end too late, so
// send the token with each write, and have the resource refuse one below the greatest it has seen.
func (h *Hold) Token() int64 { return h.token }

// Guard returns an op that makes a transaction fail with [client.ErrGuardFailed]
// once someone else can have taken over.
func (h *Hold) Guard() client.Op { return client.GuardOp(h.proof) }

// Path returns the path of the hold's node.
func (h *Hold) Path() string { return h.path }

// Session returns the session that owns the node.
func (h *Hold) Session() *client.Session { return h.session }

// Revoked is closed when someone asks for the hold with [Revoke].
// The holder is free to ignore that.
func (h *Hold) Revoked() <-chan struct{} { return h.revoked }

// end ends the hold's context, and returns a context for removing the nodes:
// ctx, unless that has ended only because it derives from the hold's.
func (h *Hold) end(ctx context.Context) context.Context {
	h.timer.Stop()
	h.cancel(ErrReleased)
	h.unkeep()
	if work := h.work.Load(); work != nil {
		work.catchUp() // now, and not while the nodes are being removed
	}
	if ctx.Err() != nil && errors.Is(context.Cause(ctx), ErrReleased) {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

// Unlock ends the hold's context and deletes its node. It returns nil once the
// node is gone or the session has ended, even if the hold had been lost. If ctx
// ends first, the delete goes on in the background. Unlock may be called again.
func (h *Hold) Unlock(ctx context.Context) error {
	ctx = h.end(ctx)
	if h.spent.Store(true); h.removed.Load() {
		return nil
	}
	err := h.remove(ctx)
	if err != nil && ctx.Err() != nil {
		background(h.session, h.remove)
	}
	return err
}

func (h *Hold) noteRemoval(err error) error {
	if err == nil {
		h.removed.Store(true)
	}
	return err
}

func (h *Hold) remove(ctx context.Context) error {
	if h.handsOver && h.session.Batch(ctx, h.releaseOp())[0].Err == nil {
		return h.noteRemoval(nil)
	}
	if h.proof == h.path {
		return h.noteRemoval(Remove(ctx, h.session, h.path))
	}
	// An operator may have deleted the fixed name, and a rival taken it.
	stat, exists, err := h.session.Exists(ctx, h.path)
	if exists && stat.Czxid == h.czxid {
		err = Remove(ctx, h.session, h.proof, h.path)
	}
	if err == nil || h.session.Err() != nil {
		err = Remove(ctx, h.session, h.proof)
	}
	return h.noteRemoval(err)
}

// Finish releases the hold and applies ops in one transaction, exactly once and
// only if the hold's node still stands. If the hold has ended, the error is the cause
// of its context or [client.ErrGuardFailed]. Whatever the error, the hold is released,
// and another Finish fails. See [Settle] for how long it can take.
func (h *Hold) Finish(ctx context.Context, ops ...client.Op) error {
	ctx = h.end(ctx)
	txn := []client.Op{client.DeleteOp(h.proof, client.AnyVersion)}
	if h.proof != h.path {
		txn = append(txn, client.DeleteOp(h.path, client.AnyVersion))
	}
	own := len(txn)
	txn = append(txn, ops...)
	// A lost hold's name may be a rival's by now, and a released one's node may go without ops.
	err := context.Cause(h.ctx)
	if !h.spent.Swap(true) && errors.Is(err, ErrReleased) {
		err = Settle(ctx, func(ctx context.Context) error {
			_, err := h.session.Txn(ctx, txn...)
			return err
		}, h.vanished)
	}
	if e, ok := errors.AsType[*client.Error](err); ok && errors.Is(e, client.ErrNoNode) && e.Index < own && e.Path == txn[e.Index].Path() {
		err = fmt.Errorf("%w: %w", client.ErrGuardFailed, err)
	}
	if h.noteRemoval(err) != nil {
		_ = h.Unlock(ctx) // it goes on in the background, and err matters more
	}
	return err
}

// vanished reports whether the hold's node has gone while its session lives.
func (h *Hold) vanished(ctx context.Context) (bool, error) {
	if _, exists, err := h.session.Exists(ctx, h.proof); exists || err != nil {
		return false, err
	}
	return true, confirmAlive(ctx, h.session)
}

// Do calls f with a context that ends with ctx or with the hold, and unlocks
// after f has returned or panicked. If the hold was lost meanwhile, the error
// matches the cause as well as f's error.
func (h *Hold) Do(ctx context.Context, f func(context.Context, *Hold) error) error {
	return Holds{h}.Do(ctx, func(ctx context.Context) error { return f(ctx, h) })
}
