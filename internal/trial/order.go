package trial

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/paddock-zk/paddock/client"
)

// pipelineDepth is how many writes a worker has in flight, each with its reads.
const pipelineDepth = 3

// order checks that a client's pipelined requests take effect once each, in the
// order sent, and that a transaction is all or nothing. Each worker writes a pair
// of nodes of its own.
type order struct{ path string }

func newOrder(path string) workload { return &order{path} }

func (o *order) join(ctx context.Context, w *worker) (func() error, error) {
	left, right := fmt.Sprint(o.path, "/left", w.id), fmt.Sprint(o.path, "/right", w.id)
	if err := errors.Join(w.Ensure(ctx, left), w.Ensure(ctx, right)); err != nil {
		return nil, err
	}
	var sent int
	var version, doubtful int32 // after the last write that was answered, and how many since were not
	return func() error {
		var ops []client.Op
		for i := range pipelineDepth {
			value := []byte(strconv.Itoa(sent + i))
			ops = append(ops,
				client.TxnOp(client.SetOp(left, value, client.AnyVersion), client.SetOp(right, value, client.AnyVersion)),
				client.TxnOp(client.SetOp(left, nil, client.AnyVersion), client.CheckOp(o.path+"/absent", 0)),
				client.GetOp(left), client.GetOp(right))
		}
		first := sent
		sent += pipelineDepth
		results := w.Batch(ctx, ops...)
		// Reads that were sent again after a lost connection follow the whole batch.
		cut := results[len(ops)-4].Err
		for i := range pipelineDepth {
			write, doomed, a, b := results[4*i], results[4*i+1], results[4*i+2], results[4*i+3]
			if errors.Is(write.Err, client.ErrUnknownOutcome) {
				doubtful++
			}
			if write.Err != nil {
				continue
			}
			now := write.Results[0].Stat.Version
			if now <= version || now > version+1+doubtful {
				w.violate("a write was lost or doubled: version %d follows %d and %d unanswered writes", now, version, doubtful)
			}
			version, doubtful = now, 0
			if cut != nil || a.Err != nil || b.Err != nil {
				continue
			}
			if want := strconv.Itoa(first + i); doomed.Err == nil || string(a.Data) != want || string(b.Data) != want {
				w.violate("out of order or not atomic: read %q and %q after writing %q to both", a.Data, b.Data, want)
			}
		}
		return cut
	}, nil
}

func (o *order) settle(context.Context, *worker) error { return nil }
