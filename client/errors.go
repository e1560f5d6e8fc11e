package client

import (
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/wire"
)

// The server's refusals. Each prints as ZooKeeper's name for it.
var (
	ErrNoNode                  error = wire.ErrNoNode
	ErrNodeExists              error = wire.ErrNodeExists
	ErrBadVersion              error = wire.ErrBadVersion
	ErrNotEmpty                error = wire.ErrNotEmpty
	ErrNoChildrenForEphemerals error = wire.ErrNoChildrenForEphemerals
	ErrNoAuth                  error = wire.ErrNoAuth
	ErrInvalidACL              error = wire.ErrInvalidACL
	ErrBadArguments            error = wire.ErrBadArguments
	ErrUnimplemented           error = wire.ErrUnimplemented
	ErrQuotaExceeded           error = wire.ErrQuotaExceeded
	ErrThrottled               error = wire.ErrThrottled
	ErrReconfigDisabled        error = wire.ErrReconfigDisabled
	ErrReconfigInProgress      error = wire.ErrReconfigInProgress
	ErrNewConfigNoQuorum       error = wire.ErrNewConfigNoQuorum

	// ErrAuthFailed means that the server refused the client's credentials, or
	// their absence. It closes the client.
	ErrAuthFailed error = wire.ErrAuthFailed
)

var (
	// ErrUnknownOutcome means that a write was sent and no reply came: it may or
	// may not have been applied. The error also matches what ended the wait. Later
	// calls on the same session see the write if it is ever applied.
	ErrUnknownOutcome = errors.New("outcome unknown")

	// ErrNoConnection means that the connection broke, or that no server could be
	// reached while the retry policy lasted.
	ErrNoConnection = errors.New("no connection to a server")

	// ErrSessionLost means that the session has expired, or was given up after a
	// whole timeout without a server. Its ephemeral nodes go with it.
	ErrSessionLost = errors.New("session lost")

	// ErrLeaseExpired is why a hold ends when the client can no longer prove that
	// its session is alive.
	ErrLeaseExpired = errors.New("lease expired")

	// ErrGuardFailed means that a transaction was refused because the hold that
	// guards it has ended; see [GuardOp]. The error also matches [ErrNoNode].
	ErrGuardFailed = errors.New("guard failed, since the hold has ended")

	// ErrClosed means that the client has been closed.
	ErrClosed = errors.New("client closed")

	// ErrInvalidPath means that a path breaks the rules for znode names.
	ErrInvalidPath = errors.New("invalid path")

	// ErrTooLarge means that a request or a reply is over the size limit.
	ErrTooLarge = errors.New("too large")

	errGivenUp = fmt.Errorf("%w: no server for a whole timeout", ErrSessionLost)
)

// An Error says which operation failed, and why.
type Error struct {
	Op    string // ZooKeeper's name for the operation, or a recipe's
	Path  string
	Index int // in a refused transaction, the position of the op that failed
	Err   error
}

func (e *Error) Error() string { return fmt.Sprintf("%s %s: %v", e.Op, e.Path, e.Err) }

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }
