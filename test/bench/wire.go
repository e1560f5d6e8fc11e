package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

// dial opens a session that needs no pings.
func (s *site) dial(ctx context.Context, client int) (*raw.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", s.addr(client))
	if err != nil {
		return nil, err
	}
	if s.tls != nil {
		conn = tls.Client(conn, s.tls)
	}
	return raw.Handshake(ctx, conn, raw.Session{Timeout: 5 * time.Minute})
}

// onWire makes a measure that has n sessions, and a root that all of them see.
func onWire(n int, f func(context.Context, *site, []*raw.Conn) (float64, error)) measure {
	return func(ctx context.Context, s *site) (figure float64, err error) {
		conns := make([]*raw.Conn, n)
		if n > 1000 {
			conns = conns[:s.size(n)]
		}
		defer func() { err = errors.Join(err, each(conns, end)) }()
		err = each(conns, func(i int, _ *raw.Conn) (err error) {
			if conns[i], err = s.dial(ctx, i); err == nil {
				_, err = conns[i].Do(raw.Create(s.root, nil, wire.ModePersistent))
			}
			if errors.Is(err, wire.ErrNodeExists) {
				return nil
			}
			return err
		})
		if err != nil {
			return 0, err
		}
		return f(ctx, s, conns)
	}
}

func end(_ int, c *raw.Conn) error {
	if c == nil {
		return nil
	}
	return c.End()
}

// each calls f for all items, several at a time.
func each[T any](items []T, f func(int, T) error) error {
	var group errgroup.Group
	group.SetLimit(32) // ZooKeeper's listen backlog is 50
	for i, item := range items {
		group.Go(func() error { return f(i, item) })
	}
	return group.Wait()
}

// do makes a step of a request.
func do(c *raw.Conn, req wire.Request) step {
	return func(context.Context) error {
		_, err := c.Do(req)
		return err
	}
}

// A pipe keeps requests in flight on a connection.
type pipe struct {
	*raw.Conn
	next     func() wire.Request
	depth    int
	inFlight int
	resp     wire.Response
}

// step fills the pipe and takes one reply.
func (p *pipe) step(context.Context) error {
	for ; p.inFlight < p.depth; p.inFlight++ {
		req := p.next()
		p.Send(&req)
	}
	return p.receive()
}

func (p *pipe) receive() error {
	if !p.Buffered() {
		if err := p.Flush(); err != nil {
			return err
		}
	}
	p.inFlight--
	if err := p.Recv(&p.resp); err != nil {
		return err
	}
	return p.resp.Err.Err()
}

func (p *pipe) drain() (err error) {
	for err == nil && p.inFlight > 0 {
		err = p.receive()
	}
	return err
}

// pipelined has each session read or set a node of its own.
func pipelined(sessions, depth, readPercent, size int) measure {
	return onWire(sessions, func(ctx context.Context, s *site, conns []*raw.Conn) (float64, error) {
		value := noise(size)
		var pipes []*pipe
		var steps []step
		for i, c := range conns {
			node, random := fmt.Sprint(s.root, "/", i), rand.New(rand.NewPCG(1, uint64(i)))
			if _, err := c.Do(raw.Create(node, value, wire.ModeEphemeral)); err != nil {
				return 0, err
			}
			p := &pipe{Conn: c, depth: depth, next: func() wire.Request {
				if random.IntN(100) < readPercent {
					return raw.Get(node)
				}
				return raw.Set(node, value)
			}}
			pipes, steps = append(pipes, p), append(steps, p.step)
		}
		rate, err := s.rate(ctx, steps)
		return rate, errors.Join(err, each(pipes, func(_ int, p *pipe) error { return p.drain() }))
	})
}

// noise returns a value that does not compress.
func noise(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(value) // never fails
	return value
}

// fill creates parent with n children of 100 bytes.
func fill(ctx context.Context, s *site, parent string, n int) error {
	c, err := s.dial(ctx, 0)
	if err != nil {
		return err
	}
	if _, err := c.Do(raw.Create(parent, nil, wire.ModePersistent)); err != nil {
		return errors.Join(err, c.End())
	}
	value := noise(100)
	p := &pipe{Conn: c, depth: min(n, 500), next: func() wire.Request {
		n--
		return raw.Create(fmt.Sprint(parent, "/", n), value, wire.ModePersistent)
	}}
	for err == nil && n > 0 {
		err = p.step(ctx)
	}
	return errors.Join(err, p.drain(), c.End())
}

// loneWrite times one client's writes.
func loneWrite(q float64) measure {
	return onWire(1, func(ctx context.Context, s *site, conns []*raw.Conn) (float64, error) {
		return s.latency(ctx, q, do(conns[0], raw.Set(s.root, noise(100))))
	})
}

func listing(children int) measure {
	return onWire(1, func(ctx context.Context, s *site, conns []*raw.Conn) (float64, error) {
		parent, err := s.fixture(ctx, s.size(children))
		if err != nil {
			return 0, err
		}
		return s.latency(ctx, 0.5, do(conns[0], raw.Children(parent)))
	})
}

// fanOut times a write until the last of the sessions that watch it has heard.
func fanOut(watchers int) measure {
	return onWire(watchers, func(ctx context.Context, s *site, conns []*raw.Conn) (float64, error) {
		var took []float64
		for range 5 {
			err := each(conns, func(_ int, c *raw.Conn) error {
				return do(c, wire.Request{Op: wire.OpGetData, Path: s.root, Watch: true})(ctx)
			})
			start := time.Now()
			err = errors.Join(err, do(conns[0], raw.Set(s.root, nil))(ctx))
			for i := 0; err == nil && i < len(conns); i++ {
				_, err = conns[i].NextEvent()
			}
			if err != nil {
				return 0, err
			}
			took = append(took, millisSince(start))
		}
		return quantile(took, 0.5), nil
	})
}

// textbookLock is the lock of ZooKeeper's recipes page, with no shortcut.
func textbookLock(contenders int) measure {
	return onWire(contenders, func(ctx context.Context, s *site, conns []*raw.Conn) (float64, error) {
		var steps []step
		for _, c := range conns {
			steps = append(steps, func(ctx context.Context) error {
				own, err := c.Do(raw.Create(s.root+"/lock-", nil, wire.ModeEphemeralSequential))
				for first := false; err == nil && !first; {
					first, err = awaitPredecessor(c, own.Path)
				}
				if err != nil {
					return err
				}
				return do(c, raw.Delete(own.Path))(ctx)
			})
		}
		return s.rate(ctx, steps)
	})
}

func awaitPredecessor(c *raw.Conn, own string) (none bool, err error) {
	parent, name := path.Dir(own), path.Base(own)
	line, err := c.Do(raw.Children(parent))
	ahead := slices.DeleteFunc(line.Children, func(other string) bool { return other >= name })
	if err != nil || len(ahead) == 0 {
		return true, err
	}
	_, err = c.Do(wire.Request{Op: wire.OpGetData, Path: parent + "/" + slices.Max(ahead), Watch: true})
	if err == nil {
		_, err = c.NextEvent()
	} else if errors.Is(err, wire.ErrNoNode) {
		err = nil
	}
	return false, err
}
