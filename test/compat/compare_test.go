package compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

// A comparison sends the same random requests to the subject and to ZooKeeper,
// in lockstep, and demands the same replies and notifications in the same order.
type comparison struct {
	gen                *generator
	subject, reference *side
	modes              [clients]watchModes
	zxids              zxidPairs
	history            []string
	seen               map[string]int // outcomes, such as "create OK" and "event deleted"
}

// compare runs one seed below root, which must not exist yet. It adds the
// outcomes that it met to seen, and returns the first mismatch.
func compare(ctx context.Context, subject, reference []string, root string, seed uint64, steps int, seen map[string]int) error {
	c := &comparison{
		gen:     &generator{Rand: rand.New(rand.NewPCG(seed, 0)), root: root},
		subject: newSide(subject), reference: newSide(reference),
		zxids: zxidPairs{{0, 0}}, seen: seen,
	}
	defer c.subject.end()
	defer c.reference.end()
	err := c.begin(ctx)
	for ; err == nil && steps > 0; steps-- {
		err = c.step(ctx)
	}
	if err != nil {
		return fmt.Errorf("seed %d: %w\nthe last steps:\n%s", seed, err, strings.Join(c.history[max(0, len(c.history)-4):], "\n"))
	}
	return nil
}

func (c *comparison) begin(ctx context.Context) error {
	for client := range clients {
		c.modes[client] = watchModes{}
		if err := errors.Join(c.subject.connect(ctx, client, client, false), c.reference.connect(ctx, client, client, false)); err != nil {
			return err
		}
	}
	return c.send(ctx, 0, raw.Create(c.gen.root, nil, wire.ModePersistent))
}

func (c *comparison) step(ctx context.Context) error {
	client := c.gen.IntN(clients)
	if !c.gen.oneIn(40) {
		return c.send(ctx, client, c.gen.burst()...)
	}
	member, req := c.gen.IntN(clients), c.gen.setWatches()
	c.modes[client] = watchModes{}
	c.modes[client].restore(req.Watches)
	since := c.zxids[max(0, len(c.zxids)-1-c.gen.IntN(100))]
	c.history = append(c.history, fmt.Sprintf("client %d: resume on member %d, %s since %#x", client, member, describe(req), since))
	return c.both(func(s *side) error {
		if err := s.connect(ctx, client, member, true); err != nil {
			return err
		}
		if err := s.settle(); err != nil {
			return err
		}
		req.Watches.SinceZxid = since.reference
		if s == c.subject {
			req.Watches.SinceZxid = since.subject
		}
		return s.exchange(client, req)
	}, false)
}

func (c *comparison) send(ctx context.Context, client int, reqs ...wire.Request) error {
	reqs = avoidDifferences(reqs, c.modes[client], func(path string) bool {
		// The subject reads too, so that both sides go on with the same xids.
		_, _ = c.subject.conns[client].Do(raw.Get(path))
		_, err := c.reference.conns[client].Do(raw.Get(path))
		return !errors.Is(err, wire.ErrNoAuth)
	})
	c.history = append(c.history, fmt.Sprintf("client %d: %s", client, describe(reqs)))
	closes := reqs[0].Op == wire.OpCloseSession
	return c.both(func(s *side) error {
		if err := s.exchange(client, reqs...); err != nil {
			return err
		}
		heard := s.heard[client]
		if last := heard[len(heard)-1]; closes || last.Err == wire.ErrAuthFailed {
			s.heard[client] = []wire.Response{last} // a closing session may or may not hear of its own ephemerals
			if frame, err := s.conns[client].RecvFrame(); err == nil {
				return fmt.Errorf("the connection stayed open and sent %x", frame)
			}
			clear(c.modes[client])
			return s.connect(ctx, client, client, !closes)
		}
		return nil
	}, closes)
}

// both does one thing on each side and compares all that the clients hear of
// it. The end of a session deletes its nodes in no defined order.
func (c *comparison) both(act func(*side) error, unordered bool) error {
	run := func(s *side) (transcript, error) {
		if err := act(s); err != nil {
			return transcript{}, err
		}
		if err := s.settle(); err != nil {
			return transcript{}, err
		}
		return s.take()
	}
	want, referenceErr := run(c.reference)
	got, err := run(c.subject)
	if referenceErr != nil {
		return fmt.Errorf("ZooKeeper: %w", referenceErr)
	} else if err != nil {
		return fmt.Errorf("subject: %w", err)
	}
	for client := range clients {
		if unordered {
			sortEvents(got[client])
			sortEvents(want[client])
		}
		if err := c.match(got[client], want[client]); err != nil {
			return fmt.Errorf("client %d: %w", client, err)
		}
		c.learn(want[client])
	}
	return nil
}

func (c *comparison) match(got, want []wire.Response) error {
	reconcile(got, want)
	gotZxids, wantZxids := takeZxids(got), takeZxids(want)
	if describe(got) != describe(want) {
		return fmt.Errorf("replies differ\nsubject:   %s\nZooKeeper: %s", describe(got), describe(want))
	}
	for i := range gotZxids {
		if err := c.zxids.add(zxidPair{gotZxids[i], wantZxids[i]}); err != nil {
			return fmt.Errorf("%w, in %s", err, describe(want))
		}
	}
	return nil
}

// learn counts outcomes, and tells the generator of new sequential nodes.
func (c *comparison) learn(resps []wire.Response) {
	for resp := range walk(resps) {
		if resp.Xid == wire.XidEvent {
			c.seen["event "+resp.Event.Type.String()]++
			continue
		}
		c.seen[resp.Op.String()+" "+resp.Err.Error()]++
		if names := c.gen.sequential; resp.Op.IsCreate() && strings.Contains(resp.Path, "00000") {
			c.gen.sequential = append(names[max(0, len(names)-4):], resp.Path)
		}
	}
}

// walk yields each reply and each entry of a multi reply.
func walk(resps []wire.Response) iter.Seq[*wire.Response] {
	return func(yield func(*wire.Response) bool) {
		for i := range resps {
			if !yield(&resps[i]) {
				return
			}
			for j := range resps[i].Ops {
				if !yield(&resps[i].Ops[j]) {
					return
				}
			}
		}
	}
}

func sortEvents(resps []wire.Response) {
	slices.SortStableFunc(resps, func(a, b wire.Response) int { return cmp.Compare(describe(a.Event), describe(b.Event)) })
}

// takeZxids moves every zxid out of resps.
func takeZxids(resps []wire.Response) (zxids []int64) {
	for resp := range walk(resps) {
		for _, zxid := range []*int64{&resp.Zxid, &resp.Stat.Czxid, &resp.Stat.Mzxid, &resp.Stat.Pzxid} {
			zxids, *zxid = append(zxids, *zxid), 0
		}
	}
	return zxids
}

// A zxidPair is what the two servers call one transaction.
type zxidPair struct{ subject, reference int64 }

// zxidPairs rise strictly on both sides: the servers may number transactions
// differently, but must agree on which are equal and which came first.
type zxidPairs []zxidPair

func (pairs *zxidPairs) add(p zxidPair) error {
	i, known := slices.BinarySearchFunc(*pairs, p, func(a, b zxidPair) int { return cmp.Compare(a.reference, b.reference) })
	if !known {
		*pairs = slices.Insert(*pairs, i, p)
	}
	around := (*pairs)[max(0, i-1):min(len(*pairs), i+2)]
	ok := (*pairs)[i] == p
	for j := 1; j < len(around); j++ {
		ok = ok && around[j-1].subject < around[j].subject
	}
	if !ok {
		return fmt.Errorf("zxids {subject ZooKeeper} %#x do not fit among %#x", p, around)
	}
	return nil
}
