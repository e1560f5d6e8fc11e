package report

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/server/servertest"
)

func TestBuildStopsWhenCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := servertest.Start(t)
		c := srv.Client(t, client.WithSessionTimeout(30*time.Second))

		err := Build(t.Context(), c, func(ctx context.Context) error {
			srv.Partition(c)
			<-ctx.Done() // most of 30 s, in fake time
			return ctx.Err()
		})
		if !errors.Is(err, client.ErrLeaseExpired) {
			t.Errorf("Build = %v, want the lease to expire", err)
		}
	})
}
