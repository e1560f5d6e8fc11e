package cache

import (
	"context"
	"errors"
	"slices"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/wire"
)

// readChunk is how many reads make one batch. It bounds the memory for their results.
const readChunk = 2048

// Refresh reads everything again, so that the cache has all that was committed
// before the call. Use it to see a write at once, or a change of ACLs, which
// fires no watch.
func (c *Cache) Refresh(ctx context.Context) error {
	if err := c.Err(); err != nil {
		return err
	}
	return c.fail(c.read(ctx, func(s *client.Session) error { return c.reload(ctx, s) }))
}

// read runs f with the turn, again on the next session if it must.
func (c *Cache) read(ctx context.Context, f func(*client.Session) error) error {
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
		return c.client.Run(ctx, f)
	case <-ctx.Done():
		return cause.Of(ctx)
	}
}

// followNode keeps a single node current, and returns why it can no longer.
func (c *Cache) followNode() error {
	var watch *client.Watch
	defer func() { watch.Stop() }()
	for {
		err := c.read(c.life, func(s *client.Session) (err error) {
			if c.filled { // a change of data costs one round trip
				if r := s.Batch(c.life, client.GetOp(c.root).Watched())[0]; r.Err == nil {
					watch = r.Watch
					c.apply([]entry{newEntry(&r)})
					return nil
				}
			}
			// Unlike a get, this also watches a missing node.
			if _, _, watch, err = s.ExistsW(c.life, c.root); err != nil {
				return err
			}
			return c.reload(c.life, s)
		})
		if err == nil {
			_, err = watch.Wait(c.life)
		}
		if err != nil {
			return err
		}
	}
}

// followTree is followNode for the scopes that reach below the root.
func (c *Cache) followTree() error {
	for events, err := range c.client.WatchTree(c.life, c.root) {
		if err == nil {
			err = c.read(c.life, func(s *client.Session) error {
				if events[0].Type == client.EventReset {
					return c.reload(c.life, s)
				}
				return c.update(s, c.touched(events))
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// touched returns the paths in scope that events name, once each, parents first.
func (c *Cache) touched(events []client.Event) []string {
	var paths []string
	for _, e := range events {
		if parent, _ := wire.SplitPath(e.Path); c.scope == treeScope || parent == c.root && e.Path != c.root {
			paths = append(paths, e.Path)
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// An entry is what a read found at a path.
type entry struct {
	path string
	node client.Node
}

func newEntry(r *client.Result) entry {
	if r.Err != nil {
		return entry{path: r.Path}
	}
	return entry{r.Path, client.Node{Exists: true, Data: r.Data, Stat: r.Stat}}
}

// update reads some nodes again.
func (c *Cache) update(s *client.Session, paths []string) error {
	entries, err := c.fetch(c.life, s, paths)
	if err == nil {
		c.apply(entries)
	}
	return err
}

// reload reads all in scope, a level at a time. The watch is set by then, so what
// changes meanwhile is read once more afterwards.
func (c *Cache) reload(ctx context.Context, s *client.Session) error {
	level, err := []string{c.root}, s.Sync(ctx)
	if err == nil && c.scope == childrenScope {
		level, err = c.list(ctx, s, level)
	}
	var all []entry
	for err == nil && len(level) > 0 {
		var entries []entry
		if entries, err = c.fetch(ctx, s, level); err != nil {
			break
		}
		all = append(all, entries...)
		var parents []string
		for _, e := range entries {
			if c.scope == treeScope && e.node.Stat.NumChildren > 0 {
				parents = append(parents, e.path)
			}
		}
		level, err = c.list(ctx, s, parents)
	}
	if err != nil {
		return err
	}
	c.apply(append(all, c.missingFrom(all)...))
	if !c.filled {
		c.filled = true
		close(c.loaded)
	}
	return nil
}

// missingFrom returns an empty entry for each cached node that is not among all.
func (c *Cache) missingFrom(all []entry) (gone []entry) {
	if len(c.nodes) == 0 {
		return nil
	}
	found := make(map[string]bool, len(all))
	for _, e := range all {
		found[e.path] = true
	}
	for path := range c.nodes {
		if !found[path] {
			gone = append(gone, entry{path: path})
		}
	}
	return gone
}

func (c *Cache) fetch(ctx context.Context, s *client.Session, paths []string) ([]entry, error) {
	entries := make([]entry, 0, len(paths))
	err := c.readEach(ctx, s, paths, client.GetOp, func(r *client.Result) { entries = append(entries, newEntry(r)) })
	return entries, err
}

func (c *Cache) list(ctx context.Context, s *client.Session, parents []string) (paths []string, err error) {
	err = c.readEach(ctx, s, parents, client.ChildrenOp, func(r *client.Result) {
		for _, name := range r.Children {
			paths = append(paths, wire.JoinPath(r.Path, name))
		}
	})
	return paths, err
}

// readEach pipelines a read of each path. A node that is missing, or unreadable
// and not the root, is passed to f with its error.
func (c *Cache) readEach(ctx context.Context, s *client.Session, paths []string, read func(string) client.Op, f func(*client.Result)) error {
	var ops []client.Op
	for chunk := range slices.Chunk(paths, readChunk) {
		ops = ops[:0]
		for _, path := range chunk {
			ops = append(ops, read(path))
		}
		results := s.Batch(ctx, ops...)
		for i := range results {
			r := &results[i]
			if r.Err != nil && !errors.Is(r.Err, client.ErrNoNode) && (!errors.Is(r.Err, client.ErrNoAuth) || r.Path == c.root) {
				return r.Err
			}
			f(r)
		}
	}
	return nil
}
