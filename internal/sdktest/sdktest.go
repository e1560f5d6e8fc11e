// Package sdktest runs the tests of the SDK's packages.
//
// A test runs on an in-memory server under testing/synctest. If the variable
// PADDOCK_TEST_SERVERS lists servers as host:port, it runs on those instead, in
// real time and in parallel with the others. Either way it has a chroot of its own.
package sdktest

import (
	"context"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/link"
	"github.com/paddock-zk/paddock/server/servertest"
)

// realTimeout is short, so that tests of expiry are, but lets a busy machine answer in time.
const realTimeout = 8 * time.Second

var realServers = os.Getenv("PADDOCK_TEST_SERVERS")

// Main runs a package's tests, and fails if they leave goroutines behind.
func Main(m *testing.M) {
	debug.SetGCPercent(800) // every session leaves a large buffer, and the live heap is small
	goleak.VerifyTestMain(m)
}

// An Env is the servers of one test.
type Env struct {
	Server  *servertest.Server // nil on real servers
	Timeout time.Duration      // the session timeout that clients ask for
	Chroot  string

	t        *testing.T
	dial     link.Dialer
	servers  string
	observer *client.Client

	mu    sync.Mutex
	links map[*client.Client]*link.Link
}

// Run runs a test that holds on any server and in real time too. Call it once per t.
func Run(t *testing.T, test func(t *testing.T, e *Env)) {
	t.Helper()
	if realServers != "" {
		t.Parallel()
	}
	run(t, test)
}

func run(t *testing.T, test func(*testing.T, *Env)) {
	if realServers == "" {
		Simulate(t, 1, test)
		return
	}
	dial := func(ctx context.Context, addr string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", addr)
	}
	e := &Env{Timeout: realTimeout, Chroot: "/sdktest-" + uuid.NewString(), dial: dial, servers: realServers}
	test(t, e.start(t))
}

// Simulate runs a test that needs fake time or [Env.Server], which has this many
// members. It is skipped on real servers.
func Simulate(t *testing.T, members int, test func(t *testing.T, e *Env), opts ...servertest.Option) {
	t.Helper()
	if realServers != "" {
		t.Skip("needs the in-memory server")
	}
	synctest.Test(t, func(t *testing.T) {
		e := &Env{Timeout: client.DefaultSessionTimeout, Chroot: "/sdktest"}
		if members == 1 {
			e.Server = servertest.Start(t, opts...)
		} else {
			e.Server = servertest.StartEnsemble(t, members, opts...)
		}
		e.dial, e.servers = e.Server.Dial, e.Server.Servers()
		test(t, e.start(t))
	})
}

func (e *Env) start(t *testing.T) *Env {
	e.t, e.links = t, map[*client.Client]*link.Link{}
	e.observer = e.Client(client.WithSessionTimeout(time.Minute))
	e.must(e.observer.Ensure(t.Context(), "/"))
	if e.Server == nil {
		t.Cleanup(func() { _ = e.observer.DeleteAll(context.Background(), "/") }) // an ACL may forbid it
	}
	return e
}

func (e *Env) must(err error) {
	e.t.Helper()
	if err != nil {
		e.t.Fatal(err)
	}
}

// Client returns a new client, which is closed when the test ends.
func (e *Env) Client(opts ...client.Option) *client.Client {
	e.t.Helper()
	return e.connect(e.servers, opts)
}

// Bystander returns a client that is cheaper than a new one, because the Env
// has it already. Give it no faults.
func (e *Env) Bystander() *client.Client { return e.observer }

// ClientOn returns a client that knows only one member of [Env.Server].
func (e *Env) ClientOn(member int, opts ...client.Option) *client.Client {
	e.t.Helper()
	return e.connect(e.Server.Servers(member), opts)
}

func (e *Env) connect(servers string, opts []client.Option) *client.Client {
	e.t.Helper()
	opts = append([]client.Option{client.WithSessionTimeout(e.Timeout)}, opts...)
	l, err := link.Connect(e.t.Context(), e.dial, servers+e.Chroot, opts...)
	e.must(err)
	e.t.Cleanup(l.Close)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.links[l.Client] = l
	return l.Client
}

// Link returns the network in front of c, to give it faults.
func (e *Env) Link(c *client.Client) *link.Link {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.links[c]
}

// Expire is [link.Link.Expire]. It may be called from any goroutine.
func (e *Env) Expire(c *client.Client) {
	e.t.Helper()
	if err := e.Link(c).Expire(); err != nil {
		e.t.Errorf("expire: %v", err)
	}
}
