package recipes_test

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/recipes"
)

func TestPlacesAreOrderedByNumberWhoeverWroteThem(t *testing.T) {
	want := []string{
		"_c_f-lock--2147483648", "0f__lock__0000000001", "_c_e-latch-0000000002", "_c_d-__READ__0000000003",
		"lock-0000000004", "_c_b-lock-9999999999", "_c_a-lock-10000000000",
	}
	children := append([]string{"leases", "lock-1", "item-0000000000", "_c_a-lock-99999999999999999999"}, want...)
	slices.Sort(children)
	var got []string
	for _, p := range recipes.Places(children) {
		got = append(got, p.Name)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestALineRefusesBadNames(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		for _, line := range []recipes.Line{{Path: "line"}, {Path: "/line/"}, {Path: "/line", Marker: "v2"}, {Path: "/line", Marker: "a/"}} {
			line.Client = c
			_, err := line.Lock(t.Context(), nil)
			sdktest.Is(t, err, client.ErrInvalidPath)
		}
		e.NoLeftovers()
	})
}

// A renumbering connection shows the client other sequence numbers than the server's.
type renumbering struct {
	net.Conn
	shown func(n int) int
	real  sync.Map // names by what was shown
}

var nodeName = regexp.MustCompile(`_c_.{36}-lock-\d{10}`)

func (r *renumbering) Read(p []byte) (int, error) {
	n, err := r.Conn.Read(p)
	copy(p, nodeName.ReplaceAllFunc(p[:n], func(name []byte) []byte {
		prefix, digits := name[:len(name)-10], name[len(name)-10:]
		seq, _ := strconv.Atoi(string(digits))
		shown := fmt.Appendf(nil, "%s%010d", prefix, r.shown(seq))
		r.real.Store(string(shown), slices.Clone(name))
		return shown
	}))
	return n, err
}

func (r *renumbering) Write(p []byte) (int, error) {
	return r.Conn.Write(nodeName.ReplaceAllFunc(p, func(shown []byte) []byte {
		name, _ := r.real.Load(string(shown))
		return name.([]byte)
	}))
}

func TestTheEndOfThirtyOneBits(t *testing.T) {
	for want, shown := range map[error]func(int) int{
		nil:                          func(n int) int { return recipes.LastSequence - 1 + n },         // paddock counts on
		recipes.ErrSequenceExhausted: func(n int) int { return recipes.LastSequence - 1 + min(n, 1) }, // ZooKeeper sticks
	} {
		sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
			c := sdktest.Must(client.Connect(t.Context(), e.Server.Servers()+e.Chroot, client.WithDialer(func(ctx context.Context, addr string) (net.Conn, error) {
				conn, err := e.Server.Dial(ctx, addr)
				return &renumbering{Conn: conn, shown: shown}, err
			})))(t)
			defer c.Close()
			line := recipes.Line{Client: c, Path: "/line", WaitFor: func([]recipes.Place) ([]recipes.Place, error) { return nil, nil }}
			acquire(t, c)
			_, err := line.Lock(t.Context(), nil)
			sdktest.Is(t, err, want)
			if want != nil {
				e.AwaitChildren("/line", 1)
			}
		})
	}
}

func TestAWaiterGetsPastNodesThatItMayNotRead(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client()
		sdktest.Is(t, c.Ensure(t.Context(), "/line"), nil)
		h := acquire(t, e.Client(client.WithDigestAuth("a", "b"), client.WithDefaultACL(client.CreatorACL(client.PermAll))))
		e.Link(c).BeforeReply(4, func() { _ = h.Unlock(t.Context()) })
		if next := acquire(t, c); h.Context().Err() == nil {
			t.Errorf("%s and %s both hold", h.Path(), next.Path())
		}
	})
}
