package tree

import "hash/maphash"

// A pathIndex finds nodes by path. It is a linear-probing hash table that keeps
// only hashes and refs: a third of the size of a Go map, with nothing for the
// collector to scan and no key to keep a node's old content alive.
type pathIndex struct {
	seed    maphash.Seed
	buckets []bucket // a power of two, at most three quarters full
	count   int
}

type bucket struct {
	hash uint32
	node ref
}

func newPathIndex() pathIndex {
	return pathIndex{seed: maphash.MakeSeed(), buckets: make([]bucket, 16)}
}

func (x *pathIndex) hash(path string) uint32 { return uint32(maphash.String(x.seed, path)) }

func (x *pathIndex) mask() uint32 { return uint32(len(x.buckets) - 1) }

// find returns the node at path, or 0.
func (x *pathIndex) find(nodes *table[node], path string) ref {
	hash, mask := x.hash(path), x.mask()
	for i := hash & mask; ; i = (i + 1) & mask {
		if b := x.buckets[i]; b.node == 0 || b.hash == hash && nodes.at(b.node).path() == path {
			return b.node
		}
	}
}

// add enters a path that is absent.
func (x *pathIndex) add(path string, r ref) {
	if x.count++; x.count > len(x.buckets)/4*3 {
		old := x.buckets
		x.buckets = make([]bucket, 2*len(old))
		for _, b := range old {
			if b.node != 0 {
				x.place(b)
			}
		}
	}
	x.place(bucket{x.hash(path), r})
}

func (x *pathIndex) place(b bucket) { x.buckets[x.probe(b.hash, 0)] = b }

// probe returns the first bucket from hash's own that holds r.
func (x *pathIndex) probe(hash uint32, r ref) uint32 {
	i := hash & x.mask()
	for x.buckets[i].node != r {
		i = (i + 1) & x.mask()
	}
	return i
}

// remove drops a path that is present. An empty bucket ends a search, so each
// later entry whose search passes through the hole moves into it.
func (x *pathIndex) remove(path string, r ref) {
	hole, mask := x.probe(x.hash(path), r), x.mask()
	for i := (hole + 1) & mask; x.buckets[i].node != 0; i = (i + 1) & mask {
		if (i-x.buckets[i].hash)&mask >= (i-hole)&mask {
			x.buckets[hole], hole = x.buckets[i], i
		}
	}
	x.buckets[hole] = bucket{}
	x.count--
}
