// Package watch keeps track of who watches which znode.
package watch

import (
	"math/bits"
	"strings"
	"sync"
)

// Kind is a set of kinds of watch. All kinds can coexist on one path.
type Kind uint8

// The kinds of watch. Data and Child are used up by their first event.
const (
	Data Kind = 1 << iota
	Child
	Persistent
	Recursive
	Any = Data | Child | Persistent | Recursive
)

// fairShare is the weight that a watcher may hold even when the table is full,
// so that greedy watchers cannot shut out the rest.
const fairShare = 1024

// weight is what a watch counts towards the limits: a long path counts as several.
func weight(path string) int { return 1 + len(path)/256 }

// A Watcher holds watches in one Table on behalf of Owner. It must not be copied.
type Watcher[T any] struct {
	Owner  T
	paths  map[string]Kind
	weight int
	fired  uint64 // the last firing that matched, so that it is reported once
}

// watchers is a set that needs no map for its usual single member.
type watchers[T any] struct {
	one  *Watcher[T]
	more map[*Watcher[T]]struct{}
}

// A Table is safe for concurrent use. Its zero value admits no watch.
type Table[T any] struct {
	MaxEach, MaxTotal int // limits on the weight of one watcher and of all

	mu            sync.Mutex
	byKind        [4]map[string]watchers[T]
	count, weight int
	firing        uint64
}

func (k Kind) index() int { return bits.TrailingZeros8(uint8(k)) }

// Add sets a watch of one kind. It reports false if that would pass a limit.
func (t *Table[T]) Add(w *Watcher[T], path string, kind Kind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	held, cost := w.paths[path], weight(path)
	if held&kind != 0 {
		return true
	}
	if w.weight+cost > t.MaxEach || w.weight+cost > fairShare && t.weight+cost > t.MaxTotal {
		return false
	}
	i := kind.index()
	if t.byKind[i] == nil {
		t.byKind[i] = map[string]watchers[T]{}
	}
	if w.paths == nil {
		w.paths = map[string]Kind{}
	}
	set := t.byKind[i][path]
	switch {
	case set.one == nil:
		set.one = w
	case set.more == nil:
		set.more = map[*Watcher[T]]struct{}{w: {}}
	default:
		set.more[w] = struct{}{}
	}
	t.byKind[i][path], w.paths[path] = set, held|kind
	t.count, t.weight, w.weight = t.count+1, t.weight+cost, w.weight+cost
	return true
}

// Has reports whether w has a watch of any of the kinds on path.
func (t *Table[T]) Has(w *Watcher[T], path string, kinds Kind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return w.paths[path]&kinds != 0
}

// Remove cancels w's watches of the kinds on path, and reports whether there were any.
func (t *Table[T]) Remove(w *Watcher[T], path string, kinds Kind) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.remove(w, path, kinds)
}

// Clear cancels all of w's watches.
func (t *Table[T]) Clear(w *Watcher[T]) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for path := range w.paths {
		t.remove(w, path, Any)
		t.yield()
	}
}

// yield lets others in during a long loop, so that one large watcher does not hold up events.
func (t *Table[T]) yield() {
	t.mu.Unlock()
	defer t.mu.Lock()
}

func (t *Table[T]) remove(w *Watcher[T], path string, kinds Kind) bool {
	held, cost := w.paths[path], weight(path)
	for rest := held & kinds; rest != 0; rest &= rest - 1 {
		paths := t.byKind[rest.index()]
		set := paths[path]
		if delete(set.more, w); set.one == w {
			set.one = nil
		}
		if set.one == nil && len(set.more) == 0 {
			delete(paths, path)
		} else {
			paths[path] = set
		}
		t.count, t.weight, w.weight = t.count-1, t.weight-cost, w.weight-cost
	}
	if held&^kinds == 0 {
		delete(w.paths, path)
	} else {
		w.paths[path] = held &^ kinds
	}
	return held&kinds != 0
}

// Fire appends to owners, once each, those who have a watch of one of the kinds
// on path or, if kinds has Recursive, a recursive watch above it. It uses up the
// one-shot watches that match.
func (t *Table[T]) Fire(owners []T, path string, kinds Kind) []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.firing++
	for rest := kinds; rest != 0; rest &= rest - 1 {
		owners = t.match(owners, path, rest&-rest)
	}
	if kinds&Recursive != 0 && len(t.byKind[Recursive.index()]) > 0 {
		for len(path) > 1 {
			path = path[:max(strings.LastIndexByte(path, '/'), 1)]
			owners = t.match(owners, path, Recursive)
		}
	}
	return owners
}

func (t *Table[T]) match(owners []T, path string, kind Kind) []T {
	hit := func(w *Watcher[T]) {
		if w.fired != t.firing {
			w.fired = t.firing
			owners = append(owners, w.Owner)
		}
		if kind&(Data|Child) != 0 {
			t.remove(w, path, kind)
		}
	}
	set := t.byKind[kind.index()][path]
	if set.one != nil {
		hit(set.one)
	}
	for w := range set.more {
		hit(w)
	}
	return owners
}

// Len returns the number of watches.
func (t *Table[T]) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.count
}

// Count returns the number of paths that w watches.
func (t *Table[T]) Count(w *Watcher[T]) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(w.paths)
}

// Paths returns, in no order, the paths on which w has a watch of any of the kinds.
func (t *Table[T]) Paths(w *Watcher[T], kinds Kind) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var paths []string
	for path, held := range w.paths {
		if held&kinds != 0 {
			paths = append(paths, path)
		}
		t.yield()
	}
	return paths
}
