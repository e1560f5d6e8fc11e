// Package paddock is the root of a coordination toolkit for Go services. It
// holds no code.
//
// Programs connect with package client and use the recipes in lock, election,
// barrier, queue, naming and recipes/..., on a paddock server or on Apache
// ZooKeeper. Package server embeds a server, and server/servertest runs one in
// memory for tests.
package paddock
