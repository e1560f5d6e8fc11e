package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/lock"
)

// A tenure is a lock's hold or an election's term.
type tenure interface {
	Context() context.Context
	Token() int64
	Guard() client.Op
}

// holds checks that no two tenures are ever live at once, that tokens rise, that
// a guarded write never lands after a later tenure's, and that no node stays in line.
type holds struct {
	path    string
	acquire func(ctx context.Context, c *client.Client, line string) (tenure, func(context.Context) error, error)

	mu     sync.Mutex
	live   []tenure
	token  int64           // the greatest so far
	writes map[int32]int64 // the token of each guarded write, by the version that it made
}

func newLocks(path string) workload {
	return &holds{path: path, writes: map[int32]int64{},
		acquire: func(ctx context.Context, c *client.Client, line string) (tenure, func(context.Context) error, error) {
			h, err := lock.New(c, line).Lock(ctx)
			return h, h.Unlock, err
		}}
}

func newElections(path string) workload {
	return &holds{path: path, writes: map[int32]int64{},
		acquire: func(ctx context.Context, c *client.Client, line string) (tenure, func(context.Context) error, error) {
			t, err := election.New(c, line).Campaign(ctx, nil)
			return t, t.Resign, err
		}}
}

func (h *holds) join(ctx context.Context, w *worker) (func() error, error) {
	return func() error {
		t, release, err := h.acquire(ctx, w.Client, h.path+"/line")
		if err != nil {
			return err
		}
		w.note("holds with token %d", t.Token())
		h.enter(w, t)
		// Like a paused process, the holder pays its context no heed.
		w.pause(ctx)
		results, err := w.Txn(ctx, t.Guard(), client.SetOp(h.path, []byte(strconv.FormatInt(t.Token(), 10)), client.AnyVersion))
		if err == nil {
			h.noteWrite(w, results[1].Stat.Version, t.Token())
		} else if errors.Is(err, client.ErrNoNode) && t.Context().Err() == nil {
			w.violate("the node of token %d is gone while its context is live", t.Token())
		}
		if err != nil { // through an outage, it holds on for as long as it may
			awaitEnd(t.Context(), w.Client)
		}
		w.note("releases token %d; its write: %v; its context: %v", t.Token(), err, context.Cause(t.Context()))
		return errors.Join(err, release(ctx))
	}, nil
}

// awaitEnd waits until ctx ends or c has a connection.
func awaitEnd(ctx context.Context, c *client.Client) {
	for state := range c.States(ctx) {
		if state == client.Connected || state == client.Reconnected {
			return
		}
	}
}

// enter compares a new tenure with those before it.
func (h *holds) enter(w *worker, t tenure) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.live = slices.DeleteFunc(h.live, func(old tenure) bool { return old.Context().Err() != nil })
	// Asked second: if t is live now, it was live when the others were.
	if t.Context().Err() != nil {
		return
	}
	if len(h.live) > 0 {
		w.violate("two holders at once, with tokens %d and %d", h.live[0].Token(), t.Token())
	}
	if t.Token() <= h.token {
		w.violate("tokens do not rise: %d follows %d", t.Token(), h.token)
	}
	h.live, h.token = append(h.live, t), max(h.token, t.Token())
}

func (h *holds) noteWrite(w *worker, version int32, token int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if other, ok := h.writes[version]; ok {
		w.violate("a write was lost: tokens %d and %d both made version %d", other, token, version)
	}
	h.writes[version] = token
}

func (h *holds) settle(ctx context.Context, w *worker) error {
	return w.mustBeEmpty(ctx, h.path+"/line")
}

func (h *holds) judge() error {
	var greatest int64
	for _, version := range slices.Sorted(maps.Keys(h.writes)) {
		if h.writes[version] < greatest {
			return fmt.Errorf("a guarded write to %s with token %d landed after one with token %d", h.path, h.writes[version], greatest)
		}
		greatest = h.writes[version]
	}
	return nil
}
