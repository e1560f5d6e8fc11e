package wire

// A Code is the outcome of a request. Every Code but OK is an error; use Err to
// turn one that may be OK into an error value.
type Code int32

// The codes.
const (
	OK                         Code = 0
	ErrSystem                  Code = -1
	ErrRuntimeInconsistency    Code = -2
	ErrDataInconsistency       Code = -3
	ErrConnectionLoss          Code = -4
	ErrMarshalling             Code = -5
	ErrUnimplemented           Code = -6
	ErrOperationTimeout        Code = -7
	ErrBadArguments            Code = -8
	ErrUnknownSession          Code = -12
	ErrNewConfigNoQuorum       Code = -13
	ErrReconfigInProgress      Code = -14
	ErrAPI                     Code = -100
	ErrNoNode                  Code = -101
	ErrNoAuth                  Code = -102
	ErrBadVersion              Code = -103
	ErrNoChildrenForEphemerals Code = -108
	ErrNodeExists              Code = -110
	ErrNotEmpty                Code = -111
	ErrSessionExpired          Code = -112
	ErrInvalidACL              Code = -114
	ErrAuthFailed              Code = -115
	ErrSessionMoved            Code = -118
	ErrNotReadOnly             Code = -119
	ErrNoWatcher               Code = -121
	ErrReconfigDisabled        Code = -123
	ErrAuthRequired            Code = -124
	ErrQuotaExceeded           Code = -125
	ErrThrottled               Code = -127
)

var codeNames = map[Code]string{
	OK:                         "OK",
	ErrSystem:                  "SystemError",
	ErrRuntimeInconsistency:    "RuntimeInconsistency",
	ErrDataInconsistency:       "DataInconsistency",
	ErrConnectionLoss:          "ConnectionLoss",
	ErrMarshalling:             "MarshallingError",
	ErrUnimplemented:           "Unimplemented",
	ErrOperationTimeout:        "OperationTimeout",
	ErrBadArguments:            "BadArguments",
	ErrUnknownSession:          "UnknownSession",
	ErrNewConfigNoQuorum:       "NewConfigNoQuorum",
	ErrReconfigInProgress:      "ReconfigInProgress",
	ErrAPI:                     "APIError",
	ErrNoNode:                  "NoNode",
	ErrNoAuth:                  "NoAuth",
	ErrBadVersion:              "BadVersion",
	ErrNoChildrenForEphemerals: "NoChildrenForEphemerals",
	ErrNodeExists:              "NodeExists",
	ErrNotEmpty:                "NotEmpty",
	ErrSessionExpired:          "SessionExpired",
	ErrInvalidACL:              "InvalidACL",
	ErrAuthFailed:              "AuthFailed",
	ErrSessionMoved:            "SessionMoved",
	ErrNotReadOnly:             "NotReadOnly",
	ErrNoWatcher:               "NoWatcher",
	ErrReconfigDisabled:        "ReconfigDisabled",
	ErrAuthRequired:            "SessionClosedRequireAuth",
	ErrQuotaExceeded:           "QuotaExceeded",
	ErrThrottled:               "ThrottledOp",
}

// Error returns ZooKeeper's name for the code, such as NoNode.
func (c Code) Error() string { return nameOf(codeNames, c, "error ") }

// Err returns nil for OK, and otherwise c.
func (c Code) Err() error {
	if c == OK {
		return nil
	}
	return c
}
