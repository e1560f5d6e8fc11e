package naming

import (
	"context"
	"errors"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/latest"
	"github.com/paddock-zk/paddock/recipes/cache"
)

// ErrNoInstance means that a service has no instance that is enabled.
var ErrNoInstance = errors.New("no instance of the service")

// A Service is a live list of one service's instances. It may be shared by
// goroutines. Its methods wait until the list has been read for the first time,
// and from then on answer from memory. They fail once it or its client is closed.
//
// During a disconnect it keeps the list that it has, and after a reconnect or an
// expiry it catches up. An instance that has died stays until its session expires.
type Service struct {
	path    string
	cache   *cache.Cache // nil if the name was refused
	current *latest.Cell[roster]
	turn    atomic.Uint64
	done    chan struct{}
}

type roster struct{ all, enabled []Instance }

// Discover starts a live list of the service with this name. It does not wait. It
// needs ZooKeeper 3.6 or later.
func (r *Registry) Discover(name string) *Service {
	path, err := child(r.path, name)
	s := &Service{path: path, current: latest.New(roster{}), done: make(chan struct{})}
	s.turn.Store(uint64(rand.Uint32())) // or all clients would start with the same instance
	if err != nil {
		s.current.End(errs.Wrap("watch", r.path, err))
		return s
	}
	s.cache = cache.NewChildren(r.client, path)
	if !r.client.Go(func(context.Context) { s.follow() }) {
		s.current.End(errs.Wrap("watch", path, client.ErrClosed))
		close(s.done)
	}
	return s
}

func (s *Service) follow() {
	defer close(s.done)
	instances := map[string]Instance{}
	for changes, err := range s.cache.Observe(context.Background()) {
		if err != nil {
			s.current.End(err)
			return
		}
		for _, change := range changes {
			if in, ok := decodeInstance(change.New.Data); ok {
				instances[change.Path] = in
			} else {
				delete(instances, change.Path)
			}
		}
		var next roster
		for _, path := range slices.Sorted(maps.Keys(instances)) {
			in := instances[path]
			if next.all = append(next.all, in); !in.Disabled {
				next.enabled = append(next.enabled, in)
			}
		}
		s.current.Store(next)
	}
}

// Instances returns the list, in the order of the nodes' names. Callers share the
// payloads, and must not modify them.
func (s *Service) Instances(ctx context.Context) ([]Instance, error) {
	r, err := s.current.Wait(ctx)
	return slices.Clone(r.all), err
}

// Observe yields the list now and after each change. A slow reader skips to the
// latest. The sequence ends with an error: that of ctx, of a Close, or a refusal.
func (s *Service) Observe(ctx context.Context) iter.Seq2[[]Instance, error] {
	return func(yield func([]Instance, error) bool) {
		for r, err := range s.current.All(ctx) {
			if !yield(slices.Clone(r.all), err) {
				return
			}
		}
	}
}

// Next returns the enabled instances in turn, or fails with [ErrNoInstance].
func (s *Service) Next(ctx context.Context) (Instance, error) { return s.choose(ctx, s.turn.Add(1)) }

// Random is like Next, but chooses at random.
func (s *Service) Random(ctx context.Context) (Instance, error) { return s.choose(ctx, rand.Uint64()) }

func (s *Service) choose(ctx context.Context, n uint64) (Instance, error) {
	r, err := s.current.Wait(ctx)
	if err != nil {
		return Instance{}, err
	} else if len(r.enabled) == 0 {
		return Instance{}, errs.Wrap("choose", s.path, ErrNoInstance)
	}
	return r.enabled[n%uint64(len(r.enabled))], nil
}

// Close stops the list and frees its watch. It may be called again, and returns nil.
func (s *Service) Close() error {
	if s.cache != nil {
		s.cache.Close()
		<-s.done
	}
	return nil
}
