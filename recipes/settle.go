package recipes

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

// UniquePrefix returns a name, or the start of one, that no one else will use.
// It has Curator's form, _c_<uuid>-.
func UniquePrefix() string { return "_c_" + uuid.NewString() + "-" }

// Settle makes a write happen exactly once. If write fails with
// [client.ErrUnknownOutcome], Settle asks landed whether it was applied, and if
// not, calls write again. Both must use the same [client.Session], which sees the
// write if it is ever applied.
//
// The end of ctx stops further writes but not the question, so Settle can outlast
// ctx by as long as the session goes without a server. It returns
// ErrUnknownOutcome only if landed fails, as when the session ends first.
func Settle(ctx context.Context, write func(context.Context) error, landed func(context.Context) (bool, error)) error {
	for {
		err := write(ctx)
		if !errors.Is(err, client.ErrUnknownOutcome) {
			return err
		}
		if yes, failed := landed(context.WithoutCancel(ctx)); failed != nil {
			return fmt.Errorf("%w: %w", client.ErrUnknownOutcome, failed)
		} else if yes {
			return nil
		}
	}
}

// Commit applies a transaction exactly once, even if others undo its effects at
// once, and returns its zxid. It adds an ephemeral receipt under receiptDir, which
// is made as a container if missing, and leaves it to [client.Session.DeleteSoon].
// See [Settle] for its errors.
func Commit(ctx context.Context, s *client.Session, receiptDir string, ops ...client.Op) (zxid int64, err error) {
	receipt := wire.JoinPath(receiptDir, UniquePrefix()+wire.ReceiptMarker)
	txn := append(ops[:len(ops):len(ops)], client.CreateOp(receipt, nil, client.Ephemeral, client.ContainerParents))
	err = Settle(ctx, func(ctx context.Context) error {
		results, err := s.Txn(ctx, txn...)
		if err == nil {
			zxid = results[0].Zxid
		}
		return err
	}, func(ctx context.Context) (bool, error) {
		stat, exists, err := s.Exists(ctx, receipt)
		if zxid = stat.Czxid; exists || err != nil {
			return exists, err
		}
		// The receipt may be missing because the session has just expired.
		return false, confirmAlive(ctx, s)
	})
	if err == nil {
		s.DeleteSoon(receipt)
	}
	return zxid, err
}

// confirmAlive returns nil if the session was alive at some time after the call began.
func confirmAlive(ctx context.Context, s *client.Session) error {
	_, cancel, err := s.Lease(ctx)
	if err == nil {
		cancel(nil)
	}
	return err
}

// Remove deletes ephemeral nodes of s, all or none, whatever replies are lost.
// One of them must have a name that is never used again. It returns nil if one
// is already gone or the session has ended.
func Remove(ctx context.Context, s *client.Session, paths ...string) error {
	ops := make([]client.Op, len(paths))
	for i, path := range paths {
		ops[i] = client.DeleteOp(path, client.AnyVersion)
	}
	op := client.TxnOp(ops...)
	if len(ops) == 1 {
		op = ops[0]
	}
	for {
		switch err := s.Batch(ctx, op)[0].Err; {
		case err == nil || errors.Is(err, client.ErrNoNode) || s.Err() != nil:
			return nil //nolint:nilerr // the nodes go with the session
		case !errors.Is(err, client.ErrUnknownOutcome) && !errors.Is(err, client.ErrThrottled):
			return err
		}
	}
}

// Discard is [Remove] in the background. It works until the nodes or the session are gone.
func Discard(s *client.Session, paths ...string) {
	background(s, func(ctx context.Context) error { return Remove(ctx, s, paths...) })
}

// DiscardPrefix discards the child of dir, if any, whose name starts with prefix.
func DiscardPrefix(s *client.Session, dir, prefix string) {
	background(s, func(ctx context.Context) error {
		names, _, err := s.Children(ctx, dir)
		for _, name := range names {
			if strings.HasPrefix(name, prefix) {
				return Remove(ctx, s, wire.JoinPath(dir, name))
			}
		}
		return err
	})
}

// background runs a clean-up that has outlived its caller. Session calls wait
// out disconnects, so it fails only for good, and then the session's end cleans up.
func background(s *client.Session, cleanUp func(context.Context) error) {
	s.Client().Go(func(ctx context.Context) { _ = cleanUp(ctx) })
}
