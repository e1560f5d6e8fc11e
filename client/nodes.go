package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
)

// Nodes is the operations on znodes that a [Client] and a [Session] share.
// Their errors are of type [*Error]. A read sees the session's earlier writes,
// and may lag behind other clients' unless it follows [Nodes.Sync].
type Nodes struct {
	client  *Client
	session *Session // nil in a Client
}

// do runs one op, and creates parents for it if it asks for them.
func (n *Nodes) do(ctx context.Context, op Op) Result {
	for {
		r := n.Batch(ctx, op)[0]
		if r.Err == nil || !errors.Is(r.Err, ErrNoNode) {
			return r
		}
		failed := &op
		if e, ok := errors.AsType[*Error](r.Err); ok && op.kind == wire.OpMulti {
			failed = &op.ops[e.Index]
		}
		if failed.flags&(Parents|ContainerParents) == 0 {
			return r
		}
		parent, _ := wire.SplitPath(n.client.serverPath(failed))
		made, err := n.makePath(ctx, parent, failed.flags&ContainerParents != 0)
		if err != nil {
			r.Err = failed.fail(0, err)
			return r
		}
		if !made && op.kind == wire.OpMulti && deletes(op.ops, n.client, parent) {
			return r
		}
	}
}

// deletes reports whether one of ops deletes the node at a server's path.
func deletes(ops []Op, c *Client, path string) bool {
	return slices.ContainsFunc(ops, func(op Op) bool { return op.kind == wire.OpDelete && c.serverPath(&op) == path })
}

// makePath makes sure of a node and its ancestors, given the server's path.
func (n *Nodes) makePath(ctx context.Context, path string, containers bool) (made bool, err error) {
	op := Op{kind: wire.OpCreate, path: path, absolute: true}
	if containers && len(path) > len(n.client.chroot) {
		op.flags = Container
	}
	for {
		switch err := n.Batch(ctx, op)[0].Err; {
		case err == nil || errors.Is(err, ErrNodeExists):
			return err == nil, nil
		case errors.Is(err, ErrNoNode):
			parent, _ := wire.SplitPath(path)
			if _, err := n.makePath(ctx, parent, containers); err != nil {
				return false, err
			}
		case !errors.Is(err, ErrUnknownOutcome): // that is harmless here, and the next try says what ended it
			return false, err
		}
	}
}

// Create makes a node and returns its path, which differs from the one given if
// the node is [Sequential]. An [Ephemeral] belongs to the session of the moment:
// if that is lost, Create fails rather than use the next.
func (n *Nodes) Create(ctx context.Context, path string, data []byte, opts ...CreateOption) (string, error) {
	r := n.do(ctx, CreateOp(path, data, opts...))
	if r.Err != nil {
		return "", r.Err
	}
	return r.Path, nil
}

// Ensure creates an empty node and its ancestors, the chroot included, unless
// they exist. It takes the options of Create; the ancestors of a [Container] are containers.
func (n *Nodes) Ensure(ctx context.Context, path string, opts ...CreateOption) error {
	op := CreateOp(path, nil, opts...)
	if op.flags |= Parents; op.flags&Container != 0 {
		op.flags |= ContainerParents
	}
	if op.flags&Sequential != 0 {
		return op.fail(0, fmt.Errorf("%w: a sequential node cannot be ensured", ErrBadArguments))
	}
	for {
		err := n.do(ctx, op).Err
		if errors.Is(err, ErrNoAuth) { // the server checks that before it looks for the node
			if _, exists, _ := n.Exists(ctx, path); exists {
				return nil
			}
		}
		if errors.Is(err, ErrNodeExists) {
			return nil
		}
		if !errors.Is(err, ErrUnknownOutcome) {
			return err
		}
	}
}

// Get returns a node's data and Stat.
func (n *Nodes) Get(ctx context.Context, path string) ([]byte, Stat, error) {
	r := n.do(ctx, GetOp(path))
	return r.Data, r.Stat, r.Err
}

// Exists reports whether a node exists, and its Stat if so.
func (n *Nodes) Exists(ctx context.Context, path string) (Stat, bool, error) {
	return existence(n.do(ctx, StatOp(path)))
}

func existence(r Result) (Stat, bool, error) {
	if errors.Is(r.Err, ErrNoNode) {
		return Stat{}, false, nil
	}
	return r.Stat, r.Err == nil, r.Err
}

// Children returns the sorted names of a node's children, and its Stat.
func (n *Nodes) Children(ctx context.Context, path string) ([]string, Stat, error) {
	r := n.do(ctx, ChildrenOp(path))
	slices.Sort(r.Children)
	return r.Children, r.Stat, r.Err
}

// Set replaces a node's data if it has this version, or any for [AnyVersion].
func (n *Nodes) Set(ctx context.Context, path string, data []byte, version int32) (Stat, error) {
	r := n.do(ctx, SetOp(path, data, version))
	return r.Stat, r.Err
}

// Delete deletes a childless node if it has this version, or any for [AnyVersion].
func (n *Nodes) Delete(ctx context.Context, path string, version int32) error {
	return n.do(ctx, DeleteOp(path, version)).Err
}

// DeleteAll deletes a node and all below it, though not atomically. A node that
// is already gone is no error.
func (n *Nodes) DeleteAll(ctx context.Context, path string) error {
	if n.client.serverPath(&Op{path: path}) == "/" || n.client.chroot+path == "/zookeeper" {
		return &Error{Op: "delete", Path: path, Err: fmt.Errorf("%w: the server's own nodes cannot be deleted", ErrBadArguments)}
	}
	return n.deleteAll(ctx, []Op{DeleteOp(path, AnyVersion)})
}

func (n *Nodes) deleteAll(ctx context.Context, ops []Op) error {
	for len(ops) > 0 {
		var again []Op
		for i, r := range n.Batch(ctx, ops...) {
			switch {
			case r.Err == nil || errors.Is(r.Err, ErrNoNode):
				continue
			case errors.Is(r.Err, ErrNotEmpty):
				list := n.do(ctx, ChildrenOp(r.Path))
				if list.Err != nil && !errors.Is(list.Err, ErrNoNode) {
					return list.Err
				}
				below := make([]Op, len(list.Children))
				for j, name := range list.Children {
					below[j] = DeleteOp(wire.JoinPath(r.Path, name), AnyVersion)
				}
				if err := n.deleteAll(ctx, below); err != nil {
					return err
				}
			case !errors.Is(r.Err, ErrUnknownOutcome):
				return r.Err
			}
			again = append(again, ops[i])
		}
		ops = again
	}
	return nil
}

// Sync makes later reads see every write that was committed before the call.
func (n *Nodes) Sync(ctx context.Context) error { return n.do(ctx, SyncOp()).Err }

// ReadLatest does a read that sees every write committed before the call. It is
// Sync and the read, in one round trip.
func (n *Nodes) ReadLatest(ctx context.Context, read Op) Result {
	results := n.Batch(ctx, SyncOp(), read)
	if err := results[0].Err; err != nil {
		results[1].Watch.Stop()
		return Result{Path: read.path, Err: err}
	}
	return results[1]
}

// GetACL returns a node's access control list and Stat.
func (n *Nodes) GetACL(ctx context.Context, path string) ([]ACL, Stat, error) {
	r := n.do(ctx, Op{kind: wire.OpGetACL, path: path})
	return r.ACL, r.Stat, r.Err
}

// SetACL replaces a node's access control list if its Aversion is version, or
// whatever it is for [AnyVersion].
func (n *Nodes) SetACL(ctx context.Context, path string, acl []ACL, version int32) (Stat, error) {
	r := n.do(ctx, Op{kind: wire.OpSetACL, path: path, acl: acl, version: version})
	return r.Stat, r.Err
}

// Txn applies all of the ops or none: creates, sets, deletes and checks. If one
// is refused, the [*Error] names it and gives its Index. Missing parents that a
// create asks for are made beforehand, outside the transaction.
func (n *Nodes) Txn(ctx context.Context, ops ...Op) ([]Result, error) {
	if len(ops) == 0 {
		return nil, nil
	}
	r := n.do(ctx, TxnOp(ops...))
	return r.Results, r.Err
}

const configPath = "/zookeeper/config"

// Config returns the ensemble's members as server.N lines and a version line,
// whatever the chroot. It is empty on a standalone server.
func (n *Nodes) Config(ctx context.Context) (string, error) {
	r := n.do(ctx, Op{kind: wire.OpGetData, path: configPath, absolute: true})
	return string(r.Data), r.Err
}

// A Reconfig is a change of the ensemble's members: Join and Leave, or else Members.
type Reconfig struct {
	Join    []string // server.N=... lines
	Leave   []int    // ids
	Members []string // server.N=... lines that replace the whole set
	Version int64    // unless 0, the version that the configuration must have
}

// Reconfig changes the ensemble's members and returns the new [Nodes.Config].
func (n *Nodes) Reconfig(ctx context.Context, change Reconfig) (string, error) {
	leave := make([]string, len(change.Leave))
	for i, id := range change.Leave {
		leave[i] = strconv.Itoa(id)
	}
	if change.Version == 0 {
		change.Version = AnyVersion
	}
	r := n.do(ctx, Op{kind: wire.OpReconfig, path: configPath, absolute: true, reconfig: &wire.Reconfig{
		Joining: strings.Join(change.Join, ","), Leaving: strings.Join(leave, ","),
		NewMembers: strings.Join(change.Members, ","), FromVersion: change.Version,
	}})
	return string(r.Data), r.Err
}
