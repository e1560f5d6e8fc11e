package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/internal/wire"
)

// statuses gives the HTTP status of each code.
var statuses = map[wire.Code]int{
	wire.ErrBadArguments:            http.StatusBadRequest,
	wire.ErrInvalidACL:              http.StatusBadRequest,
	wire.ErrMarshalling:             http.StatusBadRequest,
	wire.ErrAuthFailed:              http.StatusUnauthorized,
	wire.ErrAuthRequired:            http.StatusUnauthorized,
	wire.ErrNoAuth:                  http.StatusForbidden,
	wire.ErrNoNode:                  http.StatusNotFound,
	wire.ErrNodeExists:              http.StatusConflict,
	wire.ErrNotEmpty:                http.StatusConflict,
	wire.ErrNoChildrenForEphemerals: http.StatusConflict,
	wire.ErrNewConfigNoQuorum:       http.StatusConflict,
	wire.ErrReconfigInProgress:      http.StatusConflict,
	wire.ErrSessionExpired:          http.StatusGone,
	wire.ErrBadVersion:              http.StatusPreconditionFailed,
	wire.ErrQuotaExceeded:           http.StatusTooManyRequests,
	wire.ErrThrottled:               http.StatusTooManyRequests,
	wire.ErrUnimplemented:           http.StatusNotImplemented,
	wire.ErrConnectionLoss:          http.StatusGatewayTimeout, // the outcome is unknown
	wire.ErrOperationTimeout:        http.StatusGatewayTimeout,
}

// A failure is an error whose status is not that of its code.
type failure struct {
	status int
	error
}

func (f failure) Unwrap() error { return f.error }

// errNotServing means that nothing was tried.
var errNotServing = failure{http.StatusServiceUnavailable, fmt.Errorf("%w: this member is not in touch with a leader", wire.ErrConnectionLoss)}

var errBusy = fmt.Errorf("%w: too many large requests or replies at once", wire.ErrThrottled)

// An opError names the op that made a transaction fail.
type opError struct {
	index int
	error
}

func (e opError) Unwrap() error { return e.error }

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", wire.ErrBadArguments, fmt.Sprintf(format, args...))
}

// fail answers with err.
func (c *call) fail(err error) {
	code, ok := errors.AsType[wire.Code](err)
	if !ok {
		code = wire.ErrConnectionLoss
	}
	status, body := cmp.Or(statuses[code], http.StatusInternalServerError), admin.Error{Name: code.Error(), Message: err.Error()}
	if f, ok := errors.AsType[failure](err); ok {
		status = f.status
	} else if status == http.StatusForbidden && c.r.Header.Get("Authorization") == "" {
		status = http.StatusUnauthorized // many clients send credentials only when asked
	}
	if e, ok := errors.AsType[opError](err); ok {
		body.Op = &e.index
	}
	if status == http.StatusUnauthorized {
		c.Header().Set("WWW-Authenticate", `Basic realm="paddock", charset="UTF-8"`)
	}
	_ = c.json(status, body)
}
