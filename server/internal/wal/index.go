package wal

import (
	"slices"

	"github.com/hashicorp/raft"
)

// A place locates an entry's record.
type place struct {
	offset  int64
	size    uint32
	segment uint32 // the low bits of its number
}

// An index knows the log's entries: where the synced ones are, and the contents
// of the latest, which include all that are not synced.
type index struct {
	first       uint64     // meaningless while the log is empty
	places      []place    // of the synced entries, from first
	unsynced    int        // how many entries follow those
	recent      []raft.Log // the last entries
	recentBytes int
	highest     uint64 // see Log.Highest
}

// cost is roughly what an entry takes in memory.
func cost(e *raft.Log) int { return 100 + len(e.Data) + len(e.Extensions) }

func (x *index) len() uint64 { return uint64(len(x.places) + x.unsynced) }

// bounds returns the first and last index, or zeros for an empty log.
func (x *index) bounds() (first, last uint64) {
	if x.len() == 0 {
		return 0, 0
	}
	return x.first, x.first + x.len() - 1
}

// durable returns the index of the last synced entry, or 0.
func (x *index) durable() uint64 {
	if len(x.places) == 0 {
		return 0
	}
	return x.first + uint64(len(x.places)) - 1
}

// accepts reports whether entry i may be appended.
func (x *index) accepts(i uint64) bool { return i > 0 && (x.len() == 0 || i == x.first+x.len()) }

// add appends entry i, which was found on disk.
func (x *index) add(i uint64, at place) {
	x.first, x.highest = i-x.len(), max(x.highest, i)
	x.places = append(x.places, at)
}

// stage appends an entry that is not yet on disk.
func (x *index) stage(e raft.Log) {
	x.first, x.highest = e.Index-x.len(), max(x.highest, e.Index)
	x.recent = append(x.recent, e)
	x.recentBytes += cost(&e)
	x.unsynced++
}

// staged returns the entries that are not yet on disk. Staging more leaves the
// result intact.
func (x *index) staged() []raft.Log { return x.recent[len(x.recent)-x.unsynced:] }

// synced notes where the oldest staged entries went, then forgets the contents
// of synced entries until at most limit bytes remain.
func (x *index) synced(at []place, limit int) {
	x.places = append(x.places, at...)
	x.unsynced -= len(at)
	for x.recentBytes > limit && len(x.recent) > x.unsynced {
		x.forgetOldest()
	}
}

func (x *index) forgetOldest() {
	x.recentBytes -= cost(&x.recent[0])
	x.recent[0] = raft.Log{}
	x.recent = x.recent[1:]
}

// drop removes the synced entries from..to. It refuses to leave a hole.
func (x *index) drop(from, to uint64) bool {
	if len(x.places) == 0 {
		return true
	}
	first, last := x.bounds()
	from, to = max(from, first), min(to, x.durable())
	switch {
	case from > to:
	case from == first:
		// The copy frees the memory of a log that was once long.
		x.first, x.places = to+1, slices.Clone(x.places[to-first+1:])
		for uint64(len(x.recent)) > x.len() {
			x.forgetOldest()
		}
	case to == last:
		x.places = x.places[:from-first]
		x.recent, x.recentBytes = nil, 0
	default:
		return false
	}
	return true
}
