package client_test

import (
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

func TestDeleteSoonGoesAheadOfTheNextWriteAndOfNoRead(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		s := sdktest.Must(c.Session(ctx))(t)
		s.DeleteSoon(sdktest.Must(s.Create(ctx, "/dir/litter", nil, client.Ephemeral, client.Parents))(t))
		_, _, err := c.Get(ctx, "/dir/litter")
		sdktest.Is(t, err, nil)
		sdktest.Is(t, c.Delete(ctx, "/dir", client.AnyVersion), nil)
	})
}

func TestDeleteSoonOutlastsAnyFault(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c := s.Client()
		session := sdktest.Must(c.Session(t.Context()))(t)
		path := sdktest.Must(session.Create(t.Context(), "/litter", nil, client.Ephemeral))(t)
		s.Arm(c)
		session.DeleteSoon(path)
		s.NoLeftovers()
		// Another client can see the node go before the delete's reply is on the link,
		// where its fault waits. A later reply comes after it.
		_ = session.Sync(t.Context()) // the fault may have ended the session
	})
}

func TestDeleteSoonWaitsForAConnection(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		s := sdktest.Must(c.Session(t.Context()))(t)
		path := sdktest.Must(s.Create(t.Context(), "/litter", nil, client.Ephemeral))(t)
		e.Link(c).Partition()
		e.Link(c).Cut()
		s.DeleteSoon(path)
		sdktest.Go(func() (any, error) { return nil, s.Sync(t.Context()) }).Blocked(e)
		e.Link(c).Heal()
		e.NoLeftovers()
		sdktest.Is(t, s.Err(), nil)
	})
}
