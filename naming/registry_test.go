package naming

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes"
	"github.com/paddock-zk/paddock/recipes/cache"
)

func register(t *testing.T, r *Registry, id string, port int) *Registration {
	t.Helper()
	g, err := r.Register(t.Context(), Instance{Name: "api", ID: id, Port: port})
	sdktest.Is(t, err, nil)
	return g
}

// awaitPorts waits until the registry's list and the live one both have these ports.
func awaitPorts(t *testing.T, e *sdktest.Env, r *Registry, live *Service, want ...int) {
	t.Helper()
	e.Eventually(func() error {
		read, err := r.Instances(t.Context(), "api")
		sdktest.Is(t, err, nil)
		cached, err := live.Instances(t.Context())
		sdktest.Is(t, err, nil)
		for _, list := range [][]Instance{read, cached} {
			if !slices.EqualFunc(list, want, func(in Instance, port int) bool { return in.Port == port }) {
				return fmt.Errorf("read %v and cached %v, want the ports %v", read, cached, want)
			}
		}
		return nil
	})
}

func TestInstancesHaveCuratorsJSON(t *testing.T) {
	for text, want := range map[string]Instance{
		`{"name":"api","id":"a","address":null,"port":null,"sslPort":null,"payload":null,"registrationTimeUTC":0,` +
			`"serviceType":"DYNAMIC","uriSpec":null}`: {Name: "api", ID: "a"},
		`{"name":"api","id":"b","address":"10.0.0.7","port":80,"sslPort":443,"payload":{"@class":"Zone","id":3},` +
			`"registrationTimeUTC":1700000000123,"serviceType":"DYNAMIC","uriSpec":{"parts":[{"value":"scheme","variable":true},` +
			`{"value":"://","variable":false},{"value":"address","variable":true}]},"enabled":false}`: {
			Name: "api", ID: "b", Address: "10.0.0.7", Port: 80, SSLPort: 443, Payload: json.RawMessage(`{"@class":"Zone","id":3}`),
			URISpec: "{scheme}://{address}", Disabled: true, Registered: time.UnixMilli(1700000000123),
		},
	} {
		if data, err := json.Marshal(want); string(data) != text {
			t.Errorf("wrote %s, %v\nwant  %s", data, err, text)
		}
		if got, _ := decodeInstance([]byte(text)); !reflect.DeepEqual(got, want) {
			t.Errorf("read %+v\nwant %+v", got, want)
		}
	}
}

func TestAServiceChoosesAmongItsEnabledInstances(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		r := NewRegistry(c, "/services")
		live := NewRegistry(e.Client(), "/services").Discover("api")
		_, err := live.Next(ctx)
		wantErr(t, "before any", err, ErrNoInstance)

		register(t, r, "a", 1)
		drained := register(t, r, "b", 2)
		register(t, r, "c", 3)
		for name, junk := range map[string]string{"d": "", "e": "null", "f": `{"name":"api","id":"f","port":"x"}`} {
			_, err := c.Create(ctx, "/services/api/"+name, []byte(junk))
			sdktest.Is(t, err, nil)
		}
		sdktest.Is(t, drained.Set(ctx, Instance{Port: 4, Disabled: true}), nil)
		awaitPorts(t, e, r, live, 1, 4, 3)

		inTurn, atRandom := map[int]int{}, map[int]int{}
		for range 200 {
			in, _ := live.Next(ctx)
			inTurn[in.Port]++
			in, _ = live.Random(ctx)
			atRandom[in.Port]++
		}
		if !maps.Equal(inTurn, map[int]int{1: 100, 3: 100}) || len(atRandom) != 2 || atRandom[1]+atRandom[3] != 200 {
			t.Errorf("chose %v in turn and %v at random", inTurn, atRandom)
		}
		if names, err := r.Services(ctx); !slices.Equal(names, []string{"api"}) {
			t.Errorf("the services are %q, %v", names, err)
		}
		live.Close()
		live.Close()
		_, err = live.Next(ctx)
		wantErr(t, "after Close", err, cache.ErrClosed)
	})
}

func TestAServiceReportsEachList(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		r := NewRegistry(e.Client(), "/services")
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var g *Registration
		var seen []string
		for list, err := range r.Discover("api").Observe(ctx) {
			switch seen = append(seen, fmt.Sprint(len(list), err)); len(seen) {
			case 1:
				g = register(t, r, "", 1)
			case 2:
				if list[0].ID != g.ID() || g.ID() == "" || list[0].Registered.IsZero() {
					t.Errorf("registered %q and found %+v", g.ID(), list[0])
				}
				sdktest.Is(t, g.Withdraw(ctx), nil)
			default:
				cancel()
			}
		}
		if want := []string{"0 <nil>", "1 <nil>", "0 <nil>", "0 context canceled"}; !slices.Equal(seen, want) {
			t.Errorf("saw %q, want %q", seen, want)
		}
	})
}

func TestARestartedServiceTakesOverFromItsOldSession(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		crashed, r := e.Client(), NewRegistry(e.Client(), "/services")
		register(t, NewRegistry(crashed, "/services"), "a", 1)
		e.Link(crashed).Partition()
		register(t, r, "a", 2)
		crashed.Close()
		awaitPorts(t, e, r, r.Discover("api"), 2)
	})
}

// A server that restarts gives the old session a new timeout, after the client has given it up.
func TestARegistrationMeetsItsOldSessionsNode(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		r := NewRegistry(e.Client(), "/services")
		g, live := register(t, r, "a", 1), r.Discover("api")
		e.Server.Stop()
		ctx, cancel := context.WithTimeout(t.Context(), 2*e.Timeout)
		defer cancel()
		wantErr(t, "Set with no server", g.Set(ctx, Instance{Port: 2}), context.DeadlineExceeded)
		e.Server.Restart()
		awaitPorts(t, e, r, live, 2)
		<-time.After(3 * e.Timeout)
		awaitPorts(t, e, r, live, 2)
	})
}

func TestWhatChangedOfflineHoldsAfterwards(t *testing.T) {
	for _, expire := range []bool{false, true} {
		t.Run(fmt.Sprint("expire=", expire), func(t *testing.T) {
			sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
				c := e.Client()
				r := NewRegistry(c, "/services")
				changed, withdrawn, live := register(t, r, "a", 1), register(t, r, "b", 2), r.Discover("api")
				awaitPorts(t, e, r, live, 1, 2)
				if e.Link(c).Partition(); expire {
					e.Expire(c)
				}
				ended, cancel := context.WithCancel(t.Context())
				cancel()
				wantErr(t, "Set", changed.Set(ended, Instance{Port: 3}), context.Canceled)
				wantErr(t, "Withdraw", withdrawn.Withdraw(ended), context.Canceled)
				if list, err := live.Instances(ended); len(list) != 2 {
					t.Errorf("offline the list is %v, %v", list, err)
				}
				e.Link(c).Heal()
				<-withdrawn.Done()
				wantErr(t, "Err", withdrawn.Err(), recipes.ErrReleased)
				awaitPorts(t, e, r, live, 3)

				sdktest.Is(t, e.Client().Delete(t.Context(), "/services/api/a", client.AnyVersion), nil)
				awaitPorts(t, e, r, live, 3)
			})
		})
	}
}

func TestRegistrationWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), NewRegistry(s.Client(), "/services")
		live, ctx := other.Discover("api"), s.Arm(c)
		g, err := NewRegistry(c, "/services").Register(ctx, Instance{Name: "api", Port: 1})
		if !cancelled(t, s, err) {
			awaitPorts(t, s.Env, other, live, 1)
			cancelled(t, s, g.Set(ctx, Instance{Port: 2}))
			awaitPorts(t, s.Env, other, live, 2)
			cancelled(t, s, g.Withdraw(ctx))
		}
		s.Disarm()
		awaitPorts(t, s.Env, other, live)
		s.NoEphemerals()
	})
}

func TestDiscoveryWithAFaultAtEveryStep(t *testing.T) {
	sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
		c, other := s.Client(), NewRegistry(s.Client(), "/services")
		register(t, other, "a", 1)
		r, ctx := NewRegistry(c, "/services"), s.Arm(c)
		if list, err := r.Instances(ctx, "api"); !cancelled(t, s, err) && len(list) != 1 {
			t.Errorf("found %v", list)
		}
		live := r.Discover("api")
		if in, err := live.Next(ctx); !cancelled(t, s, err) && in.ID != "a" {
			t.Errorf("chose %v", in)
		}
		s.Disarm()
		register(t, other, "b", 2)
		awaitPorts(t, s.Env, r, live, 1, 2)
	})
}

func TestRegistryRefusesBadInput(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c, ctx := e.Client(), t.Context()
		r := NewRegistry(c, "/services")
		for _, test := range []struct {
			in   Instance
			want error
		}{
			{Instance{}, client.ErrInvalidPath},
			{Instance{Name: "a/b"}, client.ErrInvalidPath},
			{Instance{Name: "api", ID: "../x"}, client.ErrInvalidPath},
			{Instance{Name: "api", Port: 70000}, client.ErrBadArguments},
			{Instance{Name: "api", Payload: json.RawMessage("{")}, client.ErrBadArguments},
			{Instance{Name: "api", URISpec: "{scheme://"}, client.ErrBadArguments},
		} {
			_, err := r.Register(ctx, test.in)
			wantErr(t, fmt.Sprintf("%+v", test.in), err, test.want)
		}
		e.NoLeftovers()
		wantErr(t, "another id", register(t, r, "a", 1).Set(ctx, Instance{ID: "b"}), client.ErrBadArguments)

		bad := r.Discover("a/b")
		_, err := bad.Next(ctx)
		wantErr(t, "a bad name", err, client.ErrInvalidPath)
		bad.Close()
		c.Close()
		late := r.Discover("api")
		_, err = late.Next(ctx)
		wantErr(t, "a closed client", err, client.ErrClosed)
		late.Close()
	})
}
