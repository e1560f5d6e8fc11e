package naming

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes/counter"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

func wantErr(t *testing.T, what string, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("%s: %v, want %v", what, err, want)
	}
}

// cancelled reports whether err is that of the step's cancellation, and fails the test on any other.
func cancelled(t *testing.T, s *sdktest.Step, err error) bool {
	t.Helper()
	if s.Fault == sdktest.Cancel && errors.Is(err, context.Canceled) {
		return true
	}
	sdktest.Is(t, err, nil)
	return false
}

type source interface {
	Next(context.Context) (int64, error)
}

// drawAll draws from all sources at once, and returns the ids in order. Each
// source's own must rise, and none may come twice.
func drawAll(t *testing.T, each int, sources ...source) []int64 {
	t.Helper()
	drawn := make([][]int64, len(sources))
	var wg sync.WaitGroup
	for i, src := range sources {
		wg.Go(func() {
			for range each {
				id, err := src.Next(t.Context())
				if err != nil {
					t.Error(err)
					return
				}
				drawn[i] = append(drawn[i], id)
			}
			if !slices.IsSorted(drawn[i]) {
				t.Errorf("ids fell: %v", drawn[i])
			}
		})
	}
	wg.Wait()
	all := slices.Sorted(slices.Values(slices.Concat(drawn...)))
	if unique := len(slices.Compact(slices.Clone(all))); unique != each*len(sources) {
		t.Fatalf("%d different ids, want %d", unique, each*len(sources))
	}
	return all
}

func TestSequenceCountsFromOneAndLeavesOneNode(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		_, err := c.Create(t.Context(), "/ids", []byte("mine"))
		sdktest.Is(t, err, nil)
		shared := NewSequence(c, "/ids")
		ids := drawAll(t, 50, shared, shared, NewSequence(e.Client(), "/ids"), NewSequence(e.Client(), "/ids"))
		if ids[0] != 1 || ids[199] != 200 {
			t.Errorf("ids run from %d to %d, want 1 to 200", ids[0], ids[199])
		}
		e.NoLeftovers("/ids/.sequence")
		if data, _, _ := c.Get(t.Context(), "/ids"); string(data) != "mine" {
			t.Errorf("the path's own data became %q", data)
		}
	})
}

func TestSequenceTakesOneRoundTripHoweverManyDraw(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		q := NewSequence(c, "/ids")
		drawAll(t, 1, q)
		e.Link(c).SetDelay(10 * time.Millisecond)
		start, before := time.Now(), len(e.Link(c).Requests())
		drawAll(t, 5, slices.Repeat([]source{q}, 20)...)
		if trips, sent := time.Since(start)/(10*time.Millisecond), len(e.Link(c).Requests())-before; trips != 5 || sent != 100 {
			t.Errorf("20 goroutines drew 5 ids each in %d round trips and %d requests", trips, sent)
		}
	})
}

func TestSequenceGoesOnPastTheVersionsOfANode(t *testing.T) {
	q := NewSequence(nil, "/ids")
	for _, want := range []int64{1, math.MaxInt32, 1 << 31, 1<<32 - 1, 1 << 32, 1<<32 + 1, 1<<60 + 5} {
		for late := range min(want>>30, 3) + 1 { // children that are due and not yet made
			stat := client.Stat{Version: int32(want), Cversion: int32(want>>30 - late)}
			if got := q.widen(stat); got != want {
				t.Errorf("version %d with %d children gives %d, want %d", stat.Version, stat.Cversion, got, want)
			}
		}
	}

	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		var sources []source
		for range 3 {
			q := NewSequence(e.Client(), "/ids")
			q.lap = 32
			sources = append(sources, q)
		}
		if ids := drawAll(t, 100, sources...); ids[299] != 300 {
			t.Errorf("the last id is %d, want 300", ids[299])
		}
	})
}

func TestIDsRiseWithAFaultAtEveryStep(t *testing.T) {
	for name, open := range map[string]func(*client.Client) source{
		"sequence": func(c *client.Client) source {
			q := NewSequence(c, "/ids")
			q.lap = 8
			return q
		},
		"blocks": func(c *client.Client) source { return NewBlocks(c, "/ids", 1) },
	} {
		t.Run(name, func(t *testing.T) {
			sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
				c := s.Client()
				mine, other := open(c), open(s.Client())
				ctx, last := s.Arm(c), int64(0)
				for i, src := range []source{mine, other, other, mine, other, other, other, other, other, other} {
					if src == other {
						ctx = t.Context()
					}
					id, err := src.Next(ctx)
					if cancelled(t, s, err) {
						continue
					} else if id <= last {
						t.Errorf("draw %d gave %d after %d", i, id, last)
					}
					last = id
				}
				s.Disarm()
				s.NoEphemerals()
			})
		})
	}
}

func TestBlocksOfDifferentSizesNeverOverlap(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		shared := NewBlocks(c, "/ids", 100)
		ids := drawAll(t, 1000, shared, shared, shared, NewBlocks(e.Client(), "/ids", 250), NewBlocks(e.Client(), "/ids", 125))
		if ids[0] != 1 || ids[4999] != 5000 {
			t.Errorf("ids run from %d to %d, want 1 to 5000 with no block wasted", ids[0], ids[4999])
		}
	})
}

func TestBlocksServeThroughAnOutageUntilUsedUp(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		b := NewBlocks(c, "/ids", 10)
		drawAll(t, 1, b)
		e.Link(c).Partition()
		e.Expire(c)
		drawAll(t, 9, b)
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_, err := b.Next(ctx)
		wantErr(t, "past the block", err, context.DeadlineExceeded)
		e.Link(c).Heal()
		if ids := drawAll(t, 1, b); ids[0] != 11 {
			t.Errorf("after the outage got %d, want 11", ids[0])
		}
	})
}

func TestIDsRefuseBadInput(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, closed := e.Client(), e.Client()
		closed.Close()
		sdktest.Is(t, counter.New(c, "/full").Set(t.Context(), math.MaxInt64-5), nil)
		sdktest.Is(t, counter.New(c, "/negative").Set(t.Context(), -5), nil)
		for _, test := range []struct {
			name string
			src  source
			want error
		}{
			{"no path", NewSequence(c, ""), client.ErrInvalidPath},
			{"relative path", NewBlocks(c, "ids", 10), client.ErrInvalidPath},
			{"empty blocks", NewBlocks(c, "/ids", 0), client.ErrBadArguments},
			{"used up", NewBlocks(c, "/full", 10), counter.ErrOverflow},
			{"negative", NewBlocks(c, "/negative", 10), client.ErrBadArguments},
			{"closed client", NewSequence(closed, "/ids"), client.ErrClosed},
		} {
			_, err := test.src.Next(t.Context())
			wantErr(t, test.name, err, test.want)
		}
	})
}

func benchmarkIDs(b *testing.B, open func(*client.Client) source) {
	c, stop := sdktest.Connect()
	defer stop()
	src := open(c)
	for b.Loop() {
		if _, err := src.Next(b.Context()); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkSequence(b *testing.B) {
	benchmarkIDs(b, func(c *client.Client) source { return NewSequence(c, "/ids") })
}

func BenchmarkBlocks(b *testing.B) {
	benchmarkIDs(b, func(c *client.Client) source { return NewBlocks(c, "/ids", 100_000) })
}
