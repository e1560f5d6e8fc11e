package memnet

import "time"

// Cut silently stops what from sends to to. Nothing fails: bytes and closes
// are held, as TCP would go on sending them again, and dials either way hang.
func (n *Network) Cut(from, to string) {
	n.reroute(func() { n.cut[route{from, to}] = true })
}

// Partition cuts both directions between a and b.
func (n *Network) Partition(a, b string) {
	n.reroute(func() { n.cut[route{a, b}], n.cut[route{b, a}] = true, true })
}

// Heal undoes Cut and Partition between a and b. What was held is delivered.
func (n *Network) Heal(a, b string) {
	n.reroute(func() {
		delete(n.cut, route{a, b})
		delete(n.cut, route{b, a})
	})
}

// Isolate partitions a host from all others, those yet to be added included.
func (n *Network) Isolate(name string) {
	n.reroute(func() { n.isolated[name] = true })
}

// Rejoin undoes Isolate.
func (n *Network) Rejoin(name string) {
	n.reroute(func() { delete(n.isolated, name) })
}

// HealAll undoes every Cut, Partition and Isolate. Delays stay.
func (n *Network) HealAll() {
	n.reroute(func() {
		clear(n.cut)
		clear(n.isolated)
	})
}

// SetDelay makes what from sends to to from now on take d to arrive. The
// bytes of one connection stay in order.
func (n *Network) SetDelay(from, to string, d time.Duration) {
	n.reroute(func() { n.delay[route{from, to}] = d })
}

// Reset closes every connection and listener of h at once, as the death of its
// process would. Each peer reads what was already sent and then
// syscall.ECONNRESET; across a partition it learns nothing until the healing.
func (h *Host) Reset() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.reset()
}

// Kill is Reset after which h can neither dial nor listen, so that goroutines
// of the dead process stay silent. Network.Host then returns a new Host with
// the same name and address.
func (h *Host) Kill() {
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	h.reset()
	if !h.killed {
		h.killed = true
		h.net.hosts[h.name] = &Host{machine: h.machine}
	}
}

func (h *Host) reset() {
	if h.killed {
		return
	}
	clear(h.listeners)
	for c := range h.net.conns {
		if c.machine == h.machine {
			c.close(errReset)
		}
	}
	h.net.changed.Broadcast()
}

// arrival returns when something sent now would arrive: the zero time if the
// route is cut.
func (n *Network) arrival(from, to *machine) time.Time {
	r := route{from.name, to.name}
	if n.cut[r] || from != to && (n.isolated[r.from] || n.isolated[r.to]) {
		return time.Time{}
	}
	return time.Now().Add(n.delay[r])
}

// reroute makes a change to the routes, and holds or releases what is in flight.
func (n *Network) reroute(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	for c := range n.conns {
		due := n.arrival(c.peer.machine, c.machine)
		for i := range c.inbox {
			if s := &c.inbox[i]; s.due.IsZero() || due.IsZero() && !passed(s.due) {
				s.due = due
			}
		}
		c.wakeAll()
	}
	n.changed.Broadcast()
}
