package recipes

import (
	"cmp"
	"context"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/wire"
)

// holdKey finds, in a context, a client's hold on a child of dir.
type holdKey struct {
	client *client.Client
	dir    string
}

// within returns a context that carries h.
func (h *Hold) within(ctx context.Context) context.Context {
	dir, _ := wire.SplitPath(h.path)
	return context.WithValue(ctx, holdKey{h.session.Client(), dir}, h)
}

// HoldIn returns the hold in this line that ctx derives from, through
// [Hold.Context] or [Hold.Do], or nil. The hold may have ended.
func (l Line) HoldIn(ctx context.Context) *Hold {
	if h, ok := ctx.Value(holdKey{l.Client, l.Path}).(*Hold); ok && l.Owns(h) {
		return h
	}
	return nil
}

// Owns reports whether h stands in this line, with this line's marker.
func (l Line) Owns(h *Hold) bool {
	dir, name := wire.SplitPath(h.path)
	return dir == l.Path && Place{Name: name}.Has(cmp.Or(l.Marker, LockMarker))
}
