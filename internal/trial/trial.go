// Package trial puts SDK clients to work while something else injects faults,
// and then judges what they saw. It needs only clients, so the same checks serve
// the simulation, real processes and Apache ZooKeeper.
//
// All the clients live in one process, which is how it can tell that two holds
// are live at the same moment.
package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/client"
)

// Config describes a trial.
type Config struct {
	Seed      uint64
	Clients   []*client.Client // each runs every workload; the caller closes them after Finish
	Root      string           // a path that does not exist yet
	Pace      time.Duration    // the mean pause between one worker's rounds
	Workloads []Workload       // default: All
}

// A Workload is one kind of work, with the checks that go with it.
type Workload struct {
	name string
	new  func(path string) workload
}

// The workloads. Each one's file says what it checks.
var (
	Registers = Workload{"registers", newRegisters}
	Order     = Workload{"order", newOrder}
	Events    = Workload{"events", newEvents}
	Watches   = Workload{"watches", newWatches}
	Locks     = Workload{"locks", newLocks}
	Elections = Workload{"elections", newElections}
	IDs       = Workload{"ids", newIDs}
	Queue     = Workload{"queue", newItems}

	All = []Workload{Registers, Order, Events, Watches, Locks, Elections, IDs, Queue}
)

type workload interface {
	// join returns the worker's round, which fails if a fault got in its way.
	// It runs before any fault, and the workload's node exists.
	join(ctx context.Context, w *worker) (round func() error, err error)
	// settle runs when the faults and the rounds are over, with any one worker.
	settle(ctx context.Context, w *worker) error
}

// A judge is a workload whose verdict takes a search.
type judge interface{ judge() error }

// A Trial is one run: Start, faults, Finish, Check. Its other methods may be called
// at any time, from any goroutine.
type Trial struct {
	start     time.Time
	cancel    context.CancelFunc
	tasks     sync.WaitGroup
	healed    atomic.Bool
	workers   []*worker
	workloads map[workload]*worker

	mu         sync.Mutex
	history    strings.Builder
	violations []error
	rounds     map[string]int
}

// A worker is one client doing one workload, a round at a time.
type worker struct {
	*client.Client
	trial    *Trial
	id       int
	workload string
	pace     time.Duration
	rng      *rand.Rand
	done     chan struct{} // closed after a whole round since the healing
}

// New returns a trial whose history begins now.
func New() *Trial {
	return &Trial{start: time.Now(), workloads: map[workload]*worker{}, rounds: map[string]int{}}
}

// Start sets the workloads up and starts them. The ensemble must be healthy until
// it returns. The work goes on until Finish, or until ctx ends.
func (t *Trial) Start(ctx context.Context, cfg Config) error {
	ctx, t.cancel = context.WithCancel(ctx)
	if cfg.Workloads == nil {
		cfg.Workloads = All
	}
	var rounds []func() error
	for _, kind := range cfg.Workloads {
		path := cfg.Root + "/" + kind.name
		load := kind.new(path)
		for i, c := range cfg.Clients {
			w := &worker{c, t, i, kind.name, cfg.Pace, rand.New(rand.NewPCG(cfg.Seed, uint64(len(t.workers)))), make(chan struct{})}
			round, err := w.join(ctx, load, path)
			if err != nil {
				t.stop()
				return fmt.Errorf("set up %s: %w", w, err)
			}
			t.workers, t.workloads[load], rounds = append(t.workers, w), w, append(rounds, round)
		}
	}
	for i, w := range t.workers {
		t.tasks.Go(func() { w.run(ctx, rounds[i]) })
	}
	return nil
}

func (t *Trial) stop() {
	t.cancel()
	t.tasks.Wait()
}

// Finish is for when all faults have been healed. Before ctx ends, every worker
// must complete a new round, and nothing may be left over. Finish then stops the
// work, and Check gives the verdict.
func (t *Trial) Finish(ctx context.Context) {
	defer t.stop()
	t.healed.Store(true)
	for _, w := range t.workers {
		select {
		case <-w.done:
		case <-ctx.Done():
			w.violate("no progress after healing")
			return
		}
	}
	for load, w := range t.workloads {
		// A fault's echo, such as a connection that was already doomed, may spoil a try.
		for err := load.settle(ctx, w); err != nil; err = load.settle(ctx, w) {
			if !w.pause(ctx) {
				w.violate("after healing: %v", err)
				return
			}
		}
	}
}

// Check returns every broken guarantee. It may search for some seconds, on a
// timer, so call it outside testing/synctest.
func (t *Trial) Check() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	errs := slices.Clone(t.violations)
	for load := range t.workloads {
		if j, ok := load.(judge); ok {
			errs = append(errs, j.judge())
		}
	}
	return errors.Join(errs...)
}

// Note adds a line, such as a fault, to the history.
func (t *Trial) Note(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	fmt.Fprintf(&t.history, "%9.4f %s\n", time.Since(t.start).Seconds(), fmt.Sprintf(format, args...))
}

// Violate records a broken guarantee that the caller has found.
func (t *Trial) Violate(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	t.Note("VIOLATION: %v", err)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.violations = append(t.violations, err)
}

// History returns all that happened, a line each, with the seconds since New.
func (t *Trial) History() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.history.String()
}

// Rounds returns how many rounds each workload has completed.
func (t *Trial) Rounds() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.rounds)
}

func (w *worker) String() string { return fmt.Sprintf("client %d, %s", w.id, w.workload) }

func (w *worker) note(format string, args ...any) {
	w.trial.Note("%s: %s", w, fmt.Sprintf(format, args...))
}

func (w *worker) violate(format string, args ...any) {
	w.trial.Violate("%s: %s", w, fmt.Sprintf(format, args...))
}

func (w *worker) join(ctx context.Context, load workload, path string) (func() error, error) {
	if err := w.Ensure(ctx, path); err != nil {
		return nil, err
	}
	return load.join(ctx, w)
}

func (w *worker) run(ctx context.Context, round func() error) {
	for w.pause(ctx) {
		healed := w.trial.healed.Load()
		if err := round(); err != nil {
			w.note("%v", err)
			continue
		}
		w.trial.mu.Lock()
		w.trial.rounds[w.workload]++
		w.trial.mu.Unlock()
		if healed {
			close(w.done)
			return
		}
	}
}

// pause waits for the pace on average, and reports whether ctx still lasts.
func (w *worker) pause(ctx context.Context) bool {
	select {
	case <-time.After(time.Duration(2 * w.rng.Float64() * float64(w.pace))):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// synced reads after a sync, and so sees every write committed before the call.
func (w *worker) synced(ctx context.Context, read client.Op) (client.Result, error) {
	results := w.Batch(ctx, client.SyncOp(), read)
	return results[1], failure(results)
}

// failure returns the first error among results.
func failure(results []client.Result) error {
	for _, r := range results {
		if r.Err != nil {
			return r.Err
		}
	}
	return nil
}

// mustBeEmpty fails while path has children.
func (w *worker) mustBeEmpty(ctx context.Context, path string) error {
	r, err := w.synced(ctx, client.ChildrenOp(path))
	if len(r.Children) > 0 {
		return fmt.Errorf("nodes are left over in %s: %v", path, r.Children)
	} else if errors.Is(err, client.ErrNoNode) {
		return nil
	}
	return err
}
