// Package memnet is a TCP-like network in memory, with faults.
//
// It starts no goroutine and waits only on condition variables and timers, so
// it works under testing/synctest when the Network is made inside the bubble.
// Everything in it is safe for concurrent use.
package memnet

import (
	"context"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// firstFreePort is where the ports that nobody chose begin.
const firstFreePort = 32768

// A Network joins hosts, which are known by name.
type Network struct {
	mu       sync.Mutex // guards the whole network, its connections included
	changed  sync.Cond  // wakes Dial and Accept
	hosts    map[string]*Host
	isolated map[string]bool
	cut      map[route]bool
	delay    map[route]time.Duration
	conns    map[*conn]bool // every open end
}

// A route is one direction between two hosts.
type route struct{ from, to string }

// New returns a network with no hosts, no faults and no delay.
func New() *Network {
	n := &Network{
		hosts:    map[string]*Host{},
		isolated: map[string]bool{},
		cut:      map[route]bool{},
		delay:    map[route]time.Duration{},
		conns:    map[*conn]bool{},
	}
	n.changed.L = &n.mu
	return n
}

// A Host is one process's view of the network.
type Host struct {
	*machine
	killed bool
}

// A machine is the part of a Host that outlives Kill.
type machine struct {
	net       *Network
	name      string
	ip        netip.Addr
	ports     int // how many free ports were handed out
	listeners map[int]*listener
}

// Host returns the host of that name, adding it if it is new. Others reach it
// by its name or its IP address, which is the name itself if that is one.
func (n *Network) Host(name string) *Host {
	n.mu.Lock()
	defer n.mu.Unlock()
	if h := n.hosts[name]; h != nil {
		return h
	}
	ip, err := netip.ParseAddr(name)
	if err != nil {
		i := len(n.hosts) + 1
		ip = netip.AddrFrom4([4]byte{10, 128 | byte(i>>16), byte(i >> 8), byte(i)})
	}
	h := &Host{machine: &machine{net: n, name: name, ip: ip, listeners: map[int]*listener{}}}
	n.hosts[name] = h
	return h
}

// Listen opens the port of addr on h, whatever host addr names. Port 0 picks a
// free one.
func (h *Host) Listen(addr string) (net.Listener, error) {
	_, port, err := splitAddr(addr)
	if err != nil {
		return nil, opError("listen", err)
	}
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	if port == 0 {
		port = h.freePort()
	}
	switch {
	case h.killed:
		return nil, opError("listen", net.ErrClosed)
	case h.listeners[port] != nil:
		return nil, opError("listen", syscall.EADDRINUSE)
	}
	l := &listener{machine: h.machine, addr: h.addr(port)}
	h.listeners[port] = l
	return l, nil
}

// Dial connects to addr, which takes one round trip. While either direction is
// cut it waits for the healing or for ctx. If nothing listens there, the error
// wraps syscall.ECONNREFUSED.
func (h *Host) Dial(ctx context.Context, addr string) (net.Conn, error) {
	name, port, err := splitAddr(addr)
	if err != nil {
		return nil, opError("dial", err)
	}
	n := h.net
	defer context.AfterFunc(ctx, func() { wake(&n.changed) })()
	n.mu.Lock()
	defer n.mu.Unlock()
	target := h.resolve(name)
	if target == nil {
		return nil, opError("dial", &net.DNSError{Err: "no such host", Name: name, IsNotFound: true})
	}
	if err := h.roundTrip(ctx, target); err != nil {
		return nil, opError("dial", err)
	}
	l := target.listeners[port]
	if l == nil {
		return nil, opError("dial", syscall.ECONNREFUSED)
	}
	near, far := newConn(h.machine, h.addr(h.freePort())), newConn(target, l.addr)
	near.peer, far.peer = far, near
	l.backlog = append(l.backlog, far)
	n.changed.Broadcast()
	return near, nil
}

// roundTrip waits until a packet has gone to target and back.
func (h *Host) roundTrip(ctx context.Context, target *machine) error {
	n := h.net
	var done time.Time
	for {
		out, back := n.arrival(h.machine, target), n.arrival(target, h.machine)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case h.killed:
			return net.ErrClosed
		case out.IsZero() || back.IsZero():
			done = time.Time{}
		case done.IsZero():
			done = out.Add(time.Until(back))
		}
		if passed(done) {
			return nil
		}
		wait(&n.changed, done)
	}
}

// resolve returns the machine that name means to m, or nil.
func (m *machine) resolve(name string) *machine {
	if h := m.net.hosts[name]; h != nil {
		return h.machine
	}
	ip, _ := netip.ParseAddr(name)
	if name == "" || name == "localhost" || ip.IsLoopback() || ip.IsUnspecified() {
		return m
	}
	for _, h := range m.net.hosts {
		if h.ip == ip {
			return h.machine
		}
	}
	return nil
}

func (m *machine) freePort() int {
	for {
		port := firstFreePort + m.ports%(1<<16-firstFreePort)
		m.ports++
		if m.listeners[port] == nil {
			return port
		}
	}
}

func (m *machine) addr(port int) *net.TCPAddr {
	return &net.TCPAddr{IP: m.ip.AsSlice(), Port: port}
}

func splitAddr(addr string) (host string, port int, err error) {
	host, text, err := net.SplitHostPort(addr)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(text, 10, 16)
	return host, int(number), err
}

func opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "tcp", Err: err}
}

type listener struct {
	*machine
	addr    *net.TCPAddr
	backlog []*conn
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Accept() (net.Conn, error) {
	l.net.mu.Lock()
	defer l.net.mu.Unlock()
	for l.isOpen() {
		if len(l.backlog) > 0 {
			c := l.backlog[0]
			l.backlog = l.backlog[1:]
			return c, nil
		}
		l.net.changed.Wait()
	}
	return nil, opError("accept", net.ErrClosed)
}

// Close resets the connections that were not accepted.
func (l *listener) Close() error {
	l.net.mu.Lock()
	defer l.net.mu.Unlock()
	if !l.isOpen() {
		return opError("close", net.ErrClosed)
	}
	delete(l.listeners, l.addr.Port)
	for _, c := range l.backlog {
		c.close(errReset)
	}
	l.net.changed.Broadcast()
	return nil
}

func (l *listener) isOpen() bool { return l.listeners[l.addr.Port] == l }

// passed reports whether t has come. The zero time never does.
func passed(t time.Time) bool { return !t.IsZero() && !time.Now().Before(t) }

// wait is cond.Wait that also returns at the first of the times that is not zero.
func wait(cond *sync.Cond, times ...time.Time) {
	for _, t := range times {
		if !t.IsZero() {
			defer time.AfterFunc(time.Until(t), func() { wake(cond) }).Stop()
		}
	}
	cond.Wait()
}

// wake takes the lock so that it cannot slip in between a waiter's test and its Wait.
func wake(cond *sync.Cond) {
	cond.L.Lock()
	defer cond.L.Unlock()
	cond.Broadcast()
}
