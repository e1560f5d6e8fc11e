package replica

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"sort"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// An image is the machine at one moment. As the body of a snapshot it is a
// frame with the version and the ledger in JSON, and then the tree in the tree's
// own format.
type image struct {
	Version int
	ledger
	frozen *tree.Snapshot
	tree   *tree.Tree // of an image that was read
}

const imageVersion = 1

// image returns at once, and the result can be written while writes go on.
func (m *machine) image() *image {
	m.mu.Lock()
	defer m.mu.Unlock()
	im := &image{Version: imageVersion, ledger: m.ledger, frozen: m.tree.Snapshot()}
	im.Senders = maps.Clone(m.Senders)
	return im
}

func (im *image) write(w io.Writer) error {
	head, err := json.Marshal(im)
	if err == nil {
		_, err = w.Write(wire.AppendBuffer(nil, head))
	}
	if err == nil {
		_, err = im.frozen.WriteTo(w)
	}
	return err
}

func readImage(body io.Reader) (*image, error) {
	in, im := bufio.NewReader(body), new(image)
	head, err := wire.ReadFrame(in, nil, 1<<20)
	if err == nil {
		err = json.Unmarshal(head, im)
	}
	if err == nil && im.Version != imageVersion {
		err = fmt.Errorf("it has format version %d, and this server reads version %d", im.Version, imageVersion)
	}
	if err == nil {
		im.tree, err = tree.Read(in)
	}
	return im, err
}

func (r *Replica) save(im *image) error { return r.store.SaveSnapshot(im.Index, im.Term, im.write) }

// loadSnapshot restores the stored snapshot, if there is one.
func (r *Replica) loadSnapshot() error {
	if r.store.Snapshot().Index == 0 {
		return nil
	}
	var im *image
	if err := r.store.ReadSnapshot(func(body io.Reader) (err error) { im, err = readImage(body); return err }); err != nil {
		return fmt.Errorf("load the snapshot in %s: %w", r.cfg.Dir, err)
	}
	r.restore(im)
	return nil
}

// install makes a leader's snapshot this member's whole state.
func (r *Replica) install(im *image) error {
	r.log.Info("installing a snapshot", "entry", im.Index)
	im.frozen = im.tree.Snapshot()
	err := r.save(im)
	if err == nil {
		err = r.store.Log.Delete(0, math.MaxUint64)
	}
	if err == nil {
		r.restore(im)
	}
	return err
}

// restore replaces the machine. The outcomes and watch events that it skips
// can never be delivered, so clients are dropped.
func (r *Replica) restore(im *image) {
	m := &r.machine
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tree, m.ledger, m.Senders = im.tree, im.ledger, map[int]sender{}
	maps.Copy(m.Senders, im.Senders)
	r.membership.Store(new(im.Members))
	m.advance(m.Index, m.Term)
	r.reset()
}

// compact takes a snapshot whenever the log has grown enough, and then drops
// the log before it. The threshold grows with the tree, which keeps the cost per
// write flat.
func (r *Replica) compact() {
	for pause(r.ctx, tick) {
		// Raft may read any entry that it has not seen applied, so those must stay in its reach.
		last, applied := r.store.Snapshot(), uint64(0)
		r.locked(func() { applied = r.node.BasicStatus().Applied })
		if applied > last.Index && r.store.Log.BytesAfter(last.Index) >= max(r.cfg.SnapshotBytes, last.Size) {
			_ = r.fail(r.save(r.machine.image()))
		}
		_ = r.fail(r.trim(applied))
	}
}

// trim drops applied entries that the snapshot covers. It keeps a short tail for members
// that lag a little, and a long one for a member that is catching up: under
// load it would otherwise need a new snapshot by the time it had loaded one.
func (r *Replica) trim(applied uint64) error {
	log, snapshot := r.store.Log, r.store.Snapshot()
	first, _ := log.Bounds()
	limit := min(snapshot.Index, applied)
	if first == 0 || first >= limit {
		return nil
	}
	tail := log.BytesAfter(snapshot.Index) + r.cfg.SnapshotBytes/4
	r.locked(func() {
		for id, p := range r.progress() {
			if has := max(p.Match, r.transfers[id]); has > 0 && r.inTouch(id) {
				tail = max(tail, min(log.BytesAfter(has-1), catchUpBytes+4*snapshot.Size))
			}
		}
	})
	drop := sort.Search(int(limit-first), func(i int) bool { return log.BytesAfter(first+uint64(i)) < tail })
	return log.Delete(first, first+uint64(drop)-1)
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
	_, err := r.machine.image().frozen.WriteTo(w)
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
	r.Hurry()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Applied makes a signal a Waiter.
func (s signal) Applied(*tree.Tree, *tree.Result) { s.raise() }
