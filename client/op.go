package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A Stat is a znode's metadata. A zxid is a write's place in the order of all writes.
type Stat struct {
	Czxid          int64 // of the node's creation
	Mzxid          int64 // of the last change of its data
	Ctime          int64 // when it was created, in Unix milliseconds
	Mtime          int64 // when its data last changed
	Version        int32 // counts changes of its data
	Cversion       int32 // counts changes of its list of children
	Aversion       int32 // counts changes of its ACL
	EphemeralOwner int64 // the [Session.ID] of an ephemeral node's owner, else 0
	DataLength     int32
	NumChildren    int32
	Pzxid          int64 // of the last change of its list of children
}

// AnyVersion is the expected version that matches every node.
const AnyVersion = -1

// A CreateOption says what kind of node to create. With none, the node is
// persistent and has the client's default ACL.
type CreateOption interface{ apply(*Op) }

// A Flag is a CreateOption without a value.
type Flag uint8

// The flags.
const (
	Ephemeral        Flag = 1 << iota // the node is deleted when its session ends
	Sequential                        // the server appends a rising number to the name
	Container                         // the server deletes the node some time after its last child
	Parents                           // missing ancestors are created
	ContainerParents                  // missing ancestors are created as containers
	expiring
	guarding // marks a GuardOp
)

func (f Flag) apply(op *Op) { op.flags |= f }

type createFunc func(*Op)

func (f createFunc) apply(op *Op) { f(op) }

// WithTTL makes a node that the server deletes once it has no children and has not
// been written for d. A server that runs from a zoo.cfg needs extendedTypesEnabled.
func WithTTL(d time.Duration) CreateOption {
	return createFunc(func(op *Op) { op.flags, op.ttl = op.flags|expiring, d })
}

// WithACL gives the node this ACL instead of the default.
func WithACL(acl ...ACL) CreateOption {
	return createFunc(func(op *Op) { op.acl = append([]ACL{}, acl...) })
}

// An Op is one request, for [Nodes.Txn] or [Nodes.Batch]. It may be used many times.
type Op struct {
	kind     wire.Op
	path     string
	absolute bool // path ignores the chroot
	data     []byte
	version  int32
	flags    Flag
	ttl      time.Duration
	acl      []ACL
	watch    bool
	ops      []Op
	reconfig *wire.Reconfig
}

// CreateOp creates a node, as [Nodes.Create] does.
func CreateOp(path string, data []byte, opts ...CreateOption) Op {
	op := Op{kind: wire.OpCreate, path: path, data: data}
	for _, opt := range opts {
		opt.apply(&op)
	}
	return op
}

// SetOp replaces a node's data if it has this version.
func SetOp(path string, data []byte, version int32) Op {
	return Op{kind: wire.OpSetData, path: path, data: data, version: version}
}

// DeleteOp deletes a node if it has this version and no children.
func DeleteOp(path string, version int32) Op {
	return Op{kind: wire.OpDelete, path: path, version: version}
}

// CheckOp makes a transaction fail unless the node exists and has this version.
func CheckOp(path string, version int32) Op {
	return Op{kind: wire.OpCheck, path: path, version: version}
}

// GuardOp makes a transaction fail with [ErrGuardFailed] unless the node exists.
// It is what the Guard of a recipe's hold returns.
func GuardOp(path string) Op {
	return Op{kind: wire.OpCheck, path: path, version: AnyVersion, flags: guarding}
}

// TxnOp is a whole transaction as one op of a batch.
func TxnOp(ops ...Op) Op {
	op := Op{kind: wire.OpMulti, ops: ops}
	if len(ops) > 0 {
		op.path = ops[0].path
	}
	return op
}

// GetOp reads a node's data and Stat in a batch.
func GetOp(path string) Op { return Op{kind: wire.OpGetData, path: path} }

// StatOp reads a node's Stat in a batch. A missing node gives [ErrNoNode].
func StatOp(path string) Op { return Op{kind: wire.OpExists, path: path} }

// ChildrenOp reads a node's Stat and its children's names, unordered, in a batch.
func ChildrenOp(path string) Op { return Op{kind: wire.OpGetChildren2, path: path} }

// SyncOp makes the later reads of a batch see every write committed before it.
func SyncOp() Op { return Op{kind: wire.OpSync, path: "/"} }

// Watched returns a GetOp, StatOp or ChildrenOp that also sets [Result.Watch].
// Only StatOp does so for a missing node.
func (op Op) Watched() Op {
	op.watch = true
	return op
}

// Path returns the path that op was made with.
func (op Op) Path() string { return op.path }

// A Result is the outcome of an Op.
type Result struct {
	Err      error
	Path     string // the op's path; after a create, the name that was made
	Zxid     int64  // of a write: its place in the order of all writes, and a new node's Czxid
	Data     []byte
	Stat     Stat // after a read or a set
	Children []string
	ACL      []ACL
	Watch    *Watch
	Results  []Result // of a TxnOp's ops
}

// changes reports whether repeating op could change the tree twice.
func (op *Op) changes() bool {
	for i := range op.ops {
		if op.ops[i].changes() {
			return true
		}
	}
	return op.kind.IsWrite() && op.kind != wire.OpMulti || op.kind == wire.OpReconfig
}

func anyEphemeral(ops []Op) bool {
	for i := range ops {
		if ops[i].flags&Ephemeral != 0 || anyEphemeral(ops[i].ops) {
			return true
		}
	}
	return false
}

func (op *Op) fail(index int, err error) error {
	if op.flags == guarding && errors.Is(err, ErrNoNode) {
		err = fmt.Errorf("%w: %w", ErrGuardFailed, err)
	}
	return &Error{Op: op.kind.String(), Path: op.path, Index: index, Err: err}
}

var createModes = map[Flag]wire.CreateMode{
	0: wire.ModePersistent, Sequential: wire.ModeSequential, Container: wire.ModeContainer,
	Ephemeral: wire.ModeEphemeral, Ephemeral | Sequential: wire.ModeEphemeralSequential,
	expiring: wire.ModeTTL, expiring | Sequential: wire.ModeTTLSequential,
}

// request checks op and translates it. Index is its position in a transaction.
func (c *config) request(op *Op, index int) (wire.Request, error) {
	req := wire.Request{Op: op.kind, Data: op.data, Version: op.version, ACL: aclToWire(op.acl), Reconfig: op.reconfig}
	if op.kind == wire.OpMulti {
		req.Ops = make([]wire.Request, len(op.ops))
		for i := range op.ops {
			inner, err := &op.ops[i], error(nil)
			if k := inner.kind; k != wire.OpCreate && k != wire.OpSetData && k != wire.OpDelete && k != wire.OpCheck {
				return req, inner.fail(i, fmt.Errorf("%w: a transaction takes only create, set, delete and check", ErrBadArguments))
			}
			if req.Ops[i], err = c.request(inner, i); err != nil {
				return req, err
			}
		}
		return req, nil
	}

	name := op.path
	if op.flags&Sequential != 0 {
		name += "0"
	}
	if err := wire.ValidatePath(name); err != nil {
		return req, op.fail(index, fmt.Errorf("%w: %w", ErrInvalidPath, err))
	}
	if op.watch && op.kind != wire.OpGetData && op.kind != wire.OpExists && op.kind != wire.OpGetChildren2 {
		return req, op.fail(index, fmt.Errorf("%w: only a read can be watched", ErrBadArguments))
	}
	req.Path = c.serverPath(op)
	if req.Data == nil {
		req.Data = []byte{} // other clients would read nil as null
	}
	if op.kind != wire.OpCreate {
		return req, nil
	}

	var ok bool
	if req.Mode, ok = createModes[op.flags&^(Parents|ContainerParents)]; !ok {
		return req, op.fail(index, fmt.Errorf("%w: these create options exclude each other", ErrBadArguments))
	}
	if req.Mode == wire.ModeContainer {
		req.Op = wire.OpCreateContainer
	} else if req.Mode.IsTTL() {
		req.Op, req.TTL = wire.OpCreateTTL, op.ttl.Milliseconds()
	}
	if req.ACL == nil {
		req.ACL = c.acl
	}
	return req, nil
}

func (c *config) serverPath(op *Op) string {
	switch {
	case op.absolute || c.chroot == "":
		return op.path
	case op.path == "/" && op.flags&Sequential == 0:
		return c.chroot
	}
	return c.chroot + op.path
}

func (c *config) userPath(path string) string {
	if path == c.chroot {
		return "/"
	}
	return strings.TrimPrefix(path, c.chroot)
}

// result translates the server's reply to op.
func (c *config) result(op *Op, reply *wire.Response) Result {
	r := Result{Path: op.path, Zxid: reply.Zxid, Data: reply.Data, Stat: Stat(reply.Stat), Children: reply.Children, ACL: aclFromWire(reply.ACL)}
	switch {
	case reply.Err != wire.OK:
		r.Err = op.fail(0, refusal(reply.Err))
	case op.kind == wire.OpCreate:
		r.Path = c.userPath(reply.Path)
	case op.kind == wire.OpMulti && len(reply.Ops) != len(op.ops):
		r.Err = op.fail(0, fmt.Errorf("%w: %w", ErrUnknownOutcome, wire.ErrMarshalling))
	case op.kind == wire.OpMulti:
		if i := slices.IndexFunc(reply.Ops, func(inner wire.Response) bool { return inner.Err != wire.OK }); i >= 0 {
			return Result{Path: op.path, Err: op.ops[i].fail(i, refusal(reply.Ops[i].Err))}
		}
		r.Results = make([]Result, len(op.ops))
		for i := range op.ops {
			reply.Ops[i].Zxid = reply.Zxid
			r.Results[i] = c.result(&op.ops[i], &reply.Ops[i])
		}
	}
	return r
}

func refusal(code wire.Code) error {
	switch code {
	case wire.ErrSessionExpired:
		return ErrSessionLost
	case wire.ErrAuthRequired:
		return ErrAuthFailed
	}
	return code
}
