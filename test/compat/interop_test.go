package compat

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/naming"
	"github.com/paddock-zk/paddock/recipes"
	"github.com/paddock-zk/paddock/recipes/counter"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// onBothServers runs a test on a paddock ensemble and on ZooKeeper.
func onBothServers(t *testing.T, test func(t *testing.T, servers string)) {
	t.Run("subject", func(t *testing.T) { test(t, start(t, subject(), 3, nil).ConnectString()) })
	t.Run("reference", func(t *testing.T) { test(t, start(t, cluster.ZooKeeper, 1, nil).ConnectString()) })
}

// connect returns a client of the SDK, whose lease outlasts any stall of a busy machine.
func connect(t *testing.T, servers string, opts ...client.Option) *client.Client {
	t.Helper()
	c, err := client.Connect(testkit.Bounded(t), servers, append(opts, client.WithSessionTimeout(2*testkit.Patience))...)
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// answer sends a command to Peer.java or peer.py, and fails unless the reply is want.
func (p *program) answer(command, want string) {
	p.t.Helper()
	if got := p.ask(command, "^= (.*)$"); got != want {
		p.t.Fatalf("%s = %s, want %s", command, got, want)
	}
}

// An acquirer waits until it holds something, and returns how to let go.
type acquirer func(ctx context.Context) (release func(context.Context) error, err error)

func locking(take func(context.Context) (*lock.Hold, error)) acquirer {
	return func(ctx context.Context) (func(context.Context) error, error) {
		h, err := take(ctx)
		return h.Unlock, err
	}
}

func campaigning(e *election.Election) acquirer {
	return func(ctx context.Context) (func(context.Context) error, error) {
		term, err := e.Campaign(ctx, []byte("go"))
		return term.Resign, err
	}
}

// A rivalry is a Go recipe and a peer's, of the given kind, on one path.
type rivalry struct {
	c          *client.Client
	peer       *program
	kind, path string
	acquire    acquirer
}

func (r rivalry) command(verb string) string { return verb + " " + r.kind + " " + r.path }

// awaitLine waits until n holders and waiters stand at the path.
func (r rivalry) awaitLine(t *testing.T, n int) {
	t.Helper()
	eventually(t, "the line has the right length", func() bool {
		results := r.c.Batch(t.Context(), client.SyncOp(), client.ChildrenOp(r.path))
		return len(results[1].Children) == n
	})
}

// excludes shows that each side waits while the other holds, and is woken by its release.
func (r rivalry) excludes(t *testing.T) {
	t.Helper()
	release, err := r.acquire(testkit.Bounded(t))
	testkit.Must(t, err)
	r.peer.answer(r.command("try"), "refused")
	r.awaitLine(t, 1)
	r.peer.say(r.command("acquire"))
	r.awaitLine(t, 2)
	testkit.Must(t, release(testkit.Bounded(t)))
	r.peer.expect("^= held$")

	ctx, acquired := testkit.Bounded(t), make(chan error, 1)
	go func() {
		release, err = r.acquire(ctx)
		acquired <- err
	}()
	r.awaitLine(t, 2)
	// A third in line is refused. That takes many round trips, in which a wrong grant would arrive.
	r.peer.answer(r.command("try"), "refused")
	if len(acquired) > 0 {
		t.Fatalf("Go stopped waiting for %s while the peer held it: %v", r.path, <-acquired)
	}
	r.peer.answer(r.command("release"), "released")
	testkit.Must(t, receive(t, acquired))
	testkit.Must(t, release(testkit.Bounded(t)))
	r.awaitLine(t, 0)
}

// shares shows that both sides can hold at once, whichever came first.
func (r rivalry) shares(t *testing.T) {
	t.Helper()
	first, err := r.acquire(testkit.Bounded(t))
	testkit.Must(t, err)
	r.peer.answer(r.command("acquire"), "held")
	second, err := r.acquire(testkit.Bounded(t))
	testkit.Must(t, err)
	testkit.Must(t, errors.Join(first(testkit.Bounded(t)), second(testkit.Bounded(t))))
	r.peer.answer(r.command("release"), "released")
}

func TestGoAndCuratorShareRecipes(t *testing.T) {
	onBothServers(t, func(t *testing.T, servers string) {
		c, peer := connect(t, servers), java(t, "Peer.java", servers)
		rw := lock.NewRW(c, "/rw")
		rivalry{c, peer, "mutex", "/mutex", locking(lock.New(c, "/mutex").Lock)}.excludes(t)
		rivalry{c, peer, "write", "/rw", locking(rw.Lock)}.excludes(t)
		rivalry{c, peer, "write", "/rw", locking(rw.RLock)}.excludes(t)
		rivalry{c, peer, "read", "/rw", locking(rw.Lock)}.excludes(t)
		rivalry{c, peer, "read", "/rw", locking(rw.RLock)}.shares(t)

		for kind, marker := range map[string]string{"selector": recipes.LockMarker, "latch": recipes.LatchMarker} {
			e := election.New(c, "/"+kind, election.WithMarker(marker))
			r := rivalry{c, peer, kind, "/" + kind, campaigning(e)}
			r.excludes(t)
			agreeOnLeader(t, r, e)
		}
		findEachOther(t, c, peer)
		countTogether(t, c, peer)
	})
}

// agreeOnLeader shows that each side reads the value of the other's leader.
func agreeOnLeader(t *testing.T, r rivalry, e *election.Election) {
	t.Helper()
	resign, err := r.acquire(testkit.Bounded(t))
	testkit.Must(t, err)
	r.peer.answer(r.command("leader"), "go")
	testkit.Must(t, resign(testkit.Bounded(t)))
	r.peer.answer(r.command("acquire"), "held")
	testkit.Must(t, r.c.Sync(testkit.Bounded(t)))
	if leader, err := e.Leader(testkit.Bounded(t)); err != nil || string(leader.Data) != "java" {
		t.Errorf("leader of %s = %+v, %v, want java", r.path, leader, err)
	}
	r.peer.answer(r.command("release"), "released")
}

func findEachOther(t *testing.T, c *client.Client, peer *program) {
	registry := naming.NewRegistry(c, "/services")
	_, err := registry.Register(testkit.Bounded(t), naming.Instance{
		Name: "web", ID: "go-1", Address: "192.0.2.2", Port: 82, Payload: json.RawMessage(`{"zone":"a"}`), URISpec: "https://{address}:{port}/go",
	})
	testkit.Must(t, err)
	peer.answer("register web /services", "registered")
	peer.answer("find web /services", "[go-1 https://192.0.2.2:82/go {zone=a}, java-1 http://192.0.2.1:81 from java]")

	testkit.Must(t, c.Sync(testkit.Bounded(t)))
	found, err := registry.Instances(testkit.Bounded(t), "web")
	testkit.Must(t, err)
	i := slices.IndexFunc(found, func(in naming.Instance) bool { return in.ID == "java-1" })
	if len(found) != 2 || i < 0 {
		t.Fatalf("instances = %+v, want Go's and Java's", found)
	}
	if in := found[i]; in.HostPort() != "192.0.2.1:81" || string(in.Payload) != `"from java"` || in.URISpec != "http://{address}:{port}" || in.Registered.IsZero() {
		t.Errorf("Java's instance = %+v", in)
	}
}

// countTogether has both sides add to a DistributedAtomicLong at once.
func countTogether(t *testing.T, c *client.Client, peer *program) {
	const start, adds = -1 << 40, 200
	shared := counter.New(c, "/counter")
	testkit.Must(t, shared.Set(testkit.Bounded(t), start))
	peer.answer("add 1 /counter", fmt.Sprint(start+1))
	peer.say(fmt.Sprint("add ", adds-1, " /counter"))
	for range adds {
		_, err := shared.Add(testkit.Bounded(t), 1000)
		testkit.Must(t, err)
	}
	peer.expect(`^= -\d+$`)
	const want = start + adds*1001
	peer.answer("add 0 /counter", fmt.Sprint(want))
	if got, err := shared.Get(testkit.Bounded(t)); got != want {
		t.Errorf("counter = %d, %v, want %d", got, err, want)
	}
}

func TestGoAndKazooShareAMutex(t *testing.T) {
	onBothServers(t, func(t *testing.T, servers string) {
		c, peer := connect(t, servers), python(t, "peer.py", servers)
		rivalry{c, peer, "stock", "/stock", locking(lock.New(c, "/stock", lock.WithMarker(recipes.KazooLockMarker)).Lock)}.excludes(t)
		rivalry{c, peer, "extra", "/extra", locking(lock.New(c, "/extra").Lock)}.excludes(t)
	})
}
