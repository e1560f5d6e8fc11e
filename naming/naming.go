// Package naming hands out names and numbers that nobody else has, and finds
// services by name.
//
//   - A [Directory] makes readable unique names, and gives a chosen name to one
//     owner, for good or for a session.
//   - A [Sequence] gives ids that increase across all clients, one round trip each.
//   - [Blocks] gives ids from memory, unique but not ordered.
//   - [Slots] lends the lowest free number below a limit.
//   - A [Registry] lists the live instances of services, as Curator's service discovery does.
//
// Give each of them a path of its own.
package naming

import (
	"fmt"
	"strings"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

// A Hold is one period of ownership. Its main methods are Context, Token, Guard
// and Unlock; [recipes.Hold] describes them all.
type Hold = recipes.Hold

// The children that a recipe keeps for itself. Users' names cannot start with a dot.
const (
	claimsDir  = ".claims"  // the companions of holds, and receipts
	numbersDir = ".numbers" // a Directory's sequence for each prefix
)

// child returns the path of dir's child with a name that a user gave.
func child(dir, name string) (string, error) {
	if name == "" || name[0] == '.' || strings.Contains(name, "/") {
		return "", fmt.Errorf("%w: the name %q is empty, starts with a dot or has a slash", client.ErrInvalidPath, name)
	}
	path := wire.JoinPath(dir, name)
	return path, errs.CheckPath(dir, path)
}
