package cache

import (
	"bytes"
	"context"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/wire"
)

// A Change says how a node differs from when the reader last heard of it. Old does
// not exist for a node that was created, and New does not for one that was deleted.
type Change struct {
	Path     string
	Old, New client.Node
}

// A reader is one loop over Observe. The cache's mutex guards pending.
type reader struct {
	pending map[string]Change
	wake    chan struct{}
}

// Observe yields the whole cache as created nodes, once it is filled and even if
// it is empty. Then it yields what has changed since the slice before. Each slice
// is sorted by path and names a node once, so a slow reader skips to the latest
// state and holds up nobody. The sequence ends with ctx's error or [Cache.Err].
func (c *Cache) Observe(ctx context.Context) iter.Seq2[[]Change, error] {
	return func(yield func([]Change, error) bool) {
		if err := c.Wait(ctx); err != nil {
			yield(nil, err)
			return
		}
		r := &reader{pending: map[string]Change{}, wake: make(chan struct{}, 1)}
		changes := c.addReader(r)
		defer c.removeReader(r)
		for first := true; ; first = false {
			slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
			if (first || len(changes) > 0) && !yield(changes, nil) {
				return
			}
			select {
			case <-r.wake:
				changes = c.take(r)
			case <-c.life.Done():
				yield(nil, c.Err())
				return
			case <-ctx.Done():
				yield(nil, c.fail(cause.Of(ctx)))
				return
			}
		}
	}
}

// addReader returns the state that r's changes start from.
func (c *Cache) addReader(r *reader) []Change {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readers[r] = struct{}{}
	all := make([]Change, 0, len(c.nodes))
	for path, node := range c.nodes {
		all = append(all, Change{Path: path, New: node})
	}
	return all
}

func (c *Cache) removeReader(r *reader) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.readers, r)
}

func (c *Cache) take(r *reader) []Change {
	c.mu.Lock()
	pending := r.pending
	r.pending = map[string]Change{}
	c.mu.Unlock()
	return slices.Collect(maps.Values(pending))
}

// apply stores entries, in which parents come before their children.
func (c *Cache) apply(entries []entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range entries {
		c.put(e.path, e.node)
	}
}

// put stores or removes a node, and keeps the cache a tree. A node that is skipped
// for want of its parent was created after that was read, so its event is still to come.
func (c *Cache) put(path string, node client.Node) {
	old := c.nodes[path]
	parent, _ := wire.SplitPath(path)
	switch {
	case same(old, node):
		return
	case !node.Exists:
		for child := range c.children[path] {
			c.put(child, client.Node{})
		}
		delete(c.nodes, path)
		if delete(c.children[parent], path); len(c.children[parent]) == 0 {
			delete(c.children, parent)
		}
	case path == c.root:
		c.nodes[path] = node
	case c.scope == treeScope && !c.nodes[parent].Exists:
		return
	default:
		if c.children[parent] == nil {
			c.children[parent] = map[string]struct{}{}
		}
		c.nodes[path], c.children[parent][path] = node, struct{}{}
	}
	for r := range c.readers {
		r.note(Change{path, old, node})
	}
}

func (r *reader) note(change Change) {
	if earlier, ok := r.pending[change.Path]; ok {
		change.Old = earlier.Old
	}
	if same(change.Old, change.New) {
		delete(r.pending, change.Path)
		return
	}
	r.pending[change.Path] = change
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// same compares the data too, since servers that were wiped use their zxids again.
func same(a, b client.Node) bool {
	return a.Exists == b.Exists && a.Stat.Mzxid == b.Stat.Mzxid && bytes.Equal(a.Data, b.Data)
}
