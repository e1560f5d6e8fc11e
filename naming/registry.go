package naming

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

// A Registry lists the instances of services in nodes named path/name/id, and can
// share its path with Curator's ServiceDiscovery. Nodes that cannot be read or do
// not hold an instance are left out. It may be shared by goroutines, and its calls
// wait out a disconnect and go on in the next session.
type Registry struct {
	client *client.Client
	path   string
}

// NewRegistry returns the registry at path. It does no I/O.
func NewRegistry(c *client.Client, path string) *Registry { return &Registry{c, path} }

// A Registration keeps an instance listed until it is withdrawn or the client is closed.
//
// The instance stays listed during a disconnect, until its session expires. It is
// then registered again in the next session, with its latest data, and likewise
// if someone deletes its node.
type Registration struct {
	presence *recipes.Presence
	first    Instance
}

// Register lists an instance, and returns once others can find it. If another
// session has registered the same ID, as after a crash, it waits for that node to
// go. Ctx bounds the wait only.
func (r *Registry) Register(ctx context.Context, in Instance) (*Registration, error) {
	if in.ID == "" {
		in.ID = uuid.NewString()
	}
	if in.Registered.IsZero() {
		in.Registered = time.Now()
	}
	var data []byte
	path, err := child(r.path, in.Name)
	if err == nil {
		path, err = child(path, in.ID)
	}
	if err == nil {
		data, err = in.encode()
	}
	if err != nil {
		return nil, errs.Wrap("register", r.path, err)
	}
	presence, err := recipes.Announce(ctx, r.client, path, data)
	if err != nil {
		return nil, err
	}
	return &Registration{presence, in}, nil
}

// ID returns the ID of the instance.
func (g *Registration) ID() string { return g.first.ID }

// Set replaces the instance, and waits until that is stored. If ctx ends first, it
// is stored later. Name and ID cannot change; they and Registered may be left zero.
func (g *Registration) Set(ctx context.Context, in Instance) error {
	in.Name, in.ID = cmp.Or(in.Name, g.first.Name), cmp.Or(in.ID, g.first.ID)
	if in.Registered.IsZero() {
		in.Registered = g.first.Registered
	}
	data, err := in.encode()
	if in.Name != g.first.Name || in.ID != g.first.ID {
		err = fmt.Errorf("%w: an instance cannot change its name or id", client.ErrBadArguments)
	}
	if err != nil {
		return errs.Wrap("set", g.presence.Path(), err)
	}
	return g.presence.Set(ctx, data)
}

// Withdraw takes the instance off the list for good. If ctx ends first, that goes
// on in the background. It may be called again.
func (g *Registration) Withdraw(ctx context.Context) error { return g.presence.Withdraw(ctx) }

// Done is closed when the registration has ended: by Withdraw, because the client
// was closed, or because the server refused the node.
func (g *Registration) Done() <-chan struct{} { return g.presence.Done() }

// Err returns why the registration has ended, or nil.
func (g *Registration) Err() error { return g.presence.Err() }

// Services returns the sorted names of the services. One whose last instance has
// gone stays for up to a minute.
func (r *Registry) Services(ctx context.Context) ([]string, error) {
	return list(ctx, r.client, r.path)
}

// Instances reads the instances of a service, in the order of their nodes' names.
// It sees all that was committed before the call. To ask often, use [Registry.Discover].
func (r *Registry) Instances(ctx context.Context, name string) (instances []Instance, err error) {
	dir, err := child(r.path, name)
	if err != nil {
		return nil, errs.Wrap("instances", r.path, err)
	}
	ids, err := list(ctx, r.client, dir)
	if err != nil {
		return nil, err
	}
	reads := make([]client.Op, len(ids))
	for i, id := range ids {
		reads[i] = client.GetOp(wire.JoinPath(dir, id))
	}
	err = r.client.Run(ctx, func(s *client.Session) error {
		var found []Instance
		for _, read := range s.Batch(ctx, reads...) {
			if in, ok := decodeInstance(read.Data); ok {
				found = append(found, in)
			} else if read.Err != nil && !errors.Is(read.Err, client.ErrNoNode) && !errors.Is(read.Err, client.ErrNoAuth) {
				return read.Err
			}
		}
		instances = found
		return nil
	})
	return instances, errs.Wrap("instances", dir, err)
}
