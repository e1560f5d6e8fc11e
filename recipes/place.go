package recipes

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
)

// The markers that Curator and kazoo put before the sequence number of a node.
const (
	LockMarker      = "lock-"    // Curator's mutex and LeaderSelector
	LatchMarker     = "latch-"   // Curator's LeaderLatch
	ReadMarker      = "__READ__" // Curator's read-write lock
	WriteMarker     = "__WRIT__"
	KazooLockMarker = "__lock__" // kazoo's Lock and Election
	KazooReadMarker = "__rlock__"
)

// ErrSequenceExhausted means that a ZooKeeper node has had 2^31 children, after
// which their numbers are no longer unique. A hold that had to wait counts as two.
// Deleting the node starts them again. It does not happen on paddock.
var ErrSequenceExhausted = errors.New("sequence numbers are used up")

// LastSequence is the number at which ZooKeeper's counter sticks. paddock's
// passes it, so a recipe that gets it should draw again, and give up if it gets it twice.
const LastSequence = math.MaxInt32

// sequenceDigits is the least length of a sequence number.
const sequenceDigits = 10

// SplitSequence splits the name or path of a sequential node into what was asked
// for, which must not end in a digit, and the number that the server added.
// The number is negative if ZooKeeper's counter has wrapped.
func SplitSequence(name string) (prefix string, seq int64, ok bool) {
	i := len(name)
	for i > 0 && '0' <= name[i-1] && name[i-1] <= '9' {
		i--
	}
	seq, err := strconv.ParseInt(name[i:], 10, 64)
	if err != nil || len(name)-i < sequenceDigits {
		return name, 0, false
	}
	// A minus sign is told from a prefix's own dash by what comes before it.
	if prefix = name[:i]; seq > math.MaxInt32/2 && (strings.HasSuffix(prefix, "--") || strings.HasSuffix(prefix, "__-")) {
		return name[:i-1], -seq, true
	}
	return prefix, seq, true
}

// A Place is one node in a line.
type Place struct {
	Name string
	Seq  int64
}

// Has reports whether marker comes just before the place's number.
func (p Place) Has(marker string) bool {
	prefix, _, _ := SplitSequence(p.Name)
	return strings.HasSuffix(prefix, marker)
}

// parsePlace accepts the nodes that paddock, Curator, kazoo and go-zookeeper put in a line.
func parsePlace(name string) (Place, bool) {
	prefix, seq, ok := SplitSequence(name)
	known := strings.HasPrefix(prefix, "_c_") || strings.HasSuffix(prefix, "__") ||
		strings.HasSuffix(prefix, LockMarker) || strings.HasSuffix(prefix, LatchMarker)
	return Place{name, seq}, ok && known
}

// Places returns the children that stand in line, first to last, and leaves out any others.
func Places(children []string) []Place {
	places := make([]Place, 0, len(children))
	for _, name := range children {
		if p, ok := parsePlace(name); ok {
			places = append(places, p)
		}
	}
	slices.SortFunc(places, Place.compare)
	return places
}

func (p Place) compare(q Place) int {
	return cmp.Or(cmp.Compare(p.Seq, q.Seq), strings.Compare(p.Name, q.Name))
}
