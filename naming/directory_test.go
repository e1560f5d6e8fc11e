package naming

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

// wantOwner checks the data of a name. An empty owner means that it is free.
func wantOwner(t *testing.T, d *Directory, name, owner string) {
	t.Helper()
	data, err := d.Lookup(t.Context(), name)
	if string(data) != owner || (owner == "") != errors.Is(err, ErrNotFound) {
		t.Errorf("%s has %q, %v; want %q", name, data, err, owner)
	}
}

// unsure reports whether err is the unknown outcome that only an expiry may cause.
func unsure(s *sdktest.Step, err error) bool {
	return s.Expires() && errors.Is(err, client.ErrUnknownOutcome)
}

func TestUniqueNamesAreNeverReused(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		d := New(e.Client(), "/names")
		next := func(prefix, want string) {
			t.Helper()
			if name, err := d.Unique(t.Context(), prefix, []byte("me")); name != want {
				t.Fatalf("got %q, %v; want %q", name, err, want)
			}
		}
		next("worker", "worker-0000000001")
		sdktest.Is(t, d.Release(t.Context(), "worker-0000000001"), nil)
		sdktest.Is(t, d.Reserve(t.Context(), "worker-0000000001", nil), client.ErrInvalidPath)
		_, err := d.Claim(t.Context(), "worker-0000000002", nil)
		sdktest.Is(t, err, client.ErrInvalidPath)
		sdktest.Must(d.client.Create(t.Context(), "/names/worker-0000000002", []byte("chosen")))(t)
		next("worker", "worker-0000000003")
		next("zone7", "zone7-0000000001")
		wantOwner(t, d, "worker-0000000002", "chosen")
		names, err := d.List(t.Context())
		if want := []string{"worker-0000000002", "worker-0000000003", "zone7-0000000001"}; !slices.Equal(names, want) {
			t.Errorf("listed %q, %v; want %q", names, err, want)
		}
	})
}

func TestOneOfManyGetsAName(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		var wg sync.WaitGroup
		winners := make(chan string, 8)
		for i := range 8 {
			d, me := New(e.Client(), "/names"), fmt.Sprint(i)
			wg.Go(func() {
				var err error
				if i%2 == 0 {
					err = d.Reserve(t.Context(), "alpha", []byte(me))
				} else {
					_, err = d.Claim(t.Context(), "alpha", []byte(me))
				}
				if err == nil {
					winners <- me
				} else {
					wantErr(t, "a loser", err, ErrTaken)
				}
			})
		}
		wg.Wait()
		if len(winners) != 1 {
			t.Fatalf("%d got the name", len(winners))
		}
		wantOwner(t, New(e.Client(), "/names"), "alpha", <-winners)
	})
}

func TestExpiryFreesAClaimedNameAndNotAReservedOne(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		mine, rival := New(c, "/names"), New(e.Client(), "/names")
		sdktest.Is(t, mine.Reserve(ctx, "kept", []byte("me")), nil)
		old, err := mine.Claim(ctx, "lent", []byte("me"))
		sdktest.Is(t, err, nil)
		wantErr(t, "release of a claimed name", rival.Release(ctx, "lent"), ErrTaken)

		e.Expire(c)
		<-old.Context().Done()
		wantOwner(t, rival, "kept", "me")
		h, err := rival.Claim(ctx, "lent", []byte("rival"))
		sdktest.Is(t, err, nil)
		if h.Token() <= old.Token() {
			t.Errorf("token %d follows %d", h.Token(), old.Token())
		}
		_, err = c.Txn(ctx, old.Guard())
		wantErr(t, "the old guard", err, client.ErrNoNode)
		sdktest.Is(t, old.Unlock(ctx), nil)
		wantOwner(t, rival, "lent", "rival")
	})
}

func TestUniqueWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), New(s.Client(), "/names")
		first, err := other.Unique(t.Context(), "worker", nil)
		sdktest.Is(t, err, nil)
		want := []string{first}
		name, err := New(c, "/names").Unique(s.Arm(c), "worker", []byte("me"))
		s.Disarm()
		s.NoEphemerals()
		if unsure(s, err) {
			return
		} else if !cancelled(t, s, err) {
			want = append(want, name)
		}
		if names, err := other.List(t.Context()); !slices.Equal(names, want) {
			t.Errorf("listed %q, %v; want %q", names, err, want)
		}
	})
}

func TestARunOfUniqueWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), New(s.Client(), "/names")
		d := New(c, "/names")
		want, doubts := []string{sdktest.Must(d.Unique(t.Context(), "worker", nil))(t)}, 0
		ctx := s.Arm(c)
		for range 3 {
			if name, err := d.Unique(ctx, "worker", nil); unsure(s, err) {
				doubts++
			} else if !cancelled(t, s, err) {
				want = append(want, name)
			}
			// A rival's names go at once, so that no number is refused for being in use.
			name := sdktest.Must(other.Unique(t.Context(), "worker", nil))(t)
			sdktest.Is(t, other.Release(t.Context(), name), nil)
			want = append(want, name)
		}
		s.Disarm()
		names := sdktest.Must(other.List(t.Context()))(t)
		mine := len(want) - 3
		if slices.Sort(want); len(slices.Compact(want)) != mine+3 || len(names) < mine || len(names) > mine+doubts {
			t.Errorf("gave %q with %d in doubt, and listed %q", want, doubts, names)
		}
	})
}

func TestANumberDrawnAheadDoesNotOutliveItsRunOrItsSequence(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		d := New(e.Client(), "/names")
		next := func(want ...int) {
			t.Helper()
			for _, n := range want {
				if name, err := d.Unique(t.Context(), "w", nil); name != fmt.Sprintf("w-%010d", n) {
					t.Fatalf("got %q, %v; want number %d", name, err, n)
				}
			}
		}
		next(1)
		time.Sleep(spareLife)
		next(2, 3) // a lone call draws nothing ahead
		time.Sleep(spareLife)
		next(5, 6)
		sdktest.Is(t, e.Bystander().DeleteAll(t.Context(), "/names"), nil)
		next(1, 2)
	})
}

// Both write the same data, so only the receipt can tell whose node it is.
func TestReserveWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), New(s.Client(), "/names")
		sdktest.Is(t, other.Reserve(t.Context(), "theirs", []byte("x")), nil)
		d, ctx := New(c, "/names"), s.Arm(c)
		if err := d.Reserve(ctx, "theirs", []byte("x")); err == nil {
			t.Error("reserved a name that was taken")
		} else if !errors.Is(err, ErrTaken) && !unsure(s, err) {
			cancelled(t, s, err)
		}
		err := d.Reserve(ctx, "mine", []byte("x"))
		s.Disarm()
		switch {
		case unsure(s, err):
		case cancelled(t, s, err):
			wantOwner(t, other, "mine", "")
		default:
			wantOwner(t, other, "mine", "x")
		}
		s.NoEphemerals()
	})
}

func TestReleaseWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), New(s.Client(), "/names")
		sdktest.Is(t, other.Reserve(t.Context(), "alpha", []byte("x")), nil)
		err := New(c, "/names").Release(s.Arm(c), "alpha")
		s.Disarm()
		switch {
		case unsure(s, err):
		case cancelled(t, s, err):
			wantOwner(t, other, "alpha", "x")
		default:
			wantOwner(t, other, "alpha", "")
		}
		s.NoEphemerals()
	})
}

func TestAReleaseWhoseReplyIsLostSparesTheNextOwner(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		d, rival := New(c, "/names"), New(e.Client(), "/names")
		sdktest.Is(t, rival.Reserve(ctx, "alpha", []byte("first")), nil)
		e.Link(c).BeforeReply(1, func() {
			wantErr(t, "the rival", rival.Reserve(ctx, "alpha", []byte("rival")), nil)
			e.Link(c).Cut()
		})
		sdktest.Is(t, d.Release(ctx, "alpha"), nil)
		wantOwner(t, d, "alpha", "rival")
	})
}

func TestClaimWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), New(s.Client(), "/names")
		ctx := s.Arm(c)
		h, err := New(c, "/names").Claim(ctx, "alpha", []byte("me"))
		if !cancelled(t, s, err) {
			if !s.Expires() {
				wantOwner(t, other, "alpha", "me")
			}
			cancelled(t, s, h.Unlock(ctx))
		}
		s.Disarm()
		s.NoEphemerals()
	})
}

func TestDirectoryRefusesBadNames(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		d := New(c, "/names")
		for _, name := range []string{"", ".claims", "..", "a/b", "../up", "nul\x00"} {
			_, err := d.Unique(ctx, name, nil)
			wantErr(t, "unique "+name, err, client.ErrInvalidPath)
			_, err = d.Claim(ctx, name, nil)
			wantErr(t, "claim "+name, err, client.ErrInvalidPath)
			wantErr(t, "reserve "+name, d.Reserve(ctx, name, nil), client.ErrInvalidPath)
			wantErr(t, "release "+name, d.Release(ctx, name), client.ErrInvalidPath)
		}
		wantErr(t, "no path", New(c, "").Reserve(ctx, "a", nil), client.ErrInvalidPath)
		wantErr(t, "large data", d.Reserve(ctx, "a", make([]byte, 2<<20)), client.ErrTooLarge)
		wantErr(t, "a free name", d.Release(ctx, "a"), ErrNotFound)
		e.NoLeftovers()
	})
}

func TestLookupOnAServerThatIsBehindSeesTheOwner(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		leader := e.Server.Leader()
		behind := leader%3 + 1
		reader, writer := New(e.ClientOn(behind), "/names"), New(e.ClientOn(leader), "/names")
		e.Server.Isolate(behind)
		sdktest.Is(t, writer.Reserve(t.Context(), "alpha", []byte("me")), nil)
		time.AfterFunc(time.Second, func() { e.Server.Rejoin(behind) })
		wantOwner(t, reader, "alpha", "me")
	})
}

func TestRoundTrips(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		const trip = 10 * time.Millisecond
		c, ctx := e.Client(), t.Context()
		d, slots, blocks := New(c, "/names"), NewSlots(c, "/slots", 2), NewBlocks(c, "/ids", 1)
		e.Link(c).SetDelay(trip)
		for _, test := range []struct {
			name  string
			trips time.Duration
			call  func(name string)
		}{
			{"unique", 2, func(string) { sdktest.Must(d.Unique(ctx, "w", nil))(t) }},
			{"unique in a run", 1, func(string) { sdktest.Must(d.Unique(ctx, "w", nil))(t) }},
			{"reserve", 1, func(name string) { sdktest.Is(t, d.Reserve(ctx, name, nil), nil) }},
			{"claim", 1, func(name string) { sdktest.Must(d.Claim(ctx, name, nil))(t) }},
			{"slot", 2, func(string) { sdktest.Must(slots.Lock(ctx, nil))(t) }},
			{"block", 2, func(string) { sdktest.Must(blocks.Next(ctx))(t) }},
		} {
			test.call(test.name + "-first")
			start := time.Now()
			if test.call(test.name); time.Since(start)/trip != test.trips {
				t.Errorf("%s took %d round trips, want %d", test.name, time.Since(start)/trip, test.trips)
			}
		}
	})
}

func TestALateReleaseSparesAClaim(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		rival := New(e.Client(), "/names")
		sdktest.Is(t, rival.Reserve(ctx, "alpha", []byte("first")), nil)
		e.Link(c).BeforeTxn(func() {
			wantErr(t, "the rival's Release", rival.Release(ctx, "alpha"), nil)
			_, err := rival.Claim(ctx, "alpha", []byte("rival"))
			wantErr(t, "the rival's Claim", err, nil)
		})
		sdktest.Is(t, New(c, "/names").Release(ctx, "alpha"), ErrTaken)
		wantOwner(t, rival, "alpha", "rival")
	})
}
