// Package wiretest encodes a wire.Response, which only tests need: a server
// writes its replies straight from the tree.
package wiretest

import "github.com/paddock-zk/paddock/internal/wire"

// AppendResponse appends r as a whole frame.
func AppendResponse(b []byte, r *wire.Response) []byte {
	if r.Xid == wire.XidEvent && r.Err == wire.OK {
		return wire.AppendEventFrame(b, r.Zxid, r.Event)
	}
	start := len(b)
	b = wire.AppendReplyHeader(wire.BeginFrame(b), r.Xid, r.Zxid, r.Err)
	if r.Err == wire.OK {
		b = appendBody(b, r)
	}
	return wire.EndFrame(b, start)
}

func appendBody(b []byte, r *wire.Response) []byte {
	switch r.Op {
	case wire.OpCreate, wire.OpSync:
		b = wire.AppendString(b, r.Path)
	case wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL:
		b = wire.AppendStat(wire.AppendString(b, r.Path), r.Stat)
	case wire.OpExists, wire.OpSetData, wire.OpSetACL:
		b = wire.AppendStat(b, r.Stat)
	case wire.OpGetData, wire.OpReconfig:
		b = wire.AppendStat(wire.AppendBuffer(b, r.Data), r.Stat)
	case wire.OpGetACL:
		b = wire.AppendStat(wire.AppendACL(b, r.ACL), r.Stat)
	case wire.OpGetChildren, wire.OpGetEphemerals:
		b = wire.AppendStrings(b, r.Children)
	case wire.OpGetChildren2:
		b = wire.AppendStat(wire.AppendStrings(b, r.Children), r.Stat)
	case wire.OpGetAllChildrenNumber, wire.OpAddWatch:
		b = wire.AppendInt32(b, r.Count)
	case wire.OpSASL:
		b = wire.AppendBuffer(b, r.Data)
	case wire.OpWhoAmI:
		b = wire.AppendIdentities(b, r.Identities)
	case wire.OpMulti, wire.OpMultiRead:
		for i := range r.Ops {
			if entry := &r.Ops[i]; entry.Op == wire.OpError {
				b = wire.AppendMultiError(b, entry.Err)
			} else {
				b = appendBody(wire.AppendMultiEntry(b, entry.Op), entry)
			}
		}
		b = wire.AppendMultiEnd(b)
	}
	return b
}
