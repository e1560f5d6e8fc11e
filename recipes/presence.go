package recipes

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/cause"
	"github.com/paddock-zk/paddock/internal/errs"
)

// A Presence is an ephemeral node that is made again, with its latest data,
// whenever it is deleted or its session is lost. While another session has the
// name, it waits for that node to go. It promises no exclusion: see [Claim].
type Presence struct {
	client *client.Client
	path   string
	stop   context.CancelFunc
	wake   chan struct{}
	done   chan struct{} // closed when the node has been withdrawn

	mu      sync.Mutex
	data    []byte
	wanted  int           // counts the values of data
	stored  int           // the latest value that reached the node
	changed chan struct{} // closed and replaced when stored changes
	err     error         // why the presence ended; set before done is closed
}

// Announce starts a presence at path, and returns once its node exists. Missing
// parents are made as containers. Ctx bounds only that wait; if it ends, the
// presence is withdrawn. A persistent node at path gives [client.ErrNodeExists].
func Announce(ctx context.Context, c *client.Client, path string, data []byte) (*Presence, error) {
	life, stop := context.WithCancel(context.Background())
	p := &Presence{
		client: c, path: path, stop: stop, data: slices.Clone(data), wanted: 1,
		wake: make(chan struct{}, 1), done: make(chan struct{}), changed: make(chan struct{}),
	}
	if !c.Go(func(closing context.Context) { p.run(life, closing) }) {
		stop()
		return nil, errs.Wrap("announce", path, client.ErrClosed)
	}
	if err := p.await(ctx, 1); err != nil {
		stop()
		return nil, err
	}
	return p, nil
}

// Set changes the node's data, and waits until that is stored. If ctx ends
// first, it is stored later. Data that the server refuses ends the presence.
func (p *Presence) Set(ctx context.Context, data []byte) error {
	p.mu.Lock()
	p.data = slices.Clone(data)
	p.wanted++
	wanted := p.wanted
	p.mu.Unlock()
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return p.await(ctx, wanted)
}

// Withdraw deletes the node for good, and waits until it or its session is gone.
// If ctx ends first, that goes on in the background. It may be called again.
func (p *Presence) Withdraw(ctx context.Context) error {
	p.stop()
	select {
	case <-p.done:
		return nil
	case <-ctx.Done():
		return errs.Wrap("withdraw", p.path, cause.Of(ctx))
	}
}

// Path returns the path of the node.
func (p *Presence) Path() string { return p.path }

// Done is closed when the presence has ended: by Withdraw, because the client
// was closed, or because the server refused the node.
func (p *Presence) Done() <-chan struct{} { return p.done }

// Err returns why the presence has ended, or nil. After Withdraw it matches [ErrReleased].
func (p *Presence) Err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.err
}

func (p *Presence) await(ctx context.Context, wanted int) error {
	for {
		p.mu.Lock()
		stored, changed := p.stored, p.changed
		p.mu.Unlock()
		if stored >= wanted {
			return nil
		}
		select {
		case <-changed:
		case <-p.done:
			return p.Err()
		case <-ctx.Done():
			return errs.Wrap("announce", p.path, cause.Of(ctx))
		}
	}
}

func (p *Presence) run(life, closing context.Context) {
	var last *client.Session
	err := p.client.Run(life, func(s *client.Session) error {
		last = s
		for first := true; ; first = false {
			err := p.restore(life, s, first)
			if err != nil && !errors.Is(err, client.ErrUnknownOutcome) {
				return err
			}
		}
	})
	if life.Err() != nil {
		err = ErrReleased
	}
	for last != nil {
		// The name is not unique, so look at its owner before each try.
		stat, exists, _ := last.Exists(closing, p.path)
		if !exists || stat.EphemeralOwner != last.ID() ||
			!errors.Is(last.Delete(closing, p.path, client.AnyVersion), client.ErrUnknownOutcome) {
			break
		}
	}
	p.mu.Lock()
	p.err = errs.Wrap("announce", p.path, err)
	p.mu.Unlock()
	close(p.done)
}

// restore takes one step towards the wanted state, or else waits for a change.
// It starts with a read, which settles what the step before left open. In a
// session's first step, a create goes ahead of that read, since as a rule the name is free.
func (p *Presence) restore(ctx context.Context, s *client.Session, first bool) error {
	p.mu.Lock()
	data, wanted, stored := p.data, p.wanted, p.stored
	p.mu.Unlock()
	ops := []client.Op{client.CreateOp(p.path, data, client.Ephemeral), client.StatOp(p.path).Watched()}
	if !first {
		ops = ops[1:]
	}
	results := s.Batch(ctx, ops...)
	node := results[len(ops)-1]
	stat, w, err := node.Stat, node.Watch, errs.IgnoreMissing(node.Err)
	defer w.Stop()
	if first && results[0].Err == nil {
		stored = wanted
		p.noteStored(wanted)
	}

	switch {
	case err != nil:
	case node.Err != nil:
		_, err = s.Create(ctx, p.path, data, client.Ephemeral, client.ContainerParents)
	case stat.EphemeralOwner == 0:
		return client.ErrNodeExists
	case stat.EphemeralOwner == s.ID() && stored < wanted:
		_, err = s.Set(ctx, p.path, data, stat.Version)
	default:
		select {
		case <-w.Done():
		case <-p.wake:
		case <-ctx.Done():
		}
		return nil
	}
	if err == nil {
		p.noteStored(wanted)
	} else if errs.Overtaken(err) {
		return nil // someone came between the read and the write
	}
	return err
}

func (p *Presence) noteStored(wanted int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stored = wanted
	close(p.changed)
	p.changed = make(chan struct{})
}
