package watch

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestTableAgreesWithAFlatList(t *testing.T) {
	type watch struct {
		owner int
		path  string
		kind  Kind
	}
	rng := rand.New(rand.NewPCG(1, 2))
	paths := []string{"/", "/a", "/ab", "/a/b", "/a/b/c"}
	table := Table[int]{MaxEach: 100, MaxTotal: 1000}
	ws := []*Watcher[int]{{Owner: 0}, {Owner: 1}, {Owner: 2}, {Owner: 3}}
	model := map[watch]bool{}
	for step := range 20000 {
		w, path, kinds := ws[rng.IntN(len(ws))], paths[rng.IntN(len(paths))], Kind(rng.IntN(16))
		switch n := rng.IntN(20); {
		case n < 10:
			kind := Kind(1) << rng.IntN(4)
			model[watch{w.Owner, path, kind}] = table.Add(w, path, kind)
		case n < 13:
			before := len(model)
			maps.DeleteFunc(model, func(m watch, _ bool) bool { return m.owner == w.Owner && m.path == path && m.kind&kinds != 0 })
			if want := len(model) < before; table.Has(w, path, kinds) != want || table.Remove(w, path, kinds) != want {
				t.Fatalf("step %d: Has or Remove is not %v", step, want)
			}
		case n < 14:
			table.Clear(w)
			maps.DeleteFunc(model, func(m watch, _ bool) bool { return m.owner == w.Owner })
		default:
			want := map[int]bool{}
			for m := range model {
				above := m.kind == Recursive && (m.path == "/" || strings.HasPrefix(path, m.path+"/"))
				if m.kind&kinds != 0 && (m.path == path || above) {
					if want[m.owner] = true; m.kind <= Child {
						delete(model, m)
					}
				}
			}
			got := table.Fire(nil, path, kinds)
			if slices.Sort(got); !slices.Equal(got, slices.Sorted(maps.Keys(want))) {
				t.Fatalf("step %d: Fire(%s, %04b) = %v, want %v", step, path, kinds, got, want)
			}
		}
		if table.Len() != len(model) || table.weight != len(model) {
			t.Fatalf("step %d: %d watches of weight %d, want %d", step, table.Len(), table.weight, len(model))
		}
	}
}

func TestAFullTableStillGivesEachItsShare(t *testing.T) {
	table := Table[int]{MaxEach: 3000, MaxTotal: 5000}
	for i, want := range []int{3000, 2000, fairShare} {
		w, n := &Watcher[int]{}, 0
		for table.Add(w, fmt.Sprint("/", n), Data) {
			n++
		}
		if n != want {
			t.Errorf("watcher %d got %d watches, want %d", i, n, want)
		}
	}
	if table.Add(&Watcher[int]{}, strings.Repeat("x", 256*fairShare), Data) {
		t.Error("a huge path counted as one watch")
	}
}

func BenchmarkAddAndFire(b *testing.B) {
	for _, n := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			paths := make([]string, n)
			for i := range paths {
				paths[i] = fmt.Sprint("/node-", i)
			}
			for b.Loop() {
				table, w, owners := Table[int]{MaxEach: n, MaxTotal: n}, &Watcher[int]{}, []int{}
				for _, p := range paths {
					table.Add(w, p, Data)
				}
				for _, p := range paths {
					owners = table.Fire(owners[:0], p, Any)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/watch")
		})
	}
}
