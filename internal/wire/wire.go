// Package wire holds the types, the codec and the path rules of the ZooKeeper
// client protocol, in both directions.
//
// Every message is a frame: a big-endian int32 length and that many bytes. The
// first frame each way is the handshake. After it:
//
//	request: xid:i32 op:i32 body
//	reply:   xid:i32 zxid:i64 err:i32 body    (a body only if err is 0)
//
// Buffers, strings and lists start with an int32 length, where -1 means null.
// Encoders append to a slice. Decoded buffers alias the input; strings do not.
package wire

import "strconv"

// MaxFrame is ZooKeeper's default limit on a request frame (jute.maxbuffer).
const MaxFrame = 1<<20 - 1

// AnyVersion is the expected version that matches every node.
const AnyVersion = -1

// Xids with a fixed meaning.
const (
	XidEvent = -1
	XidPing  = -2
	XidAuth  = -4
)

// An Op is a request's opcode.
type Op int32

// The opcodes. OpError appears only as the type of a failed entry in a multi reply.
const (
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpWhoAmI               Op = 107
	OpCloseSession         Op = -11
	OpError                Op = -1
)

var opNames = map[Op]string{
	OpCreate: "create", OpDelete: "delete", OpExists: "exists", OpGetData: "getData",
	OpSetData: "setData", OpGetACL: "getACL", OpSetACL: "setACL", OpGetChildren: "getChildren",
	OpSync: "sync", OpPing: "ping", OpGetChildren2: "getChildren2", OpCheck: "check",
	OpMulti: "multi", OpCreate2: "create2", OpReconfig: "reconfig", OpCheckWatches: "checkWatches",
	OpRemoveWatches: "removeWatches", OpCreateContainer: "createContainer", OpCreateTTL: "createTTL",
	OpMultiRead: "multiRead", OpAuth: "auth", OpSetWatches: "setWatches", OpSASL: "sasl",
	OpGetEphemerals: "getEphemerals", OpGetAllChildrenNumber: "getAllChildrenNumber",
	OpSetWatches2: "setWatches2", OpAddWatch: "addWatch", OpWhoAmI: "whoAmI",
	OpCloseSession: "closeSession", OpError: "error",
}

func (op Op) String() string { return nameOf(opNames, op, "op ") }

// IsCreate reports whether op is one of the four creates.
func (op Op) IsCreate() bool {
	return op == OpCreate || op == OpCreate2 || op == OpCreateContainer || op == OpCreateTTL
}

// IsWrite reports whether op, sent by itself, is a transaction on the tree.
// Sync and reconfig are not, and a check is valid only inside a multi.
func (op Op) IsWrite() bool {
	return op.IsCreate() || op == OpDelete || op == OpSetData || op == OpSetACL || op == OpMulti || op == OpCloseSession
}

// IsRead reports whether op is answered from the tree without changing it.
func (op Op) IsRead() bool {
	switch op {
	case OpExists, OpGetData, OpGetACL, OpGetChildren, OpGetChildren2, OpMultiRead, OpGetEphemerals, OpGetAllChildrenNumber:
		return true
	}
	return false
}

// A CreateMode is the flags field of a create: one of a list of values, not a set of bits.
type CreateMode int32

// The create modes.
const (
	ModePersistent CreateMode = iota
	ModeEphemeral
	ModeSequential
	ModeEphemeralSequential
	ModeContainer
	ModeTTL
	ModeTTLSequential
)

// MaxTTL is the longest time to live of a node, in milliseconds.
const MaxTTL = 1<<40 - 1

// IsEphemeral reports whether the node ends with its session.
func (m CreateMode) IsEphemeral() bool { return m == ModeEphemeral || m == ModeEphemeralSequential }

// IsSequential reports whether the server appends a number to the name.
func (m CreateMode) IsSequential() bool {
	return m == ModeSequential || m == ModeEphemeralSequential || m == ModeTTLSequential
}

// IsTTL reports whether the node has a time to live.
func (m CreateMode) IsTTL() bool { return m == ModeTTL || m == ModeTTLSequential }

// Values of Request.WatchType in checkWatches and removeWatches.
const (
	WatchChildren = 1 + iota
	WatchData
	WatchAny
	WatchPersistent
	WatchRecursive
)

// Values of Request.WatchType in addWatch.
const (
	AddWatchPersistent = iota
	AddWatchRecursive
)

// A Stat is a znode's metadata. Times are Unix milliseconds. In JSON, for REST
// and the command line, zxids and session ids are strings, since they exceed 2^53.
type Stat struct {
	Czxid          int64 `json:"czxid,string"`
	Mzxid          int64 `json:"mzxid,string"`
	Ctime          int64 `json:"ctime"`
	Mtime          int64 `json:"mtime"`
	Version        int32 `json:"version"`
	Cversion       int32 `json:"cversion"`
	Aversion       int32 `json:"aversion"`
	EphemeralOwner int64 `json:"ephemeralOwner,string"`
	DataLength     int32 `json:"dataLength"`
	NumChildren    int32 `json:"numChildren"`
	Pzxid          int64 `json:"pzxid,string"`
}

// A Perm is a set of permissions.
type Perm int32

// The permissions.
const (
	PermRead Perm = 1 << iota
	PermWrite
	PermCreate
	PermDelete
	PermAdmin
	PermAll = PermAdmin<<1 - 1
)

// An ACL is one entry of a znode's access control list.
type ACL struct {
	Perms      Perm
	Scheme, ID string
}

// OpenACL returns the list that lets anyone do anything.
func OpenACL() []ACL { return []ACL{{PermAll, "world", "anyone"}} }

// An Identity is something that a connection has proved about itself.
type Identity struct{ Scheme, ID string }

// An EventType says what happened to a watched znode.
type EventType int32

// The event types that a server sends.
const (
	EventCreated EventType = 1 + iota
	EventDeleted
	EventDataChanged
	EventChildrenChanged
)

var eventNames = map[EventType]string{
	EventCreated: "created", EventDeleted: "deleted", EventDataChanged: "changed", EventChildrenChanged: "children",
}

func (t EventType) String() string { return nameOf(eventNames, t, "event ") }

// An Event is a watch notification.
type Event struct {
	Type EventType
	Path string
}

func nameOf[T ~int32](names map[T]string, v T, unknown string) string {
	if name, ok := names[v]; ok {
		return name
	}
	return unknown + strconv.Itoa(int(v))
}
