// Package election elects one leader among processes.
//
// Candidates lead in the order in which they stood, and two terms never
// overlap: a term's context ends before the next can begin. A term survives a
// disconnect that is shorter than the session's lease. After a longer one it
// ends, and the next candidate leads once the session has expired. A candidate
// whose session expires stands again, at the back.
package election

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/recipes"
)

// An Election is the election at one path, which Curator's LeaderSelector may
// share. It is safe for concurrent use; each campaign is a candidate of its own.
type Election struct{ line recipes.Line }

// An Option changes how an election writes its nodes.
type Option func(*Election)

// WithMarker names the nodes with another marker: [recipes.LatchMarker] to share
// the path with Curator's LeaderLatch, [recipes.KazooLockMarker] with kazoo's Election.
func WithMarker(marker string) Option { return func(e *Election) { e.line.Marker = marker } }

// New returns the election at path. It does no I/O.
func New(c *client.Client, path string, opts ...Option) *Election {
	e := &Election{recipes.Line{Client: c, Path: path}}
	for _, opt := range opts {
		opt(e)
	}
	return e
}

// Campaign stands with data that others can read, such as an address, and
// waits through any outage until elected. Ctx bounds the wait only.
func (e *Election) Campaign(ctx context.Context, data []byte) (*Term, error) {
	h, err := e.line.Lock(ctx, data)
	if err != nil {
		return nil, err
	}
	return &Term{h}, nil
}

// Lead campaigns, and calls f when elected, with a context that ends with ctx or
// with the term. If the term is lost, Lead stands again once f has returned.
// If f returns during its term, Lead resigns and returns what f did.
func (e *Election) Lead(ctx context.Context, data []byte, f func(ctx context.Context, t *Term) error) error {
	for {
		t, err := e.Campaign(ctx, data)
		if err != nil {
			return err
		}
		err = t.hold.Do(ctx, func(ctx context.Context, _ *recipes.Hold) error { return f(ctx, t) })
		if errors.Is(context.Cause(t.Context()), recipes.ErrReleased) {
			return err
		}
	}
}

// A Term is one period of leadership. Once lost it stays lost, but the next
// candidate waits until Resign or the end of the session, so always call Resign.
type Term struct{ hold *recipes.Hold }

// Context returns a context that ends before anyone else can lead. [context.Cause] says why.
func (t *Term) Context() context.Context { return t.hold.Context() }

// Token returns a fencing token that is greater than that of every earlier term.
func (t *Term) Token() int64 { return t.hold.Token() }

// Guard returns an op that makes a transaction fail with [client.ErrGuardFailed]
// once someone else can lead.
func (t *Term) Guard() client.Op { return t.hold.Guard() }

// Set changes the data that others see, and keeps the term. It fails once the
// term has ended, and with [recipes.ErrLatchData] under [recipes.LatchMarker].
func (t *Term) Set(ctx context.Context, data []byte) error { return t.hold.Set(ctx, data) }

// Resign ends the term and lets the next candidate lead. If ctx ends first,
// that goes on in the background. It may be called again.
func (t *Term) Resign(ctx context.Context) error { return t.hold.Unlock(ctx) }
