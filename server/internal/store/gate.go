package store

import "github.com/paddock-zk/paddock/server/internal/wal"

// A gate runs one change to the disk at a time. It is built on a channel because
// waiting for a mutex would stop a test's fake clock.
type gate struct {
	turn chan struct{}
	err  error // if set, the outcome of every later change; guarded by turn
}

func newGate() gate { return gate{turn: make(chan struct{}, 1)} }

func (g *gate) do(change func() error) error {
	g.turn <- struct{}{}
	defer func() { <-g.turn }()
	if g.err != nil {
		return g.err
	}
	return change()
}

// close waits for a running change and refuses later ones.
func (g *gate) close() {
	g.turn <- struct{}{}
	g.err = wal.ErrClosed
	<-g.turn
}
