package sim

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/server"
)

// A fault is one spell of trouble. It returns once it has undone what it did.
type fault struct {
	*world
	rng    *rand.Rand
	length time.Duration
	victim *machine // as often as not, the leader of the moment
	client int
}

var faults = []struct {
	name   string
	weight int
	run    func(fault)
}{
	{"partition", 2, fault.partition},
	{"one-way partition", 2, fault.cutOneWay},
	{"isolated member", 2, fault.isolate},
	{"stranded client", 2, fault.strand},
	{"delays", 1, fault.delay},
	{"lost replies", 2, fault.loseReplies},
	{"reset client", 2, fault.resetClient},
	{"paused client", 1, fault.pauseClient},
	{"paused member", 1, fault.pauseMember},
	{"stalled disk", 2, fault.stallDisk},
	{"killed process", 2, fault.kill},
	{"power loss", 2, fault.losePower},
	{"blackout", 2, fault.blackout},
	{"restart", 1, fault.restart},
	{"wiped disk", 1, fault.wipe},
	{"change of membership", 2, fault.changeMembers},
}

// storm starts n faults at random times within d, and waits until all are over.
func (w *world) storm(rng *rand.Rand, n int, d time.Duration) {
	var urn []int
	for i, kind := range faults {
		urn = append(urn, slices.Repeat([]int{i}, kind.weight)...)
	}
	// Some faults hide what others would show, as an election does by giving every
	// session a new timeout. So half of the storms have only a few kinds.
	if rng.IntN(2) == 0 {
		urn = []int{oneOf(rng, urn...), oneOf(rng, urn...), oneOf(rng, urn...)}
	}
	var spells sync.WaitGroup
	for range n {
		kind, at := faults[oneOf(rng, urn...)], between(rng, 0, d)
		f := fault{w, rand.New(rand.NewPCG(rng.Uint64(), 0)), between(rng, 0, oneOf(rng, d/20, d/4, d/2, 3*d/2)), oneOf(rng, w.machines...), rng.IntN(clientCount)}
		spells.Go(func() {
			if time.Sleep(at); f.rng.IntN(2) == 0 {
				f.victim = w.leader()
			}
			w.trial.Note("FAULT %s, aimed at %s or client %d", kind.name, f.victim.name, f.client)
			kind.run(f)
			w.trial.Note("END of %s", kind.name)
		})
	}
	spells.Wait()
}

func (f fault) cutFor(routes ...route) {
	f.trial.Note("cut for %v: %v", f.length, routes)
	defer f.cut(routes...)()
	time.Sleep(f.length)
}

// some returns each of all with a chance of one in n.
func some[T any](rng *rand.Rand, n int, all []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(T) bool { return rng.IntN(n) != 0 })
}

func (f fault) partition() { f.cutFor(f.around(some(f.rng, 2, f.hosts)...)...) }

func (f fault) cutOneWay() {
	inward := f.rng.IntN(2) == 0
	routes := slices.DeleteFunc(f.around(f.victim.name), func(r route) bool { return inward == (r.from == f.victim.name) })
	f.cutFor(some(f.rng, oneOf(f.rng, 1, 2), routes)...)
}

// isolate cuts a member off from the others, while its clients still reach it.
func (f fault) isolate() {
	clients := f.clientHosts()
	f.cutFor(slices.DeleteFunc(f.around(f.victim.name), func(r route) bool {
		return slices.Contains(clients, r.from) || slices.Contains(clients, r.to)
	})...)
}

// strand leaves a client with only its server, which goes on answering pings.
func (f fault) strand() {
	f.aroundExpiry().cutFor(f.around(f.clientHosts()[f.client], f.serverOf(f.client))...)
}

// aroundExpiry makes most faults end near the time when the client's session does.
func (f fault) aroundExpiry() fault {
	if f.rng.IntN(4) > 0 {
		f.length = f.timeouts[f.client] + between(f.rng, -time.Second/2, time.Second)
	}
	return f
}

func (f fault) delay() {
	routes := some(f.rng, 2, f.around(f.victim.name))
	for _, r := range routes {
		f.net.SetDelay(r.from, r.to, between(f.rng, 0, 300*time.Millisecond))
	}
	time.Sleep(f.length)
	for _, r := range routes {
		f.net.SetDelay(r.from, r.to, f.latency)
	}
}

func (f fault) loseReplies() { f.cutFor(route{f.serverOf(f.client), f.clientHosts()[f.client]}) }

// resetClient breaks a client's connection, several times and with replies on their way.
func (f fault) resetClient() {
	const times = 4
	f.length /= 4 * times
	for range times {
		f.loseReplies()
		f.net.Host(f.clientHosts()[f.client]).Reset()
		time.Sleep(3 * f.length)
	}
}

// Goroutines cannot be stopped, so a pause is what others see of one: nothing
// goes in or out, and it all arrives afterwards. The victim's timers still fire.
func (f fault) pauseClient() { f.aroundExpiry().cutFor(f.around(f.clientHosts()[f.client])...) }

func (f fault) pauseMember() {
	f.victim.stall(f.length)
	f.cutFor(f.around(f.victim.name)...)
}

func (f fault) stallDisk() {
	f.victim.stall(f.length)
	time.Sleep(f.length)
}

// outage stops the victim, unless another fault has, and starts it afterwards.
func (f fault) outage(stop func()) {
	f.victim.down.try(func() {
		stop()
		f.trial.Note("%s is down", f.victim.name)
		time.Sleep(f.length)
		f.victim.start()
	})
}

func (f fault) kill() {
	f.outage(func() {
		f.victim.awaitDisk(1 + f.rng.IntN(12))
		f.victim.crash(nil)
	})
}

// losePower is silent: nobody learns that the victim's connections are gone until it is back.
func (f fault) losePower() {
	heal := func() {}
	f.outage(func() {
		f.victim.awaitDisk(1 + f.rng.IntN(12))
		heal = f.cut(f.around(f.victim.name)...)
		f.victim.crash(f.rng)
	})
	heal()
}

// blackout cuts the power of all members at one instant, after a moment in which
// some or all disks stalled. They come back in two waves, so that those with the
// least on disk may be the first majority.
func (f fault) blackout() {
	brownout := between(f.rng, 0, 300*time.Millisecond)
	for _, m := range some(f.rng, oneOf(f.rng, 1, 2), f.machines) {
		m.stall(brownout + time.Millisecond)
	}
	time.Sleep(brownout)
	var back sync.WaitGroup
	for _, m := range f.machines {
		if !m.down.TryLock() {
			continue
		}
		dead, wait := m.halt(f.rng), time.Millisecond+oneOf(f.rng, 0, f.length/2)
		back.Go(func() {
			defer m.down.Unlock()
			if dead != nil {
				_ = dead.Close() // it finds its disk gone
			}
			time.Sleep(wait)
			m.start()
		})
	}
	f.trial.Note("the power is off")
	back.Wait()
}

func (f fault) restart() {
	f.outage(func() {
		if s := f.victim.server(); s != nil {
			if err := s.Close(); err != nil {
				f.trial.Violate("%s does not stop cleanly: %v", f.victim.name, err)
			}
		}
		f.victim.crash(nil)
	})
}

// wipe empties one disk at most, since two may be a lost majority.
func (f fault) wipe() {
	if f.mayWipe && f.wiped.CompareAndSwap(false, true) {
		f.outage(f.victim.wipe)
	}
}

// changeMembers removes, demotes or promotes a member, and then restores the membership.
func (f fault) changeMembers() {
	f.changing.try(func() {
		m := f.members[f.victim.cfg.ID-1]
		if f.mayWipe { // two voters would not survive a wipe
			m = f.members[len(f.members)-1]
		}
		m.Observer = !m.Observer
		change := oneOf(f.rng, client.Reconfig{Join: []string{m.String()}}, client.Reconfig{Leave: []int{m.ID}})
		ctx, cancel := context.WithTimeout(context.Background(), f.length+recovery)
		defer cancel()
		_, err := f.operator.Reconfig(ctx, change)
		f.trial.Note("reconfig %+v: %v", change, err)
		time.Sleep(f.length)
		for change = (client.Reconfig{Members: lines(f.members)}); ; time.Sleep(200 * time.Millisecond) {
			if _, err = f.operator.Reconfig(ctx, change); err == nil {
				return
			} else if ctx.Err() != nil {
				f.trial.Violate("no progress in restoring the membership: %v", err)
				return
			}
		}
	})
}

func lines(members []server.Member) (lines []string) {
	for _, m := range members {
		lines = append(lines, fmt.Sprint(m))
	}
	return lines
}
