package recipes

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

// Claim takes a hold on a fixed name by creating an ephemeral node at path, in
// one transaction with ops. It does not wait: if the name is taken it fails with
// [client.ErrNodeExists], and the [client.Error] has that Path.
//
// A rival can make the same name again, with the same version. So the hold has a
// uniquely named companion under companionDir, and guards and deletes only with
// that. Missing parents of both are made as containers.
//
// The claim belongs to s; use [client.Client.Run] to try again on the next session.
// After an error nothing stays claimed, but if ctx or the session ended, ops may have been applied.
func Claim(ctx context.Context, s *client.Session, path, companionDir string, data []byte, ops ...client.Op) (*Hold, error) {
	h := &Hold{session: s, path: path, proof: wire.JoinPath(companionDir, UniquePrefix()+"claim")}
	txn := append(ops[:len(ops):len(ops)],
		client.CreateOp(path, data, client.Ephemeral, client.ContainerParents),
		client.CreateOp(h.proof, nil, client.Ephemeral, client.ContainerParents))
	defer s.Keep()()

	var err error
	doubt := false
	for h.czxid == 0 && err == nil {
		var results []client.Result
		if results, err = s.Txn(ctx, txn...); err == nil {
			h.czxid = results[0].Zxid
		} else if errors.Is(err, client.ErrUnknownOutcome) {
			var stat client.Stat
			stat, _, err = s.Exists(ctx, h.proof)
			h.czxid, doubt = stat.Czxid, err != nil
		}
	}
	if h.token = h.czxid; err == nil {
		if err = h.start(ctx); err == nil {
			return h, nil
		}
	}
	if doubt || h.czxid != 0 {
		Discard(s, h.proof, path)
	}
	return nil, err
}

// Adopt returns a hold on an ephemeral node that s has made, under a name that is
// never used again. Czxid is that of the node. After an error the node is still the caller's to remove.
func Adopt(ctx context.Context, s *client.Session, path string, czxid int64) (*Hold, error) {
	h := &Hold{session: s, path: path, proof: path, czxid: czxid, token: czxid}
	if err := h.start(ctx); err != nil {
		return nil, err
	}
	return h, nil
}
