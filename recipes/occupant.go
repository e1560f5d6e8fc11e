package recipes

import (
	"context"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
)

// An Occupant is a place in a line, with its node.
type Occupant struct {
	Place
	Path string
	Data []byte
	Stat client.Stat
}

// Occupants reads every node in line, first to last. It sees all that was
// committed before the call.
func (l Line) Occupants(ctx context.Context) ([]Occupant, error) {
	places, err := l.List(ctx)
	if err != nil {
		return nil, err
	}
	reads := make([]client.Op, len(places))
	for i, p := range places {
		reads[i] = client.GetOp(wire.JoinPath(l.Path, p.Name))
	}
	var occupants []Occupant
	for i, r := range l.Client.Batch(ctx, reads...) {
		if r.Err == nil {
			occupants = append(occupants, Occupant{places[i], reads[i].Path(), r.Data, r.Stat})
		} else if errs.IgnoreMissing(r.Err) != nil {
			return nil, r.Err
		}
	}
	return occupants, nil
}
