package sim

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/trial"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/server/internal/memnet"
)

const (
	clientCount = 3
	// recovery is the fake time that the world gets to start, and to recover once healed.
	recovery = time.Minute
)

// A world is an ensemble, its clients, and the network between them.
type world struct {
	net      *memnet.Network
	trial    *trial.Trial
	machines []*machine // the voters, and then one observer
	members  []server.Member
	clients  []*client.Client
	timeouts []time.Duration // of the clients' sessions
	hosts    []string        // of the machines, and then of the clients
	latency  time.Duration
	operator *client.Client // changes the membership, over a network without faults
	mayWipe  bool           // else any member's vote may be taken away
	wiped    atomic.Bool
	changing turn // held during a change of membership

	states map[uint64]state // by log index; for one inspection at a time

	mu      sync.Mutex
	cuts    map[route]int  // how many faults cut each
	serving map[int]string // the host that each client dialled last
}

type route struct{ from, to string }

// A turn is a lock that a fault takes if it is free, and otherwise does without.
type turn struct{ sync.Mutex }

func (t *turn) try(f func()) {
	if t.TryLock() {
		defer t.Unlock()
		f()
	}
}

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rng.Int64N(int64(most-least)))
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

func newWorld(rng *rand.Rand) *world {
	w := &world{
		net: memnet.New(), trial: trial.New(), latency: oneOf(rng, 100*time.Microsecond, time.Millisecond, 5*time.Millisecond), mayWipe: rng.IntN(2) == 0,
		cuts: map[route]int{}, serving: map[int]string{}, states: map[uint64]state{},
	}
	voters := oneOf(rng, 3, 3, 5)
	for id := 1; id <= voters+1; id++ {
		w.hosts = append(w.hosts, fmt.Sprint("member", id))
		w.members = append(w.members, server.Member{ID: id, Host: w.hosts[id-1], PeerPort: 2888, ElectionPort: 3888, Observer: id > voters})
	}
	for i := range clientCount {
		w.hosts = append(w.hosts, fmt.Sprint("client", i))
		w.timeouts = append(w.timeouts, oneOf(rng, 1500*time.Millisecond, 3*time.Second, 4*time.Second))
	}
	for _, from := range w.hosts {
		w.net.Host(from)
		for _, to := range w.hosts {
			w.net.SetDelay(from, to, between(rng, w.latency/2, 2*w.latency))
		}
	}
	snapshotBytes := oneOf[int64](rng, 2<<10, 8<<10, 64<<10)
	for _, m := range w.members {
		w.machines = append(w.machines, newMachine(w, rng, server.Config{
			DataDir: "/data", ID: m.ID, Members: w.members, Addr: m.Host + ":2181", HTTPAddr: server.Off,
			MinSessionTimeout: time.Second, ContainerCheckInterval: time.Second, SnapshotBytes: snapshotBytes,
			Reconfig: true, SuperDigest: client.DigestACL(client.PermAll, "operator", "secret").ID,
			Logger: slog.New(slog.NewTextHandler(journal{w}, &slog.HandlerOptions{ReplaceAttr: withoutTime})).With("id", m.ID),
		}))
	}
	return w
}

// A journal copies the servers' logs to the history.
type journal struct{ *world }

func (j journal) Write(line []byte) (int, error) {
	j.trial.Note("%s", line[:len(line)-1])
	return len(line), nil
}

func withoutTime(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey {
		return slog.Attr{}
	}
	return a
}

// connect starts a client on a host, and tells dialled where each connection goes.
func (w *world) connect(ctx context.Context, host string, dialled func(addr string), opts ...client.Option) (*client.Client, error) {
	var servers string
	for _, m := range w.members {
		servers += "," + m.Host
	}
	return client.Connect(ctx, servers[1:], append(opts, client.WithDialer(func(ctx context.Context, addr string) (net.Conn, error) {
		dialled(addr)
		return w.net.Host(host).Dial(ctx, addr)
	}))...)
}

// populate starts the members and connects the clients.
func (w *world) populate(ctx context.Context) (err error) {
	for _, m := range w.machines {
		m.start()
	}
	for _, m := range w.machines {
		if err := m.server().Ready(ctx); err != nil {
			return err
		}
	}
	for i, host := range w.clientHosts() {
		c, err := w.connect(ctx, host, func(addr string) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.serving[i] = strings.TrimSuffix(addr, ":2181")
		}, client.WithSessionTimeout(w.timeouts[i]))
		if err != nil {
			return err
		}
		w.clients = append(w.clients, c)
	}
	w.operator, err = w.connect(ctx, "operator", func(string) {}, client.WithDigestAuth("operator", "secret"))
	return err
}

func (w *world) clientHosts() []string { return w.hosts[len(w.machines):] }

func (w *world) serverOf(client int) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.serving[client]
}

// leader returns the member that leads in the highest term, or else any.
func (w *world) leader() *machine {
	best, term := w.machines[0], uint64(0)
	for _, m := range w.machines {
		if s, ok := m.status(); ok && s.Role == "leader" && s.Term > term {
			best, term = m, s.Term
		}
	}
	return best
}

// cut stops the routes until the result is called. Faults may overlap.
func (w *world) cut(routes ...route) (heal func()) {
	change := func(by int) {
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, r := range routes {
			if w.cuts[r] += by; w.cuts[r] > 0 {
				w.net.Cut(r.from, r.to)
			} else if w.net.Heal(r.from, r.to); w.cuts[route{r.to, r.from}] > 0 {
				w.net.Cut(r.to, r.from)
			}
		}
	}
	change(1)
	return func() { change(-1) }
}

// around returns the routes into and out of a group of hosts.
func (w *world) around(group ...string) (routes []route) {
	for _, in := range group {
		for _, out := range w.hosts {
			if !slices.Contains(group, out) {
				routes = append(routes, route{in, out}, route{out, in})
			}
		}
	}
	return routes
}

func (w *world) close() {
	for _, c := range append(w.clients, w.operator) {
		if c != nil {
			c.Close()
		}
	}
	for _, m := range w.machines {
		m.crash(nil)
	}
}
