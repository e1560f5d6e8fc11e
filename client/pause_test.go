package client

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"
)

// After a pause of the process, a holder can run before the lease's timer does.
func TestALeaseReadsTheClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSession(&Client{ctx: t.Context()})
		s.lease.deadline = time.Now().Add(time.Second)
		lease, cancel, err := s.Lease(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		defer cancel(nil)
		s.lease.timer.Stop()
		time.Sleep(time.Second)
		if cause := context.Cause(lease); !errors.Is(cause, ErrLeaseExpired) {
			t.Errorf("past its deadline, the lease's cause is %v", cause)
		}
	})
}
