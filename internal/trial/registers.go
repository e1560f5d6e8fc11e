package trial

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/paddock-zk/paddock/client"
)

const (
	registerCount = 2
	searchLimit   = 20 * time.Second
)

// registers checks that writes, conditional writes and synced reads are
// linearizable, and that a client's plain reads never go back in time. A write
// that failed with anything but ErrUnknownOutcome must not have happened.
type registers struct {
	path  string
	clock atomic.Int64 // orders calls and returns, which fake time would not

	mu      sync.Mutex
	history [registerCount][]porcupine.Operation
}

// A register is the state of one node. No value is written twice.
type register struct {
	value   string
	version int32
}

type accessKind int

const (
	read         accessKind = iota // found the register
	wrote                          // left the register
	refused                        // found another version than expected
	unknownWrite                   // of the value; it may take effect at any later time, or never
)

// An access is a call and its outcome.
type access struct {
	kind     accessKind
	expected int32
	register
}

func newRegisters(path string) workload { return &registers{path: path} }

func (r *registers) node(key int) string { return fmt.Sprint(r.path, "/", key) }

func (r *registers) join(ctx context.Context, w *worker) (func() error, error) {
	for key := range registerCount {
		if err := w.Ensure(ctx, r.node(key)); err != nil {
			return nil, err
		}
	}
	var seen [registerCount]int32
	return func() (err error) {
		key := w.rng.IntN(registerCount)
		var version int32
		switch w.rng.IntN(5) {
		case 0:
			var stat client.Stat
			stat, _, err = w.Exists(ctx, r.node(key))
			version = stat.Version
		case 1:
			version, err = r.write(ctx, w, key, client.AnyVersion)
		case 2:
			version, err = r.write(ctx, w, key, seen[key])
		default:
			version, err = r.read(ctx, w, key)
		}
		if errors.Is(err, client.ErrBadVersion) {
			return nil
		} else if err == nil && version < seen[key] {
			w.violate("went back in time, from version %d of register %d to %d", seen[key], key, version)
		}
		seen[key] = max(seen[key], version)
		return err
	}, nil
}

func (r *registers) read(ctx context.Context, w *worker, key int) (int32, error) {
	call := r.clock.Add(1)
	got, err := w.synced(ctx, client.GetOp(r.node(key)))
	if err == nil {
		r.record(w, key, call, access{kind: read, register: register{string(got.Data), got.Stat.Version}})
	}
	return got.Stat.Version, err
}

func (r *registers) write(ctx context.Context, w *worker, key int, expected int32) (int32, error) {
	call := r.clock.Add(1)
	value := fmt.Sprint("v", call)
	stat, err := w.Set(ctx, r.node(key), []byte(value), expected)
	a := access{wrote, expected, register{value, stat.Version}}
	switch {
	case errors.Is(err, client.ErrUnknownOutcome):
		a.kind = unknownWrite
	case errors.Is(err, client.ErrBadVersion):
		a.kind = refused
	case err != nil:
		return 0, err
	}
	r.record(w, key, call, a)
	return stat.Version, err
}

func (r *registers) record(w *worker, key int, call int64, a access) {
	op := porcupine.Operation{ClientId: w.id, Input: a, Call: call, Return: r.clock.Add(1)}
	w.note("register %d, from %d to %d: %s, expecting %d: %q at version %d", key, call, op.Return,
		[]string{"read", "wrote", "refused", "may have written"}[a.kind], a.expected, a.value, a.version)
	if a.kind == unknownWrite {
		op.Return = math.MaxInt64
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history[key] = append(r.history[key], op)
}

// settle reads each register once more, so that the loss of its last write shows.
func (r *registers) settle(ctx context.Context, w *worker) error {
	for key := range registerCount {
		if _, err := r.read(ctx, w, key); err != nil {
			return err
		}
	}
	return nil
}

func (r *registers) judge() error {
	for key, history := range r.history {
		switch porcupine.CheckOperationsTimeout(registerModel(history), history, searchLimit) {
		case porcupine.Illegal:
			return fmt.Errorf("the history of register %d is not linearizable", key)
		case porcupine.Unknown:
			return fmt.Errorf("the history of register %d is probably not linearizable: no order was found in %v", key, searchLimit)
		}
	}
	return nil
}

// registerModel returns the rules of a register. Trying every subset of the
// unknown writes at every point would take for ever, so it looks ahead: one may
// only make a version that nobody saw with another value, or else fall after the end.
func registerModel(history []porcupine.Operation) porcupine.Model {
	values, last := map[int32]string{}, int32(0)
	for _, op := range history {
		if a := op.Input.(access); a.kind == read || a.kind == wrote {
			values[a.version], last = a.value, max(last, a.version)
		}
	}
	return porcupine.Model{
		Init: func() any { return register{} },
		Step: func(state, input, _ any) (bool, any) {
			now, a := state.(register), input.(access)
			next := register{a.value, now.version + 1}
			allowed := a.expected == client.AnyVersion || a.expected == now.version
			switch a.kind {
			case read:
				return a.register == now, now
			case wrote:
				return allowed && a.register == next, next
			case refused:
				return !allowed, now
			}
			if now.version >= last {
				return true, now
			}
			value, seen := values[next.version]
			return allowed && (!seen || value == a.value), next
		},
	}
}
