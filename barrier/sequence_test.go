package barrier

import (
	"errors"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/recipes"
)

func TestTheNumberAtWhichZooKeeperSticksIsInNoRound(t *testing.T) {
	before := recipes.Place{Name: "a-in-2-2147483646", Seq: recipes.LastSequence - 1}
	stuck := recipes.Place{Name: "b-in-2-2147483647", Seq: recipes.LastSequence}
	after := recipes.Place{Name: "c-in-2-2147483648", Seq: recipes.LastSequence + 1}
	places, d := []recipes.Place{before, stuck, after}, &Double{size: 2}

	if _, err := (&Round{barrier: d, prefix: "b-"}).nextGroup(places, -1); !errors.Is(err, recipes.ErrSequenceExhausted) {
		t.Errorf("the party that drew it got the error %v", err)
	}
	group, err := (&Round{barrier: d, prefix: "c-"}).nextGroup(places, -1)
	if want := []recipes.Place{before, after}; err != nil || !slices.Equal(group, want) {
		t.Errorf("group = %v, %v, want %v", group, err, want)
	}
}
