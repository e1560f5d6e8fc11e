package sdktest

import (
	"errors"
	"testing"

	"github.com/paddock-zk/paddock/client"
)

func TestMain(m *testing.M) { Main(m) }

func TestEachFaultDoesWhatItSays(t *testing.T) {
	AtEveryStep(t, func(t *testing.T, s *Step) {
		c := s.Client()
		session, err := c.Session(t.Context())
		s.must(err)
		ctx := s.Arm(c)
		made := 0
		for _, path := range []string{"/a", "/b"} {
			if _, err = c.Create(ctx, path, nil); err != nil {
				break
			}
			made++
		}
		struck := s.Disarm()
		if struck != (s.N <= 2) || struck && s.Fault != Cancel && (made != s.N-1 || !errors.Is(err, client.ErrUnknownOutcome)) {
			t.Fatalf("struck = %v after %d creates: %v", struck, made, err)
		}
		if lost := session.Err() != nil; lost != (struck && s.Expires()) {
			t.Errorf("the session's error is %v", session.Err())
		}
		want := min(s.N, 2)
		if struck && (s.Fault == LostRequest || s.Fault == Expiry) {
			want--
		}
		s.AwaitChildren("/", want)
		s.NoLeftovers("/a", "/b")
		s.NoEphemerals()
	})
}
