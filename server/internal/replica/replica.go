// Package replica keeps one member's copy of the tree in step with its
// ensemble, on go.etcd.io/raft.
//
// A proposal waits in the outbox, and is pumped to the leader, which packs all
// that waits into one log entry. Every member's machine applies the entry, and
// the member that made the proposal answers it.
package replica

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/store"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

const (
	// raftTimeout is the least silence that starts an election, or ends a leader's term.
	raftTimeout = 500 * time.Millisecond
	// raftTick is the step of Raft's clock.
	raftTick = raftTimeout / 10
	// tick paces heartbeats, session reports, expiry and the checks on health.
	tick = 100 * time.Millisecond
	// patience is how long a member keeps its clients without a leader, or
	// with none of its proposals applied, before it sends them elsewhere.
	patience = 4 * time.Second
	// stallLimit is how long a leader's disk may take before it stands down.
	stallLimit = time.Second
)

// ErrClosed is the cause of the end of a Replica that was closed.
var ErrClosed = errors.New("server closed")

// Config describes a member. FS, Dir and SnapshotBytes suffice for a lone one.
type Config struct {
	FS          vfs.FS
	Dir, LogDir string

	ID               int
	Members          []member.Member // the ensemble to form or join; empty for a lone member
	FormWithMajority bool            // form without waiting for every voter
	Peers            net.Listener    // the peer port, which the Replica closes
	Dial             func(ctx context.Context, addr string) (net.Conn, error)
	TLS              *tls.Config // nil leaves peer connections plain

	SnapshotBytes int64         // log growth that starts a snapshot
	SweepInterval time.Duration // between searches for empty containers and old TTL nodes
	Logger        *slog.Logger
	OnSync        func(time.Duration) // told how long each sync of the log took
}

// A Waiter hears the outcome of a proposal.
type Waiter interface {
	// Applied runs with the tree write-locked, before the next command, so it
	// may answer reads that were queued behind the proposal. It must not block.
	Applied(t *tree.Tree, res *tree.Result)
}

// A Listener is the member's clients, as a Replica sees them. No method may block.
type Listener interface {
	// Changed reports every command, whoever proposed it, before its Waiter
	// runs. The tree is write-locked.
	Changed(res *tree.Result)
	// Flush follows each batch of log entries, with the lock released. Only one
	// batch is applied at a time.
	Flush()
	// Reset says that changes were skipped or that the ensemble is out of
	// reach: every client must be dropped, and no pending Waiter will run.
	// The tree is write-locked.
	Reset()
	// Active appends the sessions heard from since the last call.
	Active(ids []int64) []int64
}

// A Replica is one member of an ensemble. It is safe for concurrent use.
type Replica struct {
	cfg      Config
	log      *slog.Logger
	store    *store.Store
	seed     string // the hash of the seed file, if there is one
	listener Listener

	ctx   context.Context
	stop  context.CancelCauseFunc
	tasks sync.WaitGroup
	close func() error

	core    // may be used once running is closed
	machine machine
	outbox  outbox
	office  office

	view       atomic.Pointer[view]
	membership atomic.Pointer[[]member.Member] // as Raft has applied it; empty until the member has a snapshot
	elections  atomic.Uint64                   // leaders seen
	diskSteps  atomic.Uint64                   // odd during a write

	running             signal // closed when the member has joined an ensemble
	ready               signal // closed when it first serves
	readyOnce           sync.Once
	poke                signal             // a peer that has joined was heard from
	unwritten           signal             // the core has work for persist
	unapplied           chan []*pb.Message // the one batch that is left to keepApplying
	receiving, changing semaphore          // held while a snapshot arrives, or membership changes
}

// New opens the member's data. The Replica does nothing until Start.
func New(cfg Config) (*Replica, error) {
	r, err := open(cfg)
	if err != nil {
		return nil, err
	}
	if err := r.loadIdentity(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func open(cfg Config) (*Replica, error) {
	cfg.setDefaults()
	st, err := store.Open(cfg.FS, store.Options{Dir: cfg.Dir, LogDir: cfg.LogDir, SegmentSize: cfg.SnapshotBytes / 2, OnSync: cfg.OnSync})
	if err != nil {
		return nil, err
	}
	r := &Replica{
		cfg: cfg, log: cfg.Logger, store: st,
		core:    core{links: map[lane]*link{}, transfers: map[int]uint64{}},
		running: newSignal(), ready: newSignal(), poke: newSignal(), unwritten: newSignal(),
		unapplied: make(chan []*pb.Message, 1), receiving: make(semaphore, 1), changing: make(semaphore, 1),
	}
	r.ctx, r.stop = context.WithCancelCause(context.Background())
	r.close = sync.OnceValue(r.shutDown)
	r.machine.tree, r.machine.Senders = tree.New(), map[int]sender{}
	r.outbox.restart(cfg.ID)
	r.view.Store(&view{})
	r.membership.Store(new([]member.Member))
	return r, nil
}

func (c *Config) setDefaults() {
	if len(c.Members) == 0 {
		c.ID = 1
	}
	if c.SweepInterval == 0 {
		c.SweepInterval = time.Minute
	}
	if c.Logger == nil {
		c.Logger = slog.New(slog.DiscardHandler)
	}
}

func (r *Replica) standalone() bool { return len(r.cfg.Members) == 0 }

// Start joins the ensemble in the background. Ready tells when that is done,
// and Context whether it failed.
func (r *Replica) Start(l Listener) {
	r.listener = l
	if r.cfg.Peers != nil {
		r.tasks.Go(r.accept)
	}
	r.tasks.Go(func() {
		founded, err := r.join()
		if err == nil {
			err = r.startRaft(founded)
		}
		if err != nil {
			r.stop(err)
			return
		}
		for _, task := range []func(){r.persist, r.keepApplying, r.keepTime, r.supervise, r.compact} {
			r.tasks.Go(task)
		}
	})
}

// Ready is closed when the member first serves.
func (r *Replica) Ready() <-chan struct{} { return r.ready }

// Context ends when the member stops. Its cause is ErrClosed, or the fault
// that the member cannot go on from, such as a failed sync.
func (r *Replica) Context() context.Context { return r.ctx }

// fail stops the member if err is not nil, and returns err. Nothing leaves a
// stopped member, so what it could not store is never acknowledged.
func (r *Replica) fail(err error) error {
	if err != nil {
		r.stop(fmt.Errorf("storage failed: %w", err))
	}
	return err
}

// Close hands over leadership if the member leads, stops it and waits for its
// goroutines. It may be called twice.
func (r *Replica) Close() error { return r.close() }

func (r *Replica) shutDown() error {
	if r.ctx.Err() == nil && r.leads() {
		r.handOver()
	}
	r.stop(ErrClosed)
	r.locked(func() {}) // a client that is still in Hurry may start a task
	if r.cfg.Peers != nil {
		r.cfg.Peers.Close()
	}
	r.tasks.Wait()
	return r.store.Close()
}

// RLock returns the tree for reading. No command is applied until RUnlock.
func (r *Replica) RLock() *tree.Tree {
	r.machine.mu.RLock()
	return r.machine.tree
}

// RUnlock ends a read that RLock began.
func (r *Replica) RUnlock() { r.machine.mu.RUnlock() }

// Propose submits a command of package tree, which it copies. It never blocks,
// and may be called with the tree locked. Commands are applied once each, in
// the order of the calls, whatever happens to the leader meanwhile; only
// Listener.Reset leaves an outcome unknown. The caller bounds how many wait.
//
// The command waits up to a tenth of a second for others to share its log entry,
// unless Hurry is called.
func (r *Replica) Propose(cmd []byte, w Waiter) { r.outbox.add(cmd, w) }

// Hurry sends what has been proposed. It does not wait for the network.
func (r *Replica) Hurry() { r.drive(r.outbox.hurry) }

// Serving reports whether the member has caught up with a leader and is still
// in touch with it. It changes only while the tree is write-locked, or when
// the member stops.
func (r *Replica) Serving() bool { return r.outbox.incarnation.Load() != 0 && r.ctx.Err() == nil }
