package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/wire"
)

// The most of one batch that is in flight at a time, so that probes and other
// callers get their turn.
const (
	windowOps   = 512
	windowBytes = 1 << 20
)

// Batch sends the ops in order without waiting for each reply, and returns a
// result for each. Unlike a transaction's, they succeed or fail one by one, and
// missing parents are not created. A read sees the writes before it.
func (n *Nodes) Batch(ctx context.Context, ops ...Op) []Result {
	b := batch{client: n.client, session: n.session, ops: ops, results: make([]Result, len(ops))}
	if n.session == nil && anyEphemeral(ops) {
		// If this fails, so does the first send.
		_ = n.client.await(ctx, n.client.ctx, nil, func() bool {
			b.session = n.client.current.Load()
			return b.session.Err() == nil
		})
	}
	b.limited = n.session == nil
	if b.client.measure != nil {
		defer b.record(time.Now())
	}
	for b.next < len(ops) {
		b.finish(ctx, b.encode())
	}
	return b.results
}

// A batch is the state of one call to Batch.
type batch struct {
	client  *Client
	session *Session // nil to follow the client from session to session
	ops     []Op
	results []Result
	next    int             // the first op not yet encoded
	entries []wire.Response // room to decode a transaction's reply

	limited bool // by the retry policy
	policy  backoff.BackOff
	retries int
	err     error // once set, nothing more is sent
}

// A step is an op of a batch on its way.
type step struct {
	call
	index int
}

// encode returns the next window of valid ops, and fails the others.
func (b *batch) encode() []step {
	steps := make([]step, 0, min(len(b.ops)-b.next, windowOps))
	for size := 0; b.next < len(b.ops) && len(steps) < windowOps && size < windowBytes; b.next++ {
		op := &b.ops[b.next]
		if op.kind == wire.OpCheck { // alone, it damages ZooKeeper 3.8's log
			txn := TxnOp(*op)
			op = &txn
		}
		req, err := b.client.request(op, 0)
		var frame []byte
		if err == nil {
			frame = req.AppendFrame(make([]byte, 0, 64+len(req.Path)+len(req.Data)+128*len(req.Ops)))
			if n := len(frame) - 4; n > b.client.maxRequest {
				err = op.fail(0, fmt.Errorf("request %w: %d bytes, and the limit is %d", ErrTooLarge, n, b.client.maxRequest))
			}
		}
		if err != nil {
			b.results[b.next] = Result{Path: op.path, Err: err}
			continue
		}
		steps = append(steps, step{call{frame: frame, op: req.Op}, b.next})
		size += len(frame)
	}
	return steps
}

// finish gives each step a result, sending again what is safe to repeat.
func (b *batch) finish(ctx context.Context, steps []step) {
	for len(steps) > 0 && b.err == nil {
		if ctx.Err() != nil {
			b.err = cause.Of(ctx)
			break
		}
		s := b.target()
		done := make(chan struct{}, 1)
		if b.send(s, steps, done) {
			var cut error
			select {
			case <-done:
			case <-ctx.Done():
				cut = cause.Of(ctx)
			}
			if steps = b.collect(s, steps, cut); len(steps) == 0 {
				return
			}
		}
		b.err = b.awaitConnection(ctx)
	}
	for i := range steps {
		b.fail(steps[i].index, b.err)
	}
}

func (b *batch) target() *Session {
	if b.session != nil {
		return b.session
	}
	return b.client.current.Load()
}

func (b *batch) fail(index int, err error) {
	op := &b.ops[index]
	b.results[index] = Result{Path: op.path, Err: op.fail(0, err)}
}

// accepts reports whether a request can be sent now. The caller holds s.mu.
func (s *Session) accepts() bool {
	return s.conn != nil && len(s.conn.out) < maxUnsent && s.ctx.Err() == nil
}

// send queues all of the steps, or none. Replies come in order, so only the last signals.
func (b *batch) send(s *Session, steps []step, done chan<- struct{}) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.accepts() {
		return false
	}
	steps[len(steps)-1].done = done
	for i := range steps {
		if steps[i].op.IsWrite() {
			s.tidy()
		}
		if op := &b.ops[steps[i].index]; op.watch {
			steps[i].watch = newWatch(s, watchKey{b.client.serverPath(op), op.kind == wire.OpGetChildren2})
		}
		s.conn.send(&steps[i].call)
	}
	return true
}

// collect records the results of the steps that were sent, and returns those to
// send again. Cut is set if the caller has stopped waiting.
func (b *batch) collect(s *Session, steps []step, cut error) (again []step) {
	settled := len(steps)
	if cut != nil {
		settled = b.abandon(s, steps)
	}
	for i := range steps {
		k, err := &steps[i], cut
		op := &b.ops[k.index]
		if i < settled {
			if err = k.err; err == nil {
				err = b.decode(k, op)
			}
		}
		lost := errors.Is(err, ErrNoConnection) && i < settled
		if lost && s.Err() != nil {
			err = s.Err()
		}
		// A server that refuses the session has not applied the op.
		refused := err == nil && b.session == nil && errors.Is(b.results[k.index].Err, ErrSessionLost)
		switch {
		case err == nil && !refused:
		case err != nil && op.changes():
			b.fail(k.index, fmt.Errorf("%w: %w", ErrUnknownOutcome, err))
		case lost || refused:
			again = append(again, step{call{frame: k.frame, op: k.op}, k.index})
		default:
			b.fail(k.index, err)
		}
	}
	if len(again) > 0 {
		b.retries++
	}
	return again
}

func (b *batch) decode(k *step, op *Op) error {
	reply := wire.Response{Ops: slices.Grow(b.entries, len(op.ops))}
	b.entries = reply.Ops
	if err := reply.Decode(k.reply, k.op); err != nil {
		return err
	}
	if op.kind == wire.OpCheck && len(reply.Ops) == 1 {
		reply.Err = reply.Ops[0].Err
	}
	r := &b.results[k.index]
	*r = b.client.result(op, &reply)
	if k.watch != nil && setsWatch(k.op, reply.Err) {
		r.Watch = k.watch
	}
	return nil
}

// abandon leaves the steps that are still in flight to the connection, and
// returns how many came before them.
func (b *batch) abandon(s *Session, steps []step) (settled int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range steps {
		k := &steps[i]
		switch {
		case k.reply != nil || k.err != nil:
			settled++
		case k.watch != nil:
			s.unwatch(k.watch)
		case b.ops[k.index].flags&(Ephemeral|Sequential) == Ephemeral|Sequential:
			// Nobody will learn this node's name, and it would stand in line for ever.
			k.handler = func(frame []byte) {
				var r wire.Response
				if r.Decode(frame, wire.OpCreate) == nil && r.Err == wire.OK {
					s.conn.send(newCall(wire.Request{Op: wire.OpDelete, Path: r.Path, Version: AnyVersion}))
				}
			}
		}
	}
	return settled
}

// awaitConnection returns nil when it is worth trying to send again.
func (b *batch) awaitConnection(ctx context.Context) error {
	life := b.client.ctx
	if b.session != nil {
		life = b.session.ctx
	}
	if life.Err() != nil {
		return context.Cause(life)
	}
	var limit <-chan time.Time
	if b.limited && (b.retries > 0 || !b.target().connected()) {
		if b.policy == nil {
			b.policy = b.client.retry()
			b.policy.Reset()
		}
		wait := b.policy.NextBackOff()
		if wait == backoff.Stop {
			return ErrNoConnection
		}
		limit = time.After(wait)
	}
	err := b.client.await(ctx, life, limit, func() bool {
		s := b.target()
		s.mu.Lock()
		defer s.mu.Unlock()
		// A wait for room comes under the policy when the connection breaks.
		return s.accepts() || b.limited && limit == nil && s.conn == nil
	})
	if errors.Is(err, ErrNoConnection) && ctx.Err() == nil {
		return nil
	}
	return err
}

func (b *batch) record(start time.Time) {
	elapsed := time.Since(start)
	for i := range b.ops {
		b.client.measure(Metric{b.ops[i].kind.String(), b.ops[i].path, elapsed, b.retries, b.results[i].Err})
	}
}
