package replica

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/peer"
)

// askTimeout bounds an administrative request, which may wait for a new member
// to load a snapshot.
const askTimeout = 10 * time.Minute

// A question is an administrative request to another member. With neither
// Change nor Transfer it asks for the member's status.
type question struct {
	Change   *Change
	Transfer *int
	DigestAt uint64 // the entry at which to report the digest
}

type verdict struct {
	Code      wire.Code
	Message   string
	Status    Status
	Digest    *uint64 // at DigestAt, if the member still or already knows it
	Successor int     // the new leader, which must be asked to finish the Change
}

// A refusal is an error with ZooKeeper's code for it.
type refusal struct {
	code    wire.Code
	message string
}

func refuse(code wire.Code, format string, args ...any) error {
	return refusal{code, fmt.Sprintf(format, args...)}
}

func (e refusal) Error() string { return e.message }
func (e refusal) Unwrap() error { return e.code }

// ask puts q to a member, which may be this one. A failure that leaves the
// outcome unknown wraps wire.ErrConnectionLoss.
func (r *Replica) ask(ctx context.Context, id int, q question) (v verdict, err error) {
	if id == r.cfg.ID {
		v = r.consider(ctx, q)
	} else if v, err = r.askPeer(ctx, id, q); err != nil {
		return v, refuse(wire.ErrConnectionLoss, "member %d: %v", id, err)
	}
	if v.Code != wire.OK {
		return v, refusal{v.Code, v.Message}
	}
	return v, nil
}

func (r *Replica) askPeer(ctx context.Context, id int, q question) (v verdict, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	data, err := json.Marshal(q)
	if err != nil {
		return v, err
	}
	conn, err := r.connect(ctx, id)
	if err != nil {
		return v, err
	}
	defer conn.Close()
	conn.Post(peer.AppendMessage(nil, peer.Ask, data))
	conn.Allow(askTimeout)
	if _, data, err = conn.Receive(); err == nil {
		err = json.Unmarshal(data, &v)
	}
	return v, err
}

func (r *Replica) answerAsk(conn *peer.Conn, data []byte) error {
	var q question
	if err := json.Unmarshal(data, &q); err != nil {
		return err
	}
	data, err := json.Marshal(r.consider(r.ctx, q))
	if err != nil {
		return err
	}
	return conn.Send(peer.Reply, data)
}

func (r *Replica) consider(ctx context.Context, q question) (v verdict) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	var err error
	switch {
	case q.Change != nil:
		v.Successor, err = r.change(ctx, *q.Change)
	case q.Transfer != nil:
		_, err = r.transfer(ctx, *q.Transfer)
	default:
		v.Digest = r.digestAt(ctx, q.DigestAt)
	}
	if v.Status = r.Status(); err != nil {
		v.Code, v.Message = wire.ErrConnectionLoss, err.Error()
		errors.As(err, &v.Code)
	}
	return v
}

// askLeader is ask for whoever leads.
func (r *Replica) askLeader(ctx context.Context, q question) (verdict, error) {
	leader := r.leader()
	if r.standalone() {
		return verdict{}, refuse(wire.ErrUnimplemented, "a standalone server has no other members")
	} else if leader == 0 {
		return verdict{}, refuse(wire.ErrConnectionLoss, "%v", errNotServing)
	}
	return r.ask(ctx, leader, q)
}
