package sim

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/paddock-zk/paddock/internal/trial"
)

var (
	schedules = flag.Int("schedules", 100, "how many schedules to run")
	first     = flag.Uint64("first", 1, "the seed of the first schedule")
	most      = flag.Int("faults", 10, "the most faults in one schedule")
	history   = flag.Bool("history", false, "with -v, print the history of schedules that pass too")
)

const (
	root        = "/trial"
	stormLength = 4 * time.Second
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestSchedules(t *testing.T) {
	rounds := map[string]int{}
	for i := range uint64(*schedules) {
		seed := *first + i
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			var record *trial.Trial
			// The bubble panics if a goroutine is left over.
			synctest.Test(t, func(t *testing.T) { record = simulate(t, seed) })
			if err := record.Check(); err != nil || t.Failed() {
				t.Fatalf("seed %d: %v\n\nhistory:\n%s", seed, err, record.History())
			} else if *history {
				t.Log(record.History())
			}
			for name, n := range record.Rounds() {
				rounds[name] += n
			}
		})
	}
	t.Logf("%d schedules from seed %d; rounds completed: %v", *schedules, *first, rounds)
}

// simulate runs one schedule: faults first, and then healing and a demand for progress.
func simulate(t *testing.T, seed uint64) *trial.Trial {
	rng := rand.New(rand.NewPCG(seed, 0))
	w := newWorld(rng)
	defer w.close()
	ctx, cancel := context.WithTimeout(t.Context(), recovery)
	defer cancel()
	err := w.populate(ctx)
	if err == nil {
		err = w.trial.Start(t.Context(), trial.Config{Seed: seed, Clients: w.clients, Root: root, Pace: 250 * time.Millisecond})
	}
	if err != nil {
		t.Errorf("before any fault: %v", err)
		return w.trial
	}
	stop := w.watchOver()
	w.storm(rng, *most-rng.IntN(1+*most*7/10), stormLength)
	w.trial.Note("HEALED")
	ctx, cancel = context.WithTimeout(t.Context(), recovery)
	defer cancel()
	w.trial.Finish(ctx)
	stop()
	w.checkAtRest(t.Context())
	return w.trial
}
