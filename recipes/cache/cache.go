// Package cache keeps a live copy of a node, its children or a whole subtree in memory.
package cache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/errs"
)

// ErrClosed means that the cache has been closed.
var ErrClosed = errors.New("cache closed")

// A scope says which nodes at and below its root a cache mirrors.
type scope int

const (
	nodeScope scope = iota
	childrenScope
	treeScope
)

// A Cache mirrors nodes in memory, and may be shared by goroutines. It loads in
// the background, and is empty until [Cache.Wait] would return.
//
// During a disconnect it keeps what it has. After a reconnect or an expiry it
// catches up and reports the differences as changes. It follows each node's latest
// state, so it may skip states, and may show part of a transaction before the rest.
//
// A node below the root that the client may not read is left out with all below
// it. A node's Stat is from its last change of data, so what it says of children
// and ACLs may be old. Its Data is shared, and must not be modified.
type Cache struct {
	client *client.Client
	root   string
	scope  scope
	life   context.Context
	end    context.CancelCauseFunc
	loaded chan struct{}
	done   chan struct{}

	// Whoever has the turn reads from the server and then applies what was read,
	// so an older read never lands on a newer one. Only they write to nodes.
	turn   chan struct{}
	filled bool

	mu       sync.RWMutex
	nodes    map[string]client.Node
	children map[string]map[string]struct{} // the paths in nodes, by parent
	readers  map[*reader]struct{}
}

// NewNode starts a mirror of the node at path, which need not exist.
func NewNode(c *client.Client, path string) *Cache { return start(c, path, nodeScope) }

// NewChildren starts a mirror of the children of path, without path itself. It
// needs ZooKeeper 3.6 or later.
func NewChildren(c *client.Client, path string) *Cache { return start(c, path, childrenScope) }

// NewTree starts a mirror of path and all below it. It needs ZooKeeper 3.6 or later.
func NewTree(c *client.Client, path string) *Cache { return start(c, path, treeScope) }

func start(cl *client.Client, root string, scope scope) *Cache {
	c := &Cache{
		client: cl, root: root, scope: scope,
		loaded: make(chan struct{}), done: make(chan struct{}), turn: make(chan struct{}, 1),
		nodes: map[string]client.Node{}, children: map[string]map[string]struct{}{}, readers: map[*reader]struct{}{},
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	follow := c.followTree
	if scope == nodeScope {
		follow = c.followNode
	}
	finish := func(err error) {
		c.end(err)
		close(c.done)
	}
	if !cl.Go(func(context.Context) { finish(follow()) }) {
		finish(client.ErrClosed)
	}
	return c
}

// Wait returns nil once the cache has been filled for the first time, and
// [Cache.Err] if it has stopped.
func (c *Cache) Wait(ctx context.Context) error {
	select {
	case <-c.loaded:
	case <-c.life.Done():
	case <-ctx.Done():
		return c.fail(cause.Of(ctx))
	}
	return c.Err()
}

// Err returns nil, or why the cache has stopped following: Close, a closed
// client, a bad path, or a refusal. What it had by then can still be read.
func (c *Cache) Err() error { return c.fail(context.Cause(c.life)) }

// Close stops the cache and frees its watch. It may be called again, and returns nil.
func (c *Cache) Close() error {
	c.end(ErrClosed)
	<-c.done
	return nil
}

// Get returns the node at path. Its Exists is false if the cache has none.
func (c *Cache) Get(path string) client.Node {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.nodes[path]
}

// Children returns the sorted paths of the cached children of path.
func (c *Cache) Children(path string) []string {
	c.mu.RLock()
	paths := slices.Collect(maps.Keys(c.children[path]))
	c.mu.RUnlock()
	slices.Sort(paths)
	return paths
}

// Snapshot returns a copy of the whole cache, by path.
func (c *Cache) Snapshot() map[string]client.Node {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return maps.Clone(c.nodes)
}

// Len returns the number of cached nodes.
func (c *Cache) Len() int {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return len(c.nodes)
}

func (c *Cache) fail(err error) error { return errs.Wrap("cache", c.root, err) }
