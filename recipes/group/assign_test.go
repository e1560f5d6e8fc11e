package group

import (
	"fmt"
	"maps"
	"slices"
	"testing"
)

func names(prefix string, n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprintf("%s%04d", prefix, i))
	}
	return all
}

func TestSharesDifferByOneAtMost(t *testing.T) {
	for partitions := range 40 {
		for members := 1; members < 12; members++ {
			owners, load := assign(names("p", partitions), names("m", members)), map[string]int{}
			for _, id := range owners {
				load[id]++
			}
			for _, id := range names("m", members) {
				if extra := load[id] - partitions/members; extra < 0 || extra > 1 || len(owners) != partitions {
					t.Fatalf("%d partitions among %d give the shares %v", partitions, members, load)
				}
			}
		}
	}
}

func TestALeaveOrJoinMovesFewPartitions(t *testing.T) {
	for _, size := range []struct{ partitions, members int }{{64, 8}, {1000, 10}, {1000, 50}} {
		partitions, members, moved := names("p", size.partitions), names("m", size.members), 0
		with := assign(partitions, members)
		for i := range members {
			for name, id := range assign(partitions, slices.Delete(slices.Clone(members), i, i+1)) {
				if with[name] != id {
					moved++
				}
			}
		}
		// Each member has left once, so each partition had to move once.
		ratio := float64(moved) / float64(size.partitions)
		if t.Logf("%+v: %.2f times the least", size, ratio); ratio > 3 {
			t.Error("too many moved")
		}
	}
}

// Processes of different versions must agree, or a partition could go without an owner.
func TestTheAssignmentNeverChanges(t *testing.T) {
	want := map[string]string{"a": "y", "b": "x", "c": "z", "d": "x", "e": "z", "f": "x", "g": "y"}
	if got := assign([]string{"a", "b", "c", "d", "e", "f", "g"}, []string{"x", "y", "z"}); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
