package naming

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

var (
	// ErrTaken means that a name has an owner.
	ErrTaken = errors.New("name is taken")
	// ErrNotFound means that a name has no owner.
	ErrNotFound = errors.New("name not found")
)

// A Directory is a set of names, each a child of one path with its owner's data.
// A name must not be empty, start with a dot or have a slash, and one that you
// choose must not look like those of Unique. A Directory may be shared by goroutines.
//
// Calls wait out a disconnect and go on in the next session. A name from Unique or
// Reserve belongs to no session and stays until Release. Those three calls are
// applied once, even if a reply is lost. Only if the session ends before the client
// can find out do they fail with [client.ErrUnknownOutcome]; to find out, they can
// outlast their context by a session timeout.
type Directory struct {
	client *client.Client
	path   string
	spares spares
}

// New returns the directory at path. It does no I/O.
func New(c *client.Client, path string) *Directory { return &Directory{client: c, path: path} }

var uniqueForm = regexp.MustCompile(`-\d{10,}$`)

// choose is run for a name that the caller chose.
func (d *Directory) choose(ctx context.Context, op, name string, f func(s *client.Session, path string) error) error {
	if uniqueForm.MatchString(name) {
		return errs.Wrap(op, d.path, fmt.Errorf("%w: %q ends in a dash and ten or more digits, as only Unique's names may", client.ErrInvalidPath, name))
	}
	return d.run(ctx, op, name, f)
}

// Reserve takes a name for good, or fails with [ErrTaken].
func (d *Directory) Reserve(ctx context.Context, name string, data []byte) error {
	return d.choose(ctx, "reserve", name, func(s *client.Session, path string) error {
		_, err := recipes.Commit(ctx, s, d.claims(), client.CreateOp(path, data, client.Parents))
		return err
	})
}

// Claim takes a name until the hold is unlocked or its session ends, or fails
// with [ErrTaken]. The hold survives a disconnect that is shorter than the
// session's lease; after a longer one its context ends, before the name is free.
func (d *Directory) Claim(ctx context.Context, name string, data []byte) (h *Hold, err error) {
	err = d.choose(ctx, "claim", name, func(s *client.Session, path string) error {
		h, err = recipes.Claim(ctx, s, path, d.claims(), data)
		return err
	})
	return h, err
}

// Release frees a name that was reserved, by anyone. It fails with [ErrNotFound]
// if the name is free, and with [ErrTaken] if a session has claimed it.
func (d *Directory) Release(ctx context.Context, name string) error {
	return d.run(ctx, "release", name, func(s *client.Session, path string) error {
		// Only the transaction itself can tell that the node is no claim: an ephemeral refuses a child.
		probe := wire.JoinPath(path, ".release")
		_, err := recipes.Commit(ctx, s, d.claims(),
			client.CreateOp(probe, nil), client.DeleteOp(probe, client.AnyVersion), client.DeleteOp(path, client.AnyVersion))
		return err
	})
}

// Lookup returns the data of a name, or fails with [ErrNotFound]. It sees all
// that was committed before the call.
func (d *Directory) Lookup(ctx context.Context, name string) (data []byte, err error) {
	err = d.run(ctx, "lookup", name, func(s *client.Session, path string) error {
		r := s.ReadLatest(ctx, client.GetOp(path))
		data = r.Data
		return r.Err
	})
	return data, err
}

// List returns the names that are taken, sorted. It sees all that was committed
// before the call.
func (d *Directory) List(ctx context.Context) ([]string, error) {
	names, err := list(ctx, d.client, d.path)
	return slices.DeleteFunc(names, func(name string) bool { return strings.HasPrefix(name, ".") }), err
}

// list returns the sorted children of dir as they are now. A missing node has none.
func list(ctx context.Context, c *client.Client, dir string) (names []string, err error) {
	err = c.Run(ctx, func(s *client.Session) error {
		r := s.ReadLatest(ctx, client.ChildrenOp(dir))
		names = r.Children
		return errs.IgnoreMissing(r.Err)
	})
	slices.Sort(names)
	return names, errs.Wrap("list", dir, err)
}

func (d *Directory) claims() string { return wire.JoinPath(d.path, claimsDir) }

// run calls f with the path of a name, and puts its error in the directory's terms.
func (d *Directory) run(ctx context.Context, op, name string, f func(s *client.Session, path string) error) error {
	path, err := child(d.path, name)
	if err != nil {
		return errs.Wrap(op, d.path, err)
	}
	switch err = d.client.Run(ctx, func(s *client.Session) error { return f(s, path) }); {
	case errors.Is(err, client.ErrNodeExists), errors.Is(err, client.ErrNoChildrenForEphemerals):
		err = ErrTaken
	case errors.Is(err, client.ErrNoNode):
		err = ErrNotFound
	}
	return errs.Wrap(op, path, err)
}
