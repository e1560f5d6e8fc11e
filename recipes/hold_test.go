package recipes_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes"
)

// checkOnce checks that a create under /out happened as often as err says.
func checkOnce(t *testing.T, s *sdktest.Step, err error) {
	t.Helper()
	s.Disarm()
	switch {
	case err == nil:
		s.AwaitChildren("/out", 1)
	case s.Expires() && errors.Is(err, client.ErrUnknownOutcome):
	case s.Expires() && errors.Is(err, client.ErrSessionLost), s.Fault == sdktest.Cancel && errors.Is(err, context.Canceled):
		s.AwaitChildren("/out", 0)
	default:
		t.Fatal(err)
	}
	s.NoEphemerals()
}

var output = client.CreateOp("/out/n-", nil, client.Sequential, client.Parents)

func TestFinishAppliesItsOpsOnce(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		h := acquire(t, c)
		err := h.Finish(s.Arm(c), output)
		if h.Finish(t.Context(), output) == nil {
			t.Error("the hold was finished twice")
		}
		checkOnce(t, s, err)
	})
}

func TestCommitAppliesItsOpsOnce(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		zxid, err := recipes.Commit(s.Arm(c), session(t, c), "/receipts", output)
		if checkOnce(t, s, err); err == nil && read(t, c, "/out").Stat.Pzxid != zxid {
			t.Errorf("the zxid %d is not the transaction's", zxid)
		}
	})
}

func TestAReleasedHoldCannotBeFinished(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		h := acquire(t, c)
		e.Link(c).Partition()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		sdktest.Is(t, h.Unlock(ctx), context.DeadlineExceeded)
		// With both replies lost, the missing node would pass for the mark of a commit.
		time.AfterFunc(time.Millisecond, func() { e.Link(c).DropNextReply(); e.Link(c).Heal() })
		sdktest.Is(t, h.Finish(t.Context(), output), recipes.ErrReleased)
		e.NoLeftovers("/line")
	})
}

func TestAHoldCanBeReleasedWithAContextThatEndsWithIt(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		h := acquire(t, c)
		sdktest.Is(t, h.Unlock(h.Context()), nil)
		sdktest.Is(t, acquire(t, c).Do(t.Context(), func(ctx context.Context, h *recipes.Hold) error {
			ctx, cancel := context.WithTimeout(ctx, time.Hour)
			defer cancel()
			return h.Unlock(ctx)
		}), nil)
		e.NoEphemerals()
	})
}

func TestSetChangesTheDataOnlyWhileTheHoldStands(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		s := sdktest.Must(c.Session(ctx))(t)
		h := sdktest.Must(recipes.Claim(ctx, s, "/name", "/claims", nil))(t)
		sdktest.Is(t, h.Set(ctx, []byte("mine")), nil)
		companion := sdktest.Must(c.Txn(ctx, h.Guard()))(t)[0].Path
		sdktest.Is(t, c.Delete(ctx, companion, client.AnyVersion), nil)
		sdktest.Is(t, h.Set(ctx, []byte("late")), client.ErrGuardFailed)
		if data, _, err := c.Get(ctx, "/name"); string(data) != "mine" {
			t.Errorf("the node has %q, %v", data, err)
		}
		sdktest.Is(t, h.Unlock(ctx), nil)
		sdktest.Is(t, h.Set(ctx, nil), recipes.ErrReleased)
	})
}

func TestAFailedGuardDiffersFromAMissingNode(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		h := acquire(t, c)
		_, err := c.Txn(ctx, h.Guard(), client.CheckOp("/missing", client.AnyVersion))
		if sdktest.Is(t, err, client.ErrNoNode); errors.Is(err, client.ErrGuardFailed) {
			t.Errorf("the hold stands, and the error is %v", err)
		}
		e.Expire(c)
		_, err = c.Txn(ctx, client.CreateOp("/new", nil), h.Guard())
		sdktest.Is(t, err, client.ErrGuardFailed)
		sdktest.Is(t, err, client.ErrNoNode)
		sdktest.Is(t, c.Batch(ctx, client.TxnOp(h.Guard()))[0].Err, client.ErrGuardFailed)
	})
}

func TestFinishTellsItsOwnMissingNodeFromAnother(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		err := acquire(t, c).Finish(ctx, client.DeleteOp("/missing", client.AnyVersion))
		if sdktest.Is(t, err, client.ErrNoNode); errors.Is(err, client.ErrGuardFailed) {
			t.Errorf("the hold stood, and the error is %v", err)
		}
		h := acquire(t, c)
		sdktest.Is(t, c.Delete(ctx, h.Path(), client.AnyVersion), nil)
		sdktest.Is(t, h.Finish(ctx), client.ErrGuardFailed)
	})
}

func TestAHolderHearsARequestToRelease(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		h := acquire(t, e.Client())
		sdktest.Is(t, recipes.Revoke(t.Context(), e.Client(), h.Path()), nil)
		<-h.Revoked()
		sdktest.Is(t, context.Cause(h.Context()), nil)
	})
}

func TestAClaimIsHeldOrLeavesNothing(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		ctx := s.Arm(c)
		h, err := recipes.Claim(ctx, session(t, c), "/names/a", "/claims", nil)
		if err == nil {
			err = h.Unlock(ctx)
		}
		if err != nil && !errors.Is(err, ctx.Err()) && (!s.Expires() || !errors.Is(err, client.ErrSessionLost)) {
			t.Error(err)
		}
		s.NoLeftovers("/names", "/claims")
	})
}

func TestALostClaimLeavesItsRivalAlone(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, rival, ctx := e.Client(), e.Client(), t.Context()
		claim := func(c *client.Client) (*recipes.Hold, error) {
			return recipes.Claim(ctx, session(t, c), "/name", "/claims", nil)
		}
		for _, lose := range []func(){func() { e.Expire(c) }, func() { sdktest.Is(t, rival.Delete(ctx, "/name", 0), nil) }} {
			old := sdktest.Must(claim(c))(t)
			_, err := claim(rival)
			sdktest.Is(t, err, client.ErrNodeExists)
			lose()
			h := sdktest.Must(claim(rival))(t)
			<-old.Context().Done()
			e.AwaitChildren("/claims", 1) // with no Unlock
			if old.Finish(ctx, output) == nil || h.Token() <= old.Token() {
				t.Errorf("the lost claim finished, or its token %d is not below %d", old.Token(), h.Token())
			}
			_, err = c.Txn(ctx, old.Guard())
			sdktest.Is(t, err, client.ErrNoNode)
			sdktest.Is(t, read(t, c, "/name").Err, nil)
			sdktest.Is(t, h.Unlock(ctx), nil)
			e.NoLeftovers("/claims")
		}
	})
}
