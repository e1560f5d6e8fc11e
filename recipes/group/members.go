package group

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

// A Member is what others can read of one who has joined.
type Member struct {
	ID      string
	Payload []byte    // shared between readers, so do not change it
	Since   time.Time // when it last joined, by the server's clock

	czxid int64 // tells one stay from the next
}

// A Change is the members now, and how they differ from those of the Change
// before. One who left and came back is in both Left and Joined. Each list is in the order of ids.
type Change struct {
	Members []Member
	Left    []Member
	Joined  []Member
	Updated []Member // whose payload has changed
}

// Members returns the members in the order of their ids. It sees all that was
// committed before the call.
func (g *Group) Members(ctx context.Context) ([]Member, error) {
	members, err := g.readAll(ctx)
	return members.sorted(), err
}

// Observe yields the members now, all as Joined, and then each change, through
// any outage or change of session. Changes that a slow or disconnected reader
// misses are merged into one. The sequence ends with an error: that of ctx, of a
// closed client, or a refusal. It needs ZooKeeper 3.6 or later.
func (g *Group) Observe(ctx context.Context) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		var last, now roster // now is nil after a failed read
		for events, err := range g.client.WatchTree(ctx, g.path) {
			if err == nil {
				now, err = g.apply(ctx, now, events)
			}
			if errors.Is(err, client.ErrNoConnection) && ctx.Err() == nil {
				continue // a reset follows the reconnect
			} else if err != nil {
				yield(Change{}, err)
				return
			}
			c := now.since(last)
			if (last == nil || len(c.Left)+len(c.Joined)+len(c.Updated) > 0) && !yield(c, nil) {
				return
			}
			last = now
		}
	}
}

// A roster is members by id.
type roster map[string]Member

func (r roster) sorted() []Member {
	return slices.SortedFunc(maps.Values(r), func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
}

func (r roster) since(before roster) Change {
	c := Change{Members: r.sorted()}
	for _, m := range before.sorted() {
		if r[m.ID].czxid != m.czxid {
			c.Left = append(c.Left, m)
		}
	}
	for _, m := range c.Members {
		if old := before[m.ID]; old.czxid != m.czxid {
			c.Joined = append(c.Joined, m)
		} else if !bytes.Equal(old.Payload, m.Payload) {
			c.Updated = append(c.Updated, m)
		}
	}
	return c
}

// apply returns what events have made of last.
func (g *Group) apply(ctx context.Context, last roster, events []client.Event) (roster, error) {
	if last == nil || events[0].Type == client.EventReset {
		return g.readAll(ctx)
	}
	var ids []string
	for _, e := range events {
		if dir, id := wire.SplitPath(e.Path); dir == g.path && id != "" {
			ids = append(ids, id)
		}
	}
	return g.read(ctx, maps.Clone(last), ids)
}

func (g *Group) readAll(ctx context.Context) (roster, error) {
	r := g.client.Batch(ctx, client.SyncOp(), client.ChildrenOp(g.path))
	if err := cmp.Or(ignoreMissing(r[1].Err), r[0].Err); err != nil {
		return nil, err
	}
	return g.read(ctx, roster{}, r[1].Children)
}

// read brings the entries of members that have these ids up to date.
func (g *Group) read(ctx context.Context, members roster, ids []string) (roster, error) {
	gets := make([]client.Op, len(ids))
	for i, id := range ids {
		gets[i] = client.GetOp(wire.JoinPath(g.path, id))
	}
	for i, r := range g.client.Batch(ctx, gets...) {
		if ignoreMissing(r.Err) != nil {
			return nil, r.Err
		}
		if delete(members, ids[i]); r.Err == nil {
			members[ids[i]] = Member{ids[i], r.Data, time.UnixMilli(r.Stat.Ctime), r.Stat.Czxid}
		}
	}
	return members, nil
}

func ignoreMissing(err error) error {
	if errors.Is(err, client.ErrNoNode) {
		return nil
	}
	return err
}
