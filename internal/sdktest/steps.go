package sdktest

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/client"
)

// A Fault is what happens to one request.
type Fault string

// The faults.
const (
	LostRequest Fault = "lost request" // the connection breaks before the request arrives
	LostReply   Fault = "lost reply"   // the request takes effect, and then the connection breaks
	Cancel      Fault = "cancel"       // the caller's context ends while the request, which arrives, is on its way
	Expiry      Fault = "expiry"       // the session ends before the request arrives
	LateExpiry  Fault = "late expiry"  // the request takes effect, and the session ends before the reply
)

// maxSteps stops a scenario that makes requests without end.
const maxSteps = 200

// A Step is one run of a scenario, in which Fault strikes request number N.
type Step struct {
	*Env
	Fault Fault
	N     int

	mu            sync.Mutex
	armed, struck bool
	striking      sync.WaitGroup
}

// AtEveryStep runs a scenario as [Run] does, with each fault at its first request,
// at its second, and so on until a run ends before the fault is due. The scenario
// sets its scene and then calls [Step.Arm]. With no faults given, it gets them all.
func AtEveryStep(t *testing.T, scenario func(t *testing.T, s *Step), faults ...Fault) {
	if len(faults) == 0 {
		faults = []Fault{LostRequest, LostReply, Cancel, Expiry, LateExpiry}
	}
	if realServers != "" {
		t.Parallel()
	}
	for _, fault := range faults {
		t.Run(string(fault), func(t *testing.T) {
			if realServers != "" {
				t.Parallel()
			}
			for n := 1; runStep(t, &Step{Fault: fault, N: n}, scenario); n++ {
				if n == maxSteps {
					t.Fatalf("the scenario makes more than %d requests", maxSteps)
				}
			}
		})
	}
}

// runStep reports whether there is a further step to try.
func runStep(t *testing.T, s *Step, scenario func(*testing.T, *Step)) bool {
	struck := false
	return t.Run(fmt.Sprint(s.N), func(t *testing.T) {
		run(t, func(t *testing.T, e *Env) {
			s.Env = e
			defer s.Disarm()
			scenario(t, s)
			if struck = s.Disarm(); !struck && s.N == 1 {
				t.Error("the scenario made no request after Arm")
			}
		})
	}) && struck
}

// Arm starts to count c's requests, and returns the context that [Cancel] ends.
func (s *Step) Arm(c *client.Client) context.Context {
	ctx, cancel := context.WithCancel(s.t.Context())
	s.t.Cleanup(cancel)
	l := s.Link(c)
	at, strike := l.BeforeRequest, l.Cut
	switch s.Fault {
	case LostReply:
		at = l.BeforeReply
	case Cancel:
		strike = cancel
	case Expiry:
		strike = func() { s.Expire(c) }
	case LateExpiry:
		at, strike = l.BeforeReply, func() { s.Expire(c) }
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armed = true
	at(s.N, func() {
		s.mu.Lock()
		if s.struck = s.armed; !s.struck {
			s.mu.Unlock()
			return
		}
		s.striking.Add(1)
		s.mu.Unlock()
		defer s.striking.Done()
		strike()
	})
	return ctx
}

// Disarm spares the requests from now on, and reports whether the fault has struck.
func (s *Step) Disarm() (struck bool) {
	defer s.striking.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armed = false
	return s.struck
}

// Expires reports whether the step's fault is one that ends the session.
func (s *Step) Expires() bool { return s.Fault == Expiry || s.Fault == LateExpiry }
