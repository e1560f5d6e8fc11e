package vfs

import "errors"

// ErrClosed reports use of storage after it was closed.
var ErrClosed = errors.New("storage is closed")

// A Gate runs one change to some files at a time. A change that fails leaves
// them in doubt, so all later ones fail too. It is built on a channel, because
// waiting for a mutex would stop a test's fake clock.
type Gate chan error

// NewGate returns an open Gate.
func NewGate() Gate {
	g := make(Gate, 1)
	g <- nil
	return g
}

// Do runs change in its turn, and returns its error or an earlier change's.
func (g Gate) Do(change func() error) error {
	err := <-g
	if err == nil {
		err = change()
	}
	g <- err
	return err
}

// Close waits for a running change, and makes later ones fail with ErrClosed.
func (g Gate) Close() {
	<-g //nolint:errcheck // The change that failed has reported it.
	g <- ErrClosed
}
