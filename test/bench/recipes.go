package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/barrier"
	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/naming"
	"github.com/paddock-zk/paddock/queue"
	"github.com/paddock-zk/paddock/recipes/cache"
	"github.com/paddock-zk/paddock/recipes/config"
	"github.com/paddock-zk/paddock/recipes/counter"
	"github.com/paddock-zk/paddock/recipes/group"
)

// A worker is one goroutine of an SDK row.
type worker struct {
	*site
	number  int
	client  *client.Client
	clients []*client.Client // of all workers
}

func (w worker) own() string { return fmt.Sprint(w.root, "/", w.number) }

// A workload prepares a worker and returns its step. Curator.java has the same ones.
type workload func(context.Context, worker) (step, error)

// sdk spreads workers over clients, and clients over the members.
func sdk(load workload, clients, workers int) measure {
	return func(ctx context.Context, s *site) (_ float64, err error) {
		all := make([]*client.Client, clients)
		for i := range all {
			if all[i], err = client.Connect(ctx, s.addr(i)); err != nil {
				return 0, err
			}
			defer all[i].Close()
		}
		steps := make([]step, workers)
		for i := range steps {
			if steps[i], err = load(ctx, worker{s, i, all[i%clients], all}); err != nil {
				return 0, err
			}
		}
		return s.rate(ctx, steps)
	}
}

// discard makes a step of a call whose result is of no interest.
func discard[T any](call func(context.Context) (T, error)) step {
	return func(ctx context.Context) error {
		_, err := call(ctx)
		return err
	}
}

// cycle makes a step of taking something and giving it back.
func cycle[H any](take func(context.Context) (H, error), give func(H, context.Context) error) step {
	return func(ctx context.Context) error {
		h, err := take(ctx)
		if err != nil {
			return err
		}
		return give(h, ctx)
	}
}

func get(ctx context.Context, w worker) (step, error) {
	path, err := w.client.Create(ctx, w.own(), noise(100), client.Parents)
	return func(ctx context.Context) error {
		_, _, err := w.client.Get(ctx, path)
		return err
	}, err
}

func set(ctx context.Context, w worker) (step, error) {
	value := noise(100)
	path, err := w.client.Create(ctx, w.own(), value, client.Parents)
	return func(ctx context.Context) error {
		_, err := w.client.Set(ctx, path, value, client.AnyVersion)
		return err
	}, err
}

func sharedLock(_ context.Context, w worker) (step, error) {
	return cycle(lock.New(w.client, w.root).Lock, (*lock.Hold).Unlock), nil
}

func ownLock(_ context.Context, w worker) (step, error) {
	return cycle(lock.New(w.client, w.own()).Lock, (*lock.Hold).Unlock), nil
}

func rwLock(_ context.Context, w worker) (step, error) {
	rw, round := lock.NewRW(w.client, w.root), 0
	return cycle(func(ctx context.Context) (*lock.Hold, error) {
		if round++; round%10 == 0 {
			return rw.Lock(ctx)
		}
		return rw.RLock(ctx)
	}, (*lock.Hold).Unlock), nil
}

func multiLock(_ context.Context, w worker) (step, error) {
	return cycle(lock.NewMulti(w.client, []string{w.root + "/a", w.root + "/b", w.root + "/c"}).Lock, (*lock.MultiHold).Unlock), nil
}

func semaphore(_ context.Context, w worker) (step, error) {
	return cycle(lock.NewSemaphore(w.client, w.root, 3).Lock, (*lock.Hold).Unlock), nil
}

func campaign(_ context.Context, w worker) (step, error) {
	e := election.New(w.client, w.root)
	return cycle(func(ctx context.Context) (*election.Term, error) { return e.Campaign(ctx, []byte("host")) }, (*election.Term).Resign), nil
}

// together runs steps at once.
func together(ctx context.Context, steps []step) error {
	return each(steps, func(_ int, s step) error { return s(ctx) })
}

func gate(_ context.Context, w worker) (step, error) {
	g := barrier.New(w.client, w.root)
	var parties []step
	for _, c := range w.clients {
		parties = append(parties, barrier.New(c, w.root).Wait)
	}
	return func(ctx context.Context) error {
		return errors.Join(g.Set(ctx), together(ctx, append(parties, g.Lift)))
	}, nil
}

func doubleBarrier(_ context.Context, w worker) (step, error) {
	var parties []step
	for _, c := range w.clients {
		parties = append(parties, cycle(barrier.NewDouble(c, w.root, len(w.clients)).Enter, (*barrier.Round).Leave))
	}
	return func(ctx context.Context) error { return together(ctx, parties) }, nil
}

func putTakeAck(ctx context.Context, w worker) (_ step, err error) {
	q, value := queue.New(w.client, w.root), noise(100)
	for i := 0; w.number == 0 && i < 10 && err == nil; i++ {
		err = q.PutAll(ctx, slices.Repeat([][]byte{value}, w.size(500)))
	}
	consume := cycle(q.Take, func(item *queue.Item, ctx context.Context) error { return item.Ack(ctx) })
	return func(ctx context.Context) error {
		if err := q.Put(ctx, value); err != nil {
			return err
		}
		return consume(ctx)
	}, err
}

func sequence(_ context.Context, w worker) (step, error) {
	return discard(naming.NewSequence(w.client, w.root).Next), nil
}

func blocks(_ context.Context, w worker) (step, error) {
	return discard(naming.NewBlocks(w.client, w.root, 100_000).Next), nil
}

func add(_ context.Context, w worker) (step, error) {
	n := counter.New(w.client, w.root)
	return discard(func(ctx context.Context) (int64, error) { return n.Add(ctx, 1) }), nil
}

func uniqueName(_ context.Context, w worker) (step, error) {
	names := naming.New(w.client, w.root)
	return discard(func(ctx context.Context) (string, error) { return names.Unique(ctx, "worker", nil) }), nil
}

func claimName(_ context.Context, w worker) (step, error) {
	names := naming.New(w.client, w.root)
	return cycle(func(ctx context.Context) (*naming.Hold, error) { return names.Claim(ctx, fmt.Sprint(w.number), nil) }, (*naming.Hold).Unlock), nil
}

func slot(_ context.Context, w worker) (step, error) {
	slots := naming.NewSlots(w.client, w.root, 1024)
	return cycle(func(ctx context.Context) (*naming.Slot, error) { return slots.Lock(ctx, nil) }, (*naming.Slot).Unlock), nil
}

func register(_ context.Context, w worker) (step, error) {
	registry := naming.NewRegistry(w.client, w.root)
	return cycle(func(ctx context.Context) (*naming.Registration, error) {
		return registry.Register(ctx, naming.Instance{Name: "api", Address: "10.0.0.1", Port: 80})
	}, (*naming.Registration).Withdraw), nil
}

func join(_ context.Context, w worker) (step, error) {
	g, payload := group.New(w.client, w.root), noise(100)
	return cycle(func(ctx context.Context) (*group.Membership, error) {
		return g.Join(ctx, fmt.Sprint(w.number), payload)
	}, (*group.Membership).Leave), nil
}

// split is one member taking up a hundred partitions and giving them back.
func split(_ context.Context, w worker) (step, error) {
	names := make([]string, 100)
	for i := range names {
		names[i] = fmt.Sprint(i)
	}
	return func(ctx context.Context) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		owned := make(chan struct{}, len(names))
		go func() {
			for range names {
				<-owned
			}
			cancel()
		}()
		err := group.NewSplit(w.client, w.root, names).Run(ctx, "member", func(ctx context.Context, _ *group.Partition) error {
			owned <- struct{}{}
			<-ctx.Done()
			return nil
		})
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}, nil
}

// liveConfig changes a value and waits until every client has it.
func liveConfig(_ context.Context, w worker) (step, error) {
	seen, round := make(chan int, len(w.clients)), 0
	var values []*config.Value[int] // they end with their clients
	for _, c := range w.clients {
		value := config.New(c, w.root, 0)
		values = append(values, value)
		c.Go(func(ctx context.Context) {
			for n, err := range value.Observe(ctx) {
				if err == nil && n > 0 {
					seen <- n
				}
			}
		})
	}
	return func(ctx context.Context) error {
		round++
		err := values[0].Set(ctx, round)
		for i := 0; err == nil && i < len(w.clients); i++ {
			select {
			case <-seen:
			case <-ctx.Done():
				err = ctx.Err()
			}
		}
		return err
	}, nil
}

func loadCache(_ context.Context, w worker) (step, error) {
	return func(ctx context.Context) error {
		mirror := cache.NewTree(w.client, w.root)
		return errors.Join(mirror.Wait(ctx), mirror.Close())
	}, nil
}

// onTree runs a measure of rate on a tree of n nodes, and gives the time of one step.
func onTree(n int, rate measure) measure {
	return func(ctx context.Context, s *site) (_ float64, err error) {
		if s.root, err = s.fixture(ctx, s.size(n)); err != nil {
			return 0, err
		}
		steps, err := rate(ctx, s)
		return float64(time.Second.Milliseconds()) / steps, err
	}
}
