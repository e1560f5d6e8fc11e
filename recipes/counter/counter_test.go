package counter_test

import (
	"context"
	"errors"
	"fmt"
	"log"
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

func Example() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	stock := counter.New(c, "/stock/widgets")
	if err := stock.Set(ctx, 10); err != nil {
		log.Fatal(err)
	}
	left, err := stock.Add(ctx, -3)
	if errors.Is(err, client.ErrUnknownOutcome) {
		log.Fatal("the session ended, and the add may have been applied")
	} else if err != nil {
		log.Fatal("not applied: ", err)
	}
	fmt.Println(left)
	// Output: 7
}

func get(t *testing.T, n *counter.Counter) int64 {
	t.Helper()
	value, err := n.Get(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestConcurrentAddsEachSeeTheirOwnSum(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		shared := counter.New(e.Client(), "/a/n")
		sums := make([]int64, 100)
		var wg sync.WaitGroup
		for i, n := range []*counter.Counter{shared, shared, counter.New(e.Client(), "/a/n"), counter.New(e.Client(), "/a/n")} {
			wg.Go(func() {
				for j := range 25 {
					var err error
					if sums[25*i+j], err = n.Add(t.Context(), 1); err != nil {
						t.Error(err)
					}
				}
			})
		}
		wg.Wait()
		if slices.Sort(sums); len(slices.Compact(sums)) != 100 || get(t, shared) != 100 {
			t.Errorf("the sums were %v, and the counter is %d", sums, get(t, shared))
		}
		e.NoLeftovers("/a/n")
	})
}

func TestTheNodeHasCuratorsFormat(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		if _, err := counter.New(c, "/n").Add(ctx, -258); err != nil {
			t.Fatal(err)
		}
		e.AwaitChildren("/n", 0)
		data, _, err := c.Get(ctx, "/n")
		if string(data) != "\xff\xff\xff\xff\xff\xff\xfe\xfe" {
			t.Errorf("the node has % x, %v", data, err)
		}
	})
}

func TestCompareAndSwap(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		n := counter.New(e.Client(), "/n")
		for _, step := range []struct{ old, value, after int64 }{{1, 5, 0}, {0, 5, 5}, {0, 6, 5}, {5, -1, -1}} {
			swapped, err := n.CompareAndSwap(t.Context(), step.old, step.value)
			if err != nil || swapped != (step.after == step.value) || get(t, n) != step.after {
				t.Errorf("%+v gave %v, %v and left %d", step, swapped, err, get(t, n))
			}
		}
	})
}

func TestRefusalsLeaveTheNodeAlone(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		for i, test := range []struct {
			data  string
			delta int64
			want  error
		}{
			{"42", 1, counter.ErrNotCounter},
			{"\x7f\xff\xff\xff\xff\xff\xff\xff", 1, counter.ErrOverflow},
			{"\xff\xff\xff\xff\xff\xff\xff\xff", math.MinInt64, counter.ErrOverflow},
			{"\x7f\xff\xff\xff\xff\xff\xff\xff", 0, nil},
		} {
			path, _ := c.Create(ctx, fmt.Sprint("/", i), []byte(test.data))
			_, err := counter.New(c, path).Add(ctx, test.delta)
			if data, _, _ := c.Get(ctx, path); !errors.Is(err, test.want) || string(data) != test.data {
				t.Errorf("adding %d to %q gave %v and left %q, want %v", test.delta, test.data, err, data, test.want)
			}
		}
	})
}

func TestAddWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		n, ctx := counter.New(c, "/a/n"), s.Arm(c)
		var applied, unknown int64
		for _, delta := range []int64{1, 10} { // one creates the node, and one changes it
			switch _, err := n.Add(ctx, delta); {
			case err == nil:
				applied += delta
			case s.Expires() && errors.Is(err, client.ErrUnknownOutcome):
				unknown = delta
			case s.Fault != sdktest.Cancel || !errors.Is(err, context.Canceled):
				t.Fatal(err)
			}
		}
		if got := get(t, n); got != applied && got != applied+unknown {
			t.Errorf("the counter is %d, with %d applied and %d unknown", got, applied, unknown)
		}
		s.Disarm()
		s.NoLeftovers("/a/n")
	})
}

// Whether or not the write landed, the node then has the version and data that it would have made.
func TestAnAddIsToldFromARivalsEqualOne(t *testing.T) {
	for _, landed := range []bool{false, true} {
		t.Run(fmt.Sprint("landed=", landed), func(t *testing.T) {
			sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
				c, rival := e.Client(), counter.New(e.Client(), "/n")
				if err := rival.Set(t.Context(), 0); err != nil {
					t.Fatal(err)
				}
				at := e.Link(c).BeforeRequest
				if landed {
					at = e.Link(c).BeforeReply
				}
				at(2, func() {
					if _, err := rival.Add(t.Context(), 1); err != nil {
						t.Error(err)
					}
					e.Link(c).Cut()
				})
				sum, err := counter.New(c, "/n").Add(t.Context(), 1)
				if err != nil || (sum == 1) != landed || get(t, rival) != 2 {
					t.Errorf("Add gave %d, %v, and the counter is %d", sum, err, get(t, rival))
				}
			})
		})
	}
}

func TestAServerThatIsBehindGivesNoOldAnswer(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		leader := e.Server.Leader()
		behind := leader%3 + 1
		swapper, reader := counter.New(e.ClientOn(behind), "/n"), counter.New(e.ClientOn(behind), "/n")
		writer := counter.New(e.ClientOn(leader), "/n")
		e.Server.Isolate(behind)
		sdktest.Is(t, writer.Set(t.Context(), 5), nil)
		time.AfterFunc(time.Second, func() { e.Server.Rejoin(behind) })
		swap := sdktest.Go(func() (bool, error) { return swapper.CompareAndSwap(t.Context(), 5, 6) })
		if value, swapped := get(t, reader), sdktest.Must(swap.Wait())(t); value < 5 || !swapped {
			t.Errorf("after a Set of 5, Get gave %d and a swap from 5 gave %v", value, swapped)
		}
	})
}

func BenchmarkAdd(b *testing.B) {
	for _, writers := range []int{1, 9, 100} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			c, stop := sdktest.Connect()
			defer stop()
			var wg sync.WaitGroup
			for i := range writers {
				n := counter.New(c, "/n")
				wg.Go(func() {
					for j := i; j < b.N; j += writers {
						if _, err := n.Add(b.Context(), 1); err != nil {
							b.Error(err)
						}
					}
				})
			}
			wg.Wait()
		})
	}
}
