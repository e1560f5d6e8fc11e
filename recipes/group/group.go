// Package group tracks which processes are alive, and splits work among them.
//
// A [Group] lists its members and reports joins and leaves. A [Split] gives
// each of a set of partitions to one live member at a time.
package group

import (
	"context"
	"fmt"
	"strings"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

// A Group is the set of members at one path, which Curator's GroupMember may
// share. It is safe for concurrent use.
//
// A member stays listed through a disconnect. It leaves when its session
// expires, and joins again by itself on the next. So being listed promises no
// exclusion: a member that others have seen leave may still be at work.
type Group struct {
	client *client.Client
	path   string
}

// New returns the group at path. It does no I/O.
func New(c *client.Client, path string) *Group { return &Group{c, path} }

// Join adds a member with data that others can read, such as an address.
// The id is a node's name, and must be this member's alone. If another session
// has it, as just after a crash and restart, Join waits for that one to leave.
// Ctx bounds the wait only.
func (g *Group) Join(ctx context.Context, id string, data []byte) (*Membership, error) {
	if err := checkNames(g.path, "id", id); err != nil {
		return nil, errs.Wrap("join", g.path, err)
	}
	p, err := recipes.Announce(ctx, g.client, wire.JoinPath(g.path, id), data)
	if err != nil {
		return nil, err
	}
	return &Membership{p}, nil
}

// checkNames refuses a bad path, and names that a node cannot have.
func checkNames(path, what string, names ...string) error {
	if err := errs.CheckPath(path); err != nil {
		return err
	}
	for _, name := range names {
		if name == "" || strings.Contains(name, "/") || wire.ValidatePath("/"+name) != nil {
			return fmt.Errorf("%w: the %s %q cannot be a node's name", client.ErrInvalidPath, what, name)
		}
	}
	return nil
}

// A Membership keeps one member in its group until Leave.
type Membership struct{ presence *recipes.Presence }

// Set changes the data, and waits until that is stored. If ctx ends first, it
// is stored later. Data that is refused ends the membership.
func (m *Membership) Set(ctx context.Context, data []byte) error {
	return m.presence.Set(ctx, data)
}

// Leave takes the member out of the group. If ctx ends first, that goes on in
// the background. It may be called again.
func (m *Membership) Leave(ctx context.Context) error { return m.presence.Withdraw(ctx) }

// Done is closed when the membership has ended for good: by Leave, because the
// client was closed, or because the server refused the member's node.
func (m *Membership) Done() <-chan struct{} { return m.presence.Done() }

// Err returns why the membership has ended, or nil.
func (m *Membership) Err() error { return m.presence.Err() }
