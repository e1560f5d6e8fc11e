package faults

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// A network is a proxy on each path from one member to another. A partition is
// silent: bytes wait for it to heal, as under TCP, and no socket closes.
type network struct {
	t      *testing.T
	relays sync.WaitGroup
	voting sync.Map // ZooKeeper's election ports

	mu       sync.Mutex
	isolated map[int]chan struct{} // by member; closed on healing
}

// startBehindProxies starts a cluster whose members reach each other only through the network.
func startBehindProxies(t *testing.T, opts cluster.Options) (*cluster.Cluster, *network) {
	n := &network{t: t, isolated: map[int]chan struct{}{}}
	t.Cleanup(n.relays.Wait)
	opts.Route = n.route
	c := cluster.NewT(t, opts)
	if opts.Kind == cluster.Paddock {
		foundElsewhere(t, c)
	} else {
		for _, m := range c.Members {
			n.voting.Store(m.ElectionPort, true)
		}
	}
	testkit.Must(t, c.Start(testkit.Bounded(t)))
	return c, n
}

// foundElsewhere forms the ensemble on ports that it then gives up. A member
// that cannot reach another tries the address that was stored at the founding,
// which would lead around the proxies.
func foundElsewhere(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	configs := map[*cluster.Member][]byte{}
	for _, m := range c.Members {
		config, err := os.ReadFile(m.Config)
		testkit.Must(t, err)
		configs[m], config = config, regexp.MustCompile(`(?m)^server\..*$`).ReplaceAll(config, nil)
		for _, p := range c.Members {
			config = fmt.Appendf(config, "server.%d=127.0.0.1:%d:%d;%s\n", p.ID, p.ElectionPort, p.PeerPort, p.Addr)
		}
		testkit.Must(t, os.WriteFile(m.Config, config, 0o600))
	}
	testkit.Must(t, c.Start(testkit.Bounded(t)))
	for m, config := range configs {
		m.Kill()
		testkit.Must(t, os.WriteFile(m.Config, config, 0o600))
	}
}

// isolate cuts a member off from the others, though not from its clients.
func (n *network) isolate(id int) (heal func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	healed := make(chan struct{})
	n.isolated[id] = healed
	return func() { close(healed) }
}

// passable waits out a partition between two members.
func (n *network) passable(from, to int) bool {
	n.mu.Lock()
	ends := []chan struct{}{n.isolated[from], n.isolated[to]}
	n.mu.Unlock()
	for _, healed := range ends {
		if healed != nil {
			select {
			case <-healed:
			case <-n.t.Context().Done():
				return false
			}
		}
	}
	return true
}

func (n *network) route(from, to, port int) int {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(n.t, err)
	context.AfterFunc(n.t.Context(), func() { l.Close() })
	n.relays.Go(func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			n.relays.Go(func() { n.relay(near, from, to, port) })
		}
	})
	return l.Addr().(*net.TCPAddr).Port
}

func (n *network) relay(near net.Conn, from, to, port int) {
	defer near.Close()
	if !n.passable(from, to) {
		return
	}
	// A new ZooKeeper leader opens its port late. Its followers would try again
	// if refused, but give up if they are accepted and then dropped.
	addr := fmt.Sprint("127.0.0.1:", port)
	far, err := net.Dial("tcp", addr)
	for tries := 0; err != nil; tries++ {
		if tries == 20 || !sleep(n.t.Context(), 50*time.Millisecond) {
			return
		}
		far, err = net.Dial("tcp", addr)
	}
	if _, votes := n.voting.Load(port); votes && hideAddress(near, far) != nil {
		far.Close()
		return
	}
	carry := func(src, dst net.Conn) {
		defer dst.Close()
		for buf := make([]byte, 32*kib); ; {
			size, err := src.Read(buf)
			if !n.passable(from, to) || err != nil {
				return
			}
			if _, err := dst.Write(buf[:size]); err != nil {
				return
			}
		}
	}
	n.relays.Go(func() { carry(far, near) })
	carry(near, far)
}

// hideAddress passes on the greeting of a ZooKeeper voter in its older form, the
// id alone. The other would call back at the address in it, around the proxies.
func hideAddress(near, far net.Conn) error {
	var greeting struct {
		Version, ID int64
		AddressSize int32
	}
	if err := binary.Read(near, binary.BigEndian, &greeting); err != nil {
		return err
	}
	if _, err := io.CopyN(io.Discard, near, int64(greeting.AddressSize)); err != nil {
		return err
	}
	return binary.Write(far, binary.BigEndian, greeting.ID)
}
