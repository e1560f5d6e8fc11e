// Package errs makes and sorts errors the same way in every recipe.
package errs

import (
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

// Wrap names the operation and path that err, if any, comes from.
func Wrap(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &client.Error{Op: op, Path: path, Err: err}
}

// CheckPath is for paths that are joined to others, where "" would pass for the root.
func CheckPath(paths ...string) error {
	for _, path := range paths {
		if err := wire.ValidatePath(path); err != nil {
			return fmt.Errorf("%w: %w", client.ErrInvalidPath, err)
		}
	}
	return nil
}

// IgnoreMissing returns err, unless that says that there is no such node.
func IgnoreMissing(err error) error {
	if errors.Is(err, client.ErrNoNode) {
		return nil
	}
	return err
}

// Overtaken reports whether a write failed because another client changed a node first.
func Overtaken(err error) bool {
	return errors.Is(err, client.ErrBadVersion) || errors.Is(err, client.ErrNoNode) ||
		errors.Is(err, client.ErrNodeExists) || errors.Is(err, client.ErrNotEmpty)
}
