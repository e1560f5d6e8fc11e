package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

func trial(rows string, entrants ...entrant) settings {
	return settings{rows: regexp.MustCompile(rows), period: 20 * time.Millisecond, rounds: 1, shrink: 100, entrants: entrants}
}

func checkFigures(t *testing.T, s settings) []result {
	results, err := s.run(t.Context(), io.Discard)
	if err != nil || len(results) == 0 {
		t.Fatalf("%d rows, error %v", len(results), err)
	}
	for _, r := range results {
		for _, e := range s.entrants {
			if r.measure(e) != nil && r.median(e) <= 0 {
				t.Errorf("%s has no figure for %s", r.name, e)
			}
		}
	}
	return results
}

func TestEveryRowRunsOnPaddock(t *testing.T) { checkFigures(t, trial("", paddock)) }

func TestThePeersRunAndAreCharted(t *testing.T) {
	results := checkFigures(t, trial("Lock and unlock alone", allEntrants...))
	file := filepath.Join(t.TempDir(), "chart.svg")
	if err := drawChart(file, results); err != nil {
		t.Fatal(err)
	}
	if svg, err := os.ReadFile(file); err != nil || !strings.Contains(string(svg), ">"+format(results[0].ratio(), "x")+"<") {
		t.Errorf("the chart lacks the ratio (%v):\n%s", err, svg)
	}
}

func TestARowShowsMediansAndMisses(t *testing.T) {
	for want, r := range map[string]result{
		"| a | 20.1k/s | 10k/s | 2.01x | 2x |\n":              {row{name: "a", unit: perSecond, target: 2}, map[entrant][]float64{paddock: {1, 20_123, 99_000}, zooKeeper: {10_000}}},
		"| b | 0.5 ms | 0.6 ms | 1.2x | 1.25x **missed** |\n": {row{name: "b", unit: millis, target: 1.25}, map[entrant][]float64{paddock: {0.5}, zooKeeper: {0.6}}},
		"| c | 2 ms | 1 ms | 0.5x | **missed** |\n":           {row{name: "c", unit: millis}, map[entrant][]float64{paddock: {2}, zooKeeper: {1}}},
	} {
		var got strings.Builder
		if r.print(&got, table{}); got.String() != want {
			t.Errorf("got %q, want %q", got.String(), want)
		}
	}
}
