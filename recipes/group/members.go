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
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes/cache"
)

// A Member is what others can read of one who has joined.
type Member struct {
	ID    string
	Data  []byte    // shared between readers, so do not change it
	Since time.Time // when it last joined, by the server's clock
}

func member(path string, n client.Node) Member {
	_, id := wire.SplitPath(path)
	return Member{id, n.Data, time.UnixMilli(n.Stat.Ctime)}
}

// A Change is the members now, and how they differ from those of the Change
// before. One who left and came back is in both Left and Joined. Each list is in the order of ids.
type Change struct {
	Members []Member
	Left    []Member
	Joined  []Member
	Updated []Member // whose data has changed
}

// Members returns the members in the order of their ids, without any that the
// client may not read. It sees all that was committed before the call.
func (g *Group) Members(ctx context.Context) ([]Member, error) {
	listed := g.client.ReadLatest(ctx, client.ChildrenOp(g.path))
	if err := errs.IgnoreMissing(listed.Err); err != nil {
		return nil, err
	}
	var gets []client.Op
	for _, id := range slices.Sorted(slices.Values(listed.Children)) {
		gets = append(gets, client.GetOp(wire.JoinPath(g.path, id)))
	}
	var members []Member
	for _, r := range g.client.Batch(ctx, gets...) {
		if r.Err == nil {
			members = append(members, member(r.Path, client.Node{Data: r.Data, Stat: r.Stat}))
		} else if errs.IgnoreMissing(r.Err) != nil && !errors.Is(r.Err, client.ErrNoAuth) {
			return nil, r.Err
		}
	}
	return members, nil
}

// Observe yields the members now, all as Joined, and then each change, through
// any outage or change of session. Changes that a slow or disconnected reader
// misses are merged into one. The sequence ends with an error: that of ctx, of a
// closed client, or a refusal. It needs ZooKeeper 3.6 or later.
func (g *Group) Observe(ctx context.Context) iter.Seq2[Change, error] {
	return func(yield func(Change, error) bool) {
		mirror := cache.NewChildren(g.client, g.path)
		defer mirror.Close()
		members, first := map[string]Member{}, true
		for nodes, err := range mirror.Observe(ctx) {
			if err != nil {
				yield(Change{}, err)
				return
			}
			c := apply(members, nodes)
			if (first || len(c.Left)+len(c.Joined)+len(c.Updated) > 0) && !yield(c, nil) {
				return
			}
			first = false
		}
	}
}

// apply brings members, by id, up to date with changes to their nodes.
func apply(members map[string]Member, nodes []cache.Change) (c Change) {
	for _, n := range nodes {
		m, stayed := member(n.Path, n.New), n.Old.Stat.Czxid == n.New.Stat.Czxid
		if n.Old.Exists && !stayed {
			c.Left = append(c.Left, members[m.ID])
		}
		switch members[m.ID] = m; {
		case !n.New.Exists:
			delete(members, m.ID)
		case !stayed:
			c.Joined = append(c.Joined, m)
		case !bytes.Equal(n.Old.Data, n.New.Data):
			c.Updated = append(c.Updated, m)
		}
	}
	c.Members = slices.SortedFunc(maps.Values(members), func(a, b Member) int { return cmp.Compare(a.ID, b.ID) })
	return c
}
