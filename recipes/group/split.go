package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

// ErrMoved is why the context of a partition's function ends when the partition is due to another member.
var ErrMoved = errors.New("partition moved")

// A Split shares named partitions evenly among the processes that run it. Each
// partition is a lock, so it never has two owners, whatever they believe about
// who is alive. It is safe for concurrent use.
//
// An owner keeps its partitions through a disconnect that is shorter than the
// session's lease. After a longer one their contexts end, and they pass on once
// the session has expired. The member then joins again by itself.
//
// The list of partitions can be changed one process at a time. Those with the
// same list split it among themselves, and a partition that is in two lists goes
// to whoever asked first.
type Split struct {
	members    *Group // of those with the same partitions
	path       string
	partitions []string
}

// NewSplit returns the split of partitions at path, which must not be a
// [Group]'s. Each partition's name is a node's name. It does no I/O.
func NewSplit(c *client.Client, path string, partitions []string) *Split {
	partitions = slices.Compact(slices.Sorted(slices.Values(partitions)))
	members := wire.JoinPath(path, fmt.Sprintf("members/%016x", hash(strings.Join(partitions, "/"))))
	return &Split{New(c, members), path, partitions}
}

// A Partition is one period of ownership of a partition.
type Partition struct {
	Name string
	hold *recipes.Hold
}

// Context returns a context that ends before anyone else can own the partition.
// Unlike the one that Run passes, it lasts through a hand-over, so it is the one
// to save progress with.
func (p *Partition) Context() context.Context { return p.hold.Context() }

// Token returns a fencing token that is greater than that of every earlier owner of the partition.
func (p *Partition) Token() int64 { return p.hold.Token() }

// Guard returns an op that makes a transaction fail with [client.ErrGuardFailed]
// once someone else can own the partition.
func (p *Partition) Guard() client.Op { return p.hold.Guard() }

// Run takes part under an id, as in [Group.Join], and calls f in a goroutine of
// its own for each partition that it comes to own. F's context ends with ctx, when
// the partition is due to another ([ErrMoved]), or when it is lost. The next owner
// waits until f has returned, or the session has expired.
//
// If f returns before its context has ended, nil keeps the partition and an
// error ends Run. Run returns only with an error, and after every f has.
func (s *Split) Run(ctx context.Context, id string, f func(ctx context.Context, p *Partition) error) error {
	if err := s.check(); err != nil {
		return err
	}
	m, err := s.members.Join(ctx, id, nil)
	if err != nil {
		return err
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	workers.Go(func() {
		select {
		case <-m.Done():
			fail(m.Err())
		case <-ctx.Done():
			_ = m.Leave(ctx) // it goes on in the background
		}
	})

	mine := map[string]context.CancelCauseFunc{}
	for ids, err := range s.members.client.WatchChildren(ctx, s.members.path) {
		if err != nil {
			fail(err)
			break
		}
		owners := assign(s.partitions, ids)
		for _, name := range s.partitions {
			if stop, had := mine[name]; had && owners[name] != id {
				stop(ErrMoved)
				delete(mine, name)
			} else if !had && owners[name] == id {
				due, stop := context.WithCancelCause(ctx)
				mine[name] = stop
				workers.Go(func() {
					if err := s.own(due, name, id, f); err != nil {
						fail(err)
					}
				})
			}
		}
	}
	fail(nil)
	return context.Cause(ctx)
}

// own takes a partition, and again after each loss, until ctx ends or something fails.
func (s *Split) own(ctx context.Context, name, id string, f func(context.Context, *Partition) error) (failed error) {
	for failed == nil && ctx.Err() == nil {
		h, err := s.line(name).Lock(ctx, []byte(id))
		if err == nil {
			// Do's own error says that the hold was lost, which f has been told.
			_ = h.Do(ctx, func(ctx context.Context, h *recipes.Hold) error {
				if err := f(ctx, &Partition{name, h}); err == nil {
					<-ctx.Done()
				} else if ctx.Err() == nil {
					failed = fmt.Errorf("partition %s: %w", name, err)
				}
				return nil
			})
		} else if ctx.Err() == nil {
			failed = err
		}
	}
	return failed
}

// Owners returns the id of each partition's owner, and leaves out those that
// have none. It is for people and for routing: by the time it returns, they may have moved.
func (s *Split) Owners(ctx context.Context) (map[string]string, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	lists := []client.Op{client.SyncOp()}
	for _, name := range s.partitions {
		lists = append(lists, client.ChildrenOp(s.line(name).Path))
	}
	var owned []string
	var gets []client.Op
	var failed error
	for i, r := range s.members.client.Batch(ctx, lists...) {
		failed = cmp.Or(failed, errs.IgnoreMissing(r.Err))
		if line := recipes.Places(r.Children); len(line) > 0 {
			owned = append(owned, s.partitions[i-1])
			gets = append(gets, client.GetOp(wire.JoinPath(lists[i].Path(), line[0].Name)))
		}
	}
	if failed != nil {
		return nil, failed
	}
	owners := map[string]string{}
	for i, r := range s.members.client.Batch(ctx, gets...) {
		if r.Err == nil {
			owners[owned[i]] = string(r.Data)
		} else if errs.IgnoreMissing(r.Err) != nil {
			return nil, r.Err
		}
	}
	return owners, nil
}

func (s *Split) line(partition string) recipes.Line {
	return recipes.Line{Client: s.members.client, Path: wire.JoinPath(s.path, "owners/"+partition)}
}

func (s *Split) check() error {
	if err := checkNames(s.path, "partition", s.partitions...); err != nil {
		return errs.Wrap("split", s.path, err)
	}
	return nil
}
