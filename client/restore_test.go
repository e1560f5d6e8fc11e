package client

import (
	"fmt"
	"testing"
)

func TestWatchesOnMissingNodesAreRestoredLast(t *testing.T) {
	table := watchTable{once: map[watchKey][]*Watch{}}
	for i := range 100 {
		table.add(&Watch{key: watchKey{path: fmt.Sprint("/", i)}, missing: i%2 == 0})
	}
	var present, missing int
	for _, req := range table.restore(1, 100) {
		if missing > 0 && len(req.Watches.Data) > 0 {
			t.Fatalf("%q come after the watch on a missing node", req.Watches.Data)
		}
		present, missing = present+len(req.Watches.Data), missing+len(req.Watches.Exist)
	}
	if present != 50 || missing != 50 {
		t.Errorf("restored %d and %d watches, want 50 of each", present, missing)
	}
}
