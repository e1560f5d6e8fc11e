package raw

import "github.com/paddock-zk/paddock/internal/wire"

var openACL = wire.OpenACL()

// Create returns a request to create a node that is open to all.
func Create(path string, data []byte, mode wire.CreateMode) wire.Request {
	return wire.Request{Op: wire.OpCreate, Path: path, Data: data, ACL: openACL, Mode: mode}
}

// Get returns a request to read a node's data and Stat.
func Get(path string) wire.Request { return wire.Request{Op: wire.OpGetData, Path: path} }

// Children returns a request to list a node's children.
func Children(path string) wire.Request { return wire.Request{Op: wire.OpGetChildren, Path: path} }

// Set returns a request to replace a node's data, whatever its version.
func Set(path string, data []byte) wire.Request {
	return wire.Request{Op: wire.OpSetData, Path: path, Data: data, Version: wire.AnyVersion}
}

// Delete returns a request to delete a node, whatever its version.
func Delete(path string) wire.Request {
	return wire.Request{Op: wire.OpDelete, Path: path, Version: wire.AnyVersion}
}

// Sync returns a request that brings the member up to date with the leader.
func Sync() wire.Request { return wire.Request{Op: wire.OpSync, Path: "/"} }
