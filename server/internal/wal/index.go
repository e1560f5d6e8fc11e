package wal

import (
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
)

// A place locates an entry's record.
type place struct {
	offset  int64
	size    uint32
	segment uint32 // the low bits of its number
	term    uint64
	change  bool // whether the entry changes the membership
}

// An index knows where the log's entries are, and the contents of the latest.
type index struct {
	first       uint64      // meaningless while the log is empty
	places      []place     // from first
	recent      []*pb.Entry // the last entries
	recentBytes int
	used        bool // whether the log has ever had an entry
}

// cost is roughly what an entry takes in memory.
func cost(e *pb.Entry) int { return 150 + len(e.Data) }

func (x *index) len() uint64 { return uint64(len(x.places)) }

// bounds returns the first and last index, or zeros for an empty log.
func (x *index) bounds() (first, last uint64) {
	if x.len() == 0 {
		return 0, 0
	}
	return x.first, x.first + x.len() - 1
}

func (x *index) holds(i uint64) bool { return i >= x.first && i-x.first < x.len() }

// accepts reports whether entry i may be appended.
func (x *index) accepts(i uint64) bool { return i > 0 && (x.len() == 0 || i == x.first+x.len()) }

func (x *index) add(e *pb.Entry, at place) {
	at.term, at.change = e.GetTerm(), e.GetType() != pb.EntryNormal
	x.first, x.used = e.GetIndex()-x.len(), true
	x.places = append(x.places, at)
}

// remember keeps the contents of the entry that was added last, and forgets
// older ones until at most limit bytes remain.
func (x *index) remember(e *pb.Entry, limit int) {
	x.recent = append(x.recent, e)
	for x.recentBytes += cost(e); x.recentBytes > limit; {
		x.forgetOldest()
	}
}

func (x *index) forgetOldest() {
	x.recentBytes -= cost(x.recent[0])
	x.recent[0] = nil
	x.recent = x.recent[1:]
}

// drop removes the entries from..to. It refuses to leave a hole.
func (x *index) drop(from, to uint64) bool {
	first, last := x.bounds()
	from, to = max(from, first), min(to, last)
	switch {
	case from > to || last == 0:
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
