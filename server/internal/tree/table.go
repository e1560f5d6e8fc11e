package tree

import (
	"iter"
	"slices"
)

// A ref names a slot of a table. The zero ref names none.
type ref uint32

// pageSize weighs the copy that a write makes after a freeze against the
// pointers that the freeze itself copies. A page of nodes is then 32 KiB, which
// the allocator does not round up.
const pageSize = 256

type page[T any] [pageSize]T

// A table stores values in pages that are copied on write, so that freezing
// all of it costs one pointer a page.
type table[T any] struct {
	pages  []*page[T]
	shared []bool // by page: whether a frozen view may be reading it
	last   ref    // the highest slot ever used
	free   []ref
}

// at returns a slot for reading. The pointer is stale after any change to the table.
func (t *table[T]) at(r ref) *T { return &t.pages[r/pageSize][r%pageSize] }

// edit returns a slot for writing. The pointer is good until the next freeze.
func (t *table[T]) edit(r ref) *T {
	if i := r / pageSize; t.shared[i] {
		own := new(page[T])
		*own = *t.pages[i]
		t.pages[i], t.shared[i] = own, false
	}
	return t.at(r)
}

// add stores v, in the slot that was freed last if there is one.
func (t *table[T]) add(v T) ref {
	var r ref
	if n := len(t.free); n > 0 {
		r, t.free = t.free[n-1], t.free[:n-1]
	} else {
		t.last++
		r = t.last
	}
	if int(r/pageSize) == len(t.pages) {
		t.pages, t.shared = append(t.pages, new(page[T])), append(t.shared, false)
	}
	*t.edit(r) = v
	return r
}

func (t *table[T]) remove(r ref) {
	var zero T
	*t.edit(r) = zero
	t.free = append(t.free, r)
}

// freeze returns a read-only view that later changes to t do not affect.
func (t *table[T]) freeze() table[T] {
	for i := range t.shared {
		t.shared[i] = true
	}
	return table[T]{pages: slices.Clone(t.pages), last: t.last}
}

// slots yields every slot for reading. A free one holds the zero value.
func (t *table[T]) slots() iter.Seq2[ref, *T] {
	return func(yield func(ref, *T) bool) {
		for r := ref(1); r <= t.last && yield(r, t.at(r)); r++ {
		}
	}
}
