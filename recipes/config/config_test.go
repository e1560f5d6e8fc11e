package config_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes/config"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

func Example() {
	c, stop := sdktest.Connect()
	defer stop()
	ctx := context.Background()

	type Limits struct{ Rate, Burst int }
	limits := config.New(c, "/config/limits", Limits{Rate: 100, Burst: 10})
	defer limits.Close()
	if err := limits.Wait(ctx); err != nil {
		log.Fatal(err)
	}
	fmt.Println(limits.Get())

	err := limits.Update(ctx, func(l Limits) (Limits, error) {
		l.Rate *= 2
		return l, nil
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(limits.Get())
	// Output:
	// {100 10}
	// {200 10}
}

func await(e *sdktest.Env, v *config.Value[int], want int) {
	e.Eventually(func() error {
		if got := v.Get(); got != want {
			return fmt.Errorf("the value is %d, want %d", got, want)
		}
		return nil
	})
}

var errNegative = errors.New("negative")

func notNegative(n int) error {
	if n < 0 {
		return errNegative
	}
	return nil
}

func increment(n int) (int, error) { return n + 1, nil }

func TestABadValueIsReportedAndTheLastGoodOneStays(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		ctx, writer := t.Context(), e.Client()
		v := config.New(e.Client(), "/n", 7, config.WithCheck(notNegative))
		write := func(data string) client.Op { return client.SetOp("/n", []byte(data), client.AnyVersion) }
		steps := []struct {
			value int
			err   error
			next  client.Op
		}{
			{7, nil, client.CreateOp("/n", []byte("1"))},
			{1, nil, write("{oops")},
			{1, config.ErrInvalid, write("-5")},
			{1, errNegative, write("2")},
			{2, nil, client.DeleteOp("/n", client.AnyVersion)},
			{7, nil, client.SyncOp()},
			{7, config.ErrClosed, client.SyncOp()},
		}
		for value, err := range v.Observe(ctx) {
			step := steps[0]
			if value != step.value || v.Get() != value || !errors.Is(err, step.err) || !errors.Is(v.Err(), step.err) {
				t.Fatalf("got %d, %v; want %d, %v", value, err, step.value, step.err)
			}
			sdktest.Is(t, writer.Batch(ctx, step.next)[0].Err, nil)
			if steps = steps[1:]; len(steps) == 1 {
				v.Close()
			}
		}
		if len(steps) > 0 {
			t.Errorf("the changes ended before %+v", steps[0])
		}
	})
}

func TestOnlySetRepairsABadValue(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		_, err := c.Create(ctx, "/n", []byte("{oops"))
		sdktest.Is(t, err, nil)
		v := config.New(c, "/n", 7, config.WithCheck(notNegative))
		sdktest.Is(t, v.Wait(ctx), config.ErrInvalid)
		sdktest.Is(t, v.Update(ctx, increment), config.ErrInvalid)
		sdktest.Is(t, v.Set(ctx, -1), errNegative)
		if data, _, _ := c.Get(ctx, "/n"); string(data) != "{oops" || v.Get() != 7 {
			t.Errorf("the node has %q, and the value is %d", data, v.Get())
		}
		sdktest.Is(t, v.Set(ctx, 3), nil)
		sdktest.Is(t, v.Update(ctx, func(int) (int, error) { return 9, errNegative }), errNegative)
		if v.Get() != 3 || v.Err() != nil {
			t.Errorf("after Set the value is %d, %v", v.Get(), v.Err())
		}
	})
}

func TestUpdatesAreNotLostAndAreSeenAtOnce(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		var wg sync.WaitGroup
		for range 3 {
			v := config.New(e.Client(), "/a/n", 0)
			wg.Go(func() {
				for range 20 {
					var wrote int
					err := v.Update(t.Context(), func(n int) (int, error) {
						wrote = n + 1
						return wrote, nil
					})
					if got := v.Get(); err != nil || got < wrote {
						t.Errorf("wrote %d, %v, and then read %d", wrote, err, got)
					}
				}
			})
		}
		wg.Wait()
		await(e, config.New(e.Client(), "/a/n", 0), 60)
	})
}

func TestUpdateDoesNotTouchTheSharedValue(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		v := config.New(e.Client(), "/list", []int{1})
		for range 2 { // the fallback, and then a stored value
			shared := v.Get()
			before := slices.Clone(shared)
			sdktest.Is(t, v.Update(t.Context(), func(list []int) ([]int, error) {
				list[0]++
				return list, nil
			}), nil)
			if shared[0] != before[0] || v.Get()[0] != before[0]+1 {
				t.Errorf("a reader's %v became %v, and the value is %v", before, shared, v.Get())
			}
		}
	})
}

func TestACodecSetsTheStoredForm(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		v := config.New(c, "/n", int64(0), config.WithCodec(
			func(n int64) ([]byte, error) { return strconv.AppendInt(nil, n, 16), nil },
			func(data []byte) (int64, error) { return strconv.ParseInt(string(data), 16, 64) }))
		sdktest.Is(t, v.Set(t.Context(), 255), nil)
		if data, _, err := c.Get(t.Context(), "/n"); string(data) != "ff" || v.Get() != 255 {
			t.Errorf("the node has %q, %v, and the value is %d", data, err, v.Get())
		}
	})
}

func TestTheValueStaysOfflineAndCatchesUp(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, writer := e.Client(), config.New(e.Client(), "/n", 0)
		v := config.New(c, "/n", 0)
		sdktest.Is(t, v.Wait(t.Context()), nil)
		for n, expire := range []bool{false, true} {
			if e.Link(c).Partition(); expire {
				e.Expire(c)
			}
			sdktest.Is(t, writer.Set(t.Context(), n+1), nil)
			if v.Get() != n || v.Err() != nil {
				t.Errorf("offline the value is %d, %v; want %d", v.Get(), v.Err(), n)
			}
			e.Link(c).Cut()
			e.Link(c).Heal()
			await(e, v, n+1)
		}
		c.Close()
		sdktest.Is(t, v.Err(), client.ErrClosed)
		sdktest.Is(t, config.New(c, "/n", 0).Wait(t.Context()), client.ErrClosed)
		sdktest.Is(t, config.New(e.Client(), "n", 0).Wait(t.Context()), client.ErrInvalidPath)
	})
}

func TestUpdateWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), config.New(s.Client(), "/n", 0)
		sdktest.Is(t, other.Set(t.Context(), 10), nil)
		ctx := s.Arm(c)
		v := config.New(c, "/n", 0)
		err := v.Wait(ctx)
		if err == nil {
			err = v.Update(ctx, increment)
		}
		s.Disarm()
		allowed := []int{11}
		switch {
		case s.Expires() && errors.Is(err, client.ErrUnknownOutcome):
			allowed = []int{10, 11}
		case s.Fault == sdktest.Cancel && errors.Is(err, context.Canceled):
			allowed = []int{10}
		default:
			sdktest.Is(t, err, nil)
		}
		sdktest.Is(t, other.Update(t.Context(), func(n int) (int, error) { return 2 * n, nil }), nil)
		if !slices.Contains(allowed, other.Get()/2) {
			t.Errorf("Update gave %v and left %d", err, other.Get()/2)
		}
		await(s.Env, v, other.Get())
		s.NoLeftovers("/n")
	})
}

func TestSetIsAppliedOnceAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		v := config.New(c, "/a/n", 0)
		sdktest.Is(t, v.Wait(t.Context()), nil)
		ctx := s.Arm(c)
		var applied, unknown int32
		for _, n := range []int{1, 2} { // one creates the node, and one changes it
			switch err := v.Set(ctx, n); {
			case err == nil:
				if applied++; v.Get() != n && ctx.Err() == nil {
					t.Errorf("after a Set of %d the value is %d", n, v.Get())
				}
			case s.Expires() && errors.Is(err, client.ErrUnknownOutcome):
				unknown++
			case s.Fault != sdktest.Cancel || !errors.Is(err, context.Canceled):
				t.Fatal(err)
			}
		}
		s.Disarm()
		s.NoLeftovers("/a/n")
		node := s.Bystander().ReadLatest(t.Context(), client.StatOp("/a/n"))
		writes := node.Stat.Version + 1
		if node.Err != nil {
			writes = 0
		}
		if writes < applied || writes > applied+unknown {
			t.Errorf("the node was written %d times, with %d applied and %d unknown", writes, applied, unknown)
		}
	})
}

func TestASetWhoseReplyIsLostSparesALaterOne(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, rival := e.Client(), config.New(e.Client(), "/n", 0)
		sdktest.Is(t, rival.Set(t.Context(), 1), nil)
		v := config.New(c, "/n", 0)
		sdktest.Is(t, v.Wait(t.Context()), nil)
		e.Link(c).BeforeReply(1, func() {
			_ = rival.Set(t.Context(), 3)
			e.Link(c).Cut()
		})
		sdktest.Is(t, v.Set(t.Context(), 2), nil)
		if data, _, err := c.Get(t.Context(), "/n"); string(data) != "3" {
			t.Errorf("the node has %q, %v; want the rival's 3", data, err)
		}
	})
}

func TestSetIsOneWriteAndTheWatchsRead(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		v := config.New(c, "/n", 0)
		sdktest.Is(t, v.Set(t.Context(), 1), nil)
		time.Sleep(time.Second)
		e.Link(c).SetDelay(time.Millisecond)
		start := time.Now()
		if sdktest.Is(t, v.Set(t.Context(), 2), nil); time.Since(start) != 2*time.Millisecond {
			t.Errorf("at 1ms a trip, Set took %v", time.Since(start))
		}
		sdktest.Is(t, c.Delete(t.Context(), "/n", client.AnyVersion), nil) // the receipt goes first
	})
}

func TestSetReturnsThoughItsNodeIsDeletedAtOnce(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		v := config.New(c, "/n", 7)
		sdktest.Is(t, v.Set(t.Context(), 1), nil)
		time.Sleep(time.Second)
		e.Link(c).BeforeRequest(2, func() { _ = e.Bystander().DeleteAll(t.Context(), "/n") })
		if sdktest.Is(t, v.Set(t.Context(), 2), nil); v.Get() != 7 {
			t.Errorf("the value is %d, want the fallback", v.Get())
		}
	})
}
