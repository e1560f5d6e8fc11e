package naming

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

func takeSlot(t *testing.T, p *Slots, want int) *Slot {
	t.Helper()
	slot, err := p.Lock(t.Context(), nil)
	sdktest.Is(t, err, nil)
	if slot.Number != want {
		t.Fatalf("got slot %d, want %d", slot.Number, want)
	}
	return slot
}

func TestSlotsGiveTheLowestFreeNumber(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		slots := make([]*Slot, 12)
		pools := []*Slots{NewSlots(e.Client(), "/slots", 12), NewSlots(e.Client(), "/slots", 12)}
		var wg sync.WaitGroup
		for i := range slots {
			wg.Go(func() {
				slot, err := pools[i%2].TryLock(t.Context(), nil)
				if wantErr(t, "with slots free", err, nil); err == nil {
					slots[slot.Number] = slot
				}
			})
		}
		if wg.Wait(); slices.Contains(slots, nil) {
			t.Fatalf("a number was given twice: %v", slots)
		}
		_, err := pools[0].TryLock(t.Context(), nil)
		wantErr(t, "with all held", err, ErrLocked)
		sdktest.Is(t, slots[10].Unlock(t.Context()), nil)
		sdktest.Is(t, slots[2].Unlock(t.Context()), nil)
		takeSlot(t, pools[0], 2)
		takeSlot(t, pools[1], 10)

		_, err = NewSlots(e.Client(), "/slots", 0).Lock(t.Context(), nil)
		wantErr(t, "with no slots", err, client.ErrBadArguments)
	})
}

func TestACutOffHolderStopsBeforeItsSlotPassesOn(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		old := takeSlot(t, NewSlots(c, "/slots", 1), 0)
		e.Link(c).Partition()
		next := takeSlot(t, NewSlots(e.Client(), "/slots", 1), 0)
		if old.Context().Err() == nil || next.Token() <= old.Token() {
			t.Errorf("the old hold has %v and token %d, the new one %d", old.Context().Err(), old.Token(), next.Token())
		}
		e.Link(c).Heal()
		sdktest.Is(t, old.Unlock(t.Context()), nil)
		_, err := NewSlots(c, "/slots", 1).TryLock(t.Context(), nil)
		wantErr(t, "after the old holder's Unlock", err, ErrLocked)
	})
}

func TestDeletingASlotsNodeEndsItsHold(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		slot := takeSlot(t, NewSlots(e.Client(), "/slots", 4), 0)
		sdktest.Is(t, e.Client().Delete(t.Context(), "/slots/0", client.AnyVersion), nil)
		<-slot.Context().Done()
		wantErr(t, "the cause", context.Cause(slot.Context()), recipes.ErrNodeDeleted)
		sdktest.Is(t, slot.Unlock(t.Context()), nil)
		e.NoEphemerals()
	})
}

func TestWaitingForASlotWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), NewSlots(s.Client(), "/slots", 2)
		kept, freed := takeSlot(t, other, 0), takeSlot(t, other, 1)
		ctx, done := s.Arm(c), make(chan struct{})
		var slot *Slot
		var err error
		go func() {
			defer close(done)
			slot, err = NewSlots(c, "/slots", 2).Lock(ctx, nil)
		}()
		s.Eventually(func() error { // it has read the list twice, and watches it
			if len(s.Link(c).Requests()) < 4 && ctx.Err() == nil {
				return ErrLocked
			}
			return nil
		})
		sdktest.Is(t, freed.Unlock(t.Context()), nil)
		<-done
		if !cancelled(t, s, err) {
			if slot.Number != 1 || slot.Token() <= freed.Token() {
				t.Errorf("got slot %d with token %d, after %d", slot.Number, slot.Token(), freed.Token())
			}
			cancelled(t, s, slot.Unlock(ctx))
		}
		s.Disarm()
		sdktest.Is(t, kept.Unlock(t.Context()), nil)
		s.NoEphemerals()
	})
}

// If each loser tried again at once, there would be 20,000 claims.
func TestACrowdTakesItsSlotsInFewTries(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		const crowd = 200
		c := e.Client()
		pool := NewSlots(c, "/slots", crowd+1)
		takeSlot(t, pool, 0)
		e.Link(c).SetDelay(time.Millisecond)
		start := time.Now()
		var wg sync.WaitGroup
		for range crowd {
			wg.Go(func() {
				_, err := pool.TryLock(t.Context(), nil)
				wantErr(t, "with slots free", err, nil)
			})
		}
		wg.Wait()
		claims := 0
		for _, r := range e.Link(c).Requests() {
			if r.Op == wire.OpMulti {
				claims++
			}
		}
		if t.Logf("%d claims in %v", claims, time.Since(start)); claims > 20*crowd {
			t.Error("too many claims")
		}
	})
}
