package sim

import (
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/server/internal/memfs"
)

// A machine runs one member, on a disk that takes its time.
type machine struct {
	world    *world
	name     string
	cfg      server.Config
	syncTime time.Duration
	down     turn // held by the fault that stops the member

	mu       sync.Mutex
	disk     *memfs.FS
	running  *server.Server // nil while stopped
	stopping chan struct{}  // closed when that server is crashed
	stalled  time.Time      // until when syncs hang
	fuse     int            // how many changes to the disk are left before blow is called
	blow     func()
}

func newMachine(w *world, rng *rand.Rand, cfg server.Config) *machine {
	return &machine{world: w, name: w.hosts[cfg.ID-1], cfg: cfg, disk: memfs.New(),
		syncTime: oneOf(rng, 100*time.Microsecond, time.Millisecond, 8*time.Millisecond)}
}

func (m *machine) server() *server.Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.running
}

func (m *machine) status() (server.Status, bool) {
	if s := m.server(); s != nil {
		return s.Status(), true
	}
	return server.Status{}, false
}

func (m *machine) start() {
	host, stopping := m.world.net.Host(m.name), make(chan struct{})
	m.mu.Lock()
	cfg, disk := m.cfg, m.disk
	m.mu.Unlock()
	disk.SetHook(func(op memfs.Op) error { m.beforeDisk(op, stopping); return nil })
	cfg.Host.FS, cfg.Host.Listen, cfg.Host.Dial = disk, host.Listen, host.Dial
	s, err := server.Start(cfg)
	if err != nil {
		m.world.trial.Violate("%s does not start: %v", m.name, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.running, m.stopping = s, stopping
}

func (m *machine) beforeDisk(op memfs.Op, stopping <-chan struct{}) {
	if op.Kind == memfs.OpRead || op.Kind == memfs.OpOpen || op.Kind == memfs.OpList {
		return
	}
	m.mu.Lock()
	m.fuse--
	blows, blow, wait := m.fuse == 0, m.blow, max(m.syncTime, time.Until(m.stalled))
	m.mu.Unlock()
	if blows {
		blow()
		<-stopping
	} else if op.Kind == memfs.OpSync || op.Kind == memfs.OpSyncDir {
		select {
		case <-time.After(wait):
		case <-stopping:
		}
	}
}

// stall makes the syncs that begin within d end no sooner than that.
func (m *machine) stall(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stalled = time.Now().Add(d)
}

// awaitDisk returns just before the nth change to the disk from now, which then
// waits for the crash that the caller owes it; or after a second without one.
func (m *machine) awaitDisk(n int) {
	blown := make(chan struct{})
	m.mu.Lock()
	m.fuse, m.blow = n, func() { close(blown) }
	m.mu.Unlock()
	select {
	case <-blown:
	case <-time.After(time.Second):
	}
}

// crash ends the process at once. With an rng the power fails too, which drops or
// tears what was not synced.
func (m *machine) crash(rng *rand.Rand) {
	if s := m.halt(rng); s != nil {
		_ = s.Close() // it finds its disk gone
	}
}

// halt is crash, except that the caller closes the dead server.
func (m *machine) halt(rng *rand.Rand) *server.Server {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.running
	if s == nil {
		return nil
	}
	if err := s.Err(); err != nil && !errors.Is(err, server.ErrClosed) {
		m.world.trial.Violate("%s stopped by itself: %v", m.name, err)
	}
	m.world.net.Host(m.name).Kill()
	m.running, m.disk, m.fuse = nil, m.disk.Crash(rng), 0
	close(m.stopping)
	return s
}

func (m *machine) wipe() {
	m.crash(nil)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disk = memfs.New()
}
