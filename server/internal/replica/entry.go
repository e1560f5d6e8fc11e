package replica

import (
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A log entry holds all that reached the leader since the last one:
//
//	entry:  version:i32 unixMillis:i64 parcel...
//	parcel: kind:i32 member:i32 stamp:i64 first:i64 commands:buf
//
// where commands is a run of bufs, each a command of package tree.
const entryVersion = 1

type parcelKind int32

const (
	// parcelBegin starts a new incarnation of a member, named by the index of
	// the entry. The stamp is a nonce, by which the member knows it for its own.
	parcelBegin parcelKind = 1 + iota
	// parcelProposals holds the commands numbered from first of the incarnation
	// in stamp. Only the next command of the current incarnation applies, so a
	// member can always send again whatever it has not seen applied.
	parcelProposals
	// parcelOffice holds a leader's decisions, which are void outside the term
	// in stamp.
	parcelOffice
)

type parcel struct {
	kind         parcelKind
	member       int
	stamp, first uint64
	commands     []byte
}

func (p *parcel) append(b []byte) []byte {
	b = wire.AppendInt32(wire.AppendInt32(b, int32(p.kind)), int32(p.member))
	b = wire.AppendInt64(wire.AppendInt64(b, int64(p.stamp)), int64(p.first))
	return wire.AppendBuffer(b, p.commands)
}

func readParcel(d *wire.Decoder) parcel {
	return parcel{parcelKind(d.Int32()), int(d.Int32()), uint64(d.Int64()), uint64(d.Int64()), d.Buffer()}
}

// wholeParcels reports whether b can be joined to other parcels without
// spoiling them.
func wholeParcels(b []byte) bool {
	d := wire.NewDecoder(b)
	for d.Len() > 0 && d.Err() == nil {
		readParcel(d)
	}
	return d.Err() == nil
}

func appendEntryHeader(b []byte, now time.Time) []byte {
	return wire.AppendInt64(wire.AppendInt32(b, entryVersion), now.UnixMilli())
}

func readEntryHeader(d *wire.Decoder) (unixMillis int64, err error) {
	if v := d.Int32(); v != entryVersion {
		return 0, fmt.Errorf("it has format version %d, and this server reads version %d", v, entryVersion)
	}
	return d.Int64(), d.Err()
}
