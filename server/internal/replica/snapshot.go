package replica

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"sort"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// An image is the machine at one moment. As the body of a snapshot it is a
// frame with the ledger in JSON, and then the tree in the tree's own format.
type image struct {
	Version int
	Ledger  ledger
	tree    *tree.Snapshot
}

const imageVersion = 1

func (m *machine) image() *image {
	m.mu.Lock()
	defer m.mu.Unlock()
	im := &image{imageVersion, m.ledger, m.tree.Snapshot()}
	im.Ledger.Senders = maps.Clone(m.Senders)
	return im
}

// Snapshot returns at once; Raft persists the image while writes go on.
func (r fsm) Snapshot() (raft.FSMSnapshot, error) {
	if err := context.Cause(r.ctx); err != nil {
		return nil, err // Apply has been skipping entries
	}
	return r.machine.image(), nil
}

func (im *image) Persist(sink raft.SnapshotSink) error {
	head, err := json.Marshal(im)
	if err == nil {
		_, err = sink.Write(wire.AppendBuffer(nil, head))
	}
	if err == nil {
		_, err = im.tree.WriteTo(sink)
	}
	return err
}

func (im *image) Release() {}

// Restore replaces the machine. The outcomes and watch events that it skips
// can never be delivered, so clients are dropped.
func (r fsm) Restore(body io.ReadCloser) error {
	in := bufio.NewReader(body)
	var im image
	var t *tree.Tree
	head, err := wire.ReadFrame(in, nil, 1<<20)
	if err == nil {
		err = json.Unmarshal(head, &im)
	}
	if err == nil && im.Version != imageVersion {
		err = fmt.Errorf("it has format version %d, and this server reads version %d", im.Version, imageVersion)
	}
	if err == nil {
		t, err = tree.Read(in)
	}
	if err != nil {
		_, damage := io.Copy(io.Discard, in) // the store names a damaged file when it reaches the end
		return r.fail(fmt.Errorf("load the snapshot in %s: %w", r.cfg.Dir, cmp.Or(damage, err)))
	}
	m := &r.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tree, m.ledger = t, im.Ledger
	if m.Senders == nil {
		m.Senders = map[int]sender{}
	}
	m.advance(m.Index)
	r.reset()
	return nil
}

// compact takes a snapshot whenever the log has grown enough, and then drops
// the log before it. Raft's own triggers count entries, whose sizes vary ten
// thousandfold. The threshold grows with the tree, which keeps the cost per
// write flat.
func (r *Replica) compact() {
	for pause(r.ctx, tick) && r.snapping.enter(r.ctx) {
		last, err := r.newestSnapshot()
		if err == nil && r.machine.applied.Load() > last.Index && r.disk.BytesAfter(last.Index) >= max(r.cfg.SnapshotBytes, last.Size) {
			// A failure of the disk stops the member through the store. Others,
			// such as a pending change of membership, pass by the next tick.
			if err := r.raft.Snapshot().Error(); err != nil {
				r.log.Debug("snapshot put off", "reason", err)
			}
		} else if err == nil {
			err = r.trim(last)
		}
		r.snapping.leave()
		_ = r.fail(err)
	}
}

func (r *Replica) newestSnapshot() (raft.SnapshotMeta, error) {
	list, err := r.store.Snapshots.List()
	if len(list) == 0 {
		return raft.SnapshotMeta{}, err
	}
	return *list[0], nil
}

// trim drops entries that snapshot covers. It keeps a short tail for members
// that lag a little, and a long one for a member that is catching up: under
// load it would otherwise need a new snapshot by the time it had loaded one.
func (r *Replica) trim(snapshot raft.SnapshotMeta) error {
	first, err := r.disk.FirstIndex()
	if err != nil || first == 0 || first >= snapshot.Index {
		return err
	}
	tail := r.disk.BytesAfter(snapshot.Index) + r.cfg.SnapshotBytes/4
	if need := r.links.oldestNeeded(); need != 0 && r.leads() {
		tail = max(tail, min(r.disk.BytesAfter(need-1), catchUpBytes+4*snapshot.Size))
	}
	drop := sort.Search(int(snapshot.Index-first), func(i int) bool { return r.disk.BytesAfter(first+uint64(i)) < tail })
	if drop == 0 {
		return nil
	}
	return r.store.Log.DeleteRange(first, first+uint64(drop)-1)
}

// catchUpBytes, plus four times the snapshot, bounds the log kept for a member
// that is catching up.
const catchUpBytes = 1 << 30

// Backup writes the tree as it is now to w, while writes go on. It first waits
// for everything that was committed before the call.
func (r *Replica) Backup(ctx context.Context, w io.Writer) error {
	if err := r.barrier(ctx); err != nil {
		return err
	}
	_, err := r.machine.image().tree.WriteTo(w)
	return err
}

var errNotServing = errors.New("this member is not in touch with a leader")

// barrier returns once this member has applied all that was committed before the call.
func (r *Replica) barrier(ctx context.Context) error {
	if !r.Serving() {
		return errNotServing
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 2*patience, errNotServing)
	defer cancel()
	done := newSignal()
	r.Propose(nil, done)
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Applied makes a signal a Waiter.
func (s signal) Applied(*tree.Tree, *tree.Result) { s.raise() }
