package wal

import (
	"encoding/binary"
	"hash/crc32"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A record is, in big-endian order:
//
//	length   uint32  of the body
//	checksum uint32  CRC-32C of the body, seeded by the segment's mark
//	body             a kind, then that kind's fields
const (
	recordHeaderSize = 8

	kindEntry = 1 // index, term (int64); type (int32); data (buffer)
	kindDrop  = 2 // first and last index dropped, oldest segment still needed (int64)
	kindNext  = 3 // no fields: the log goes on in the next segment
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A record is one change to the log.
type record struct {
	kind           byte
	entry          *pb.Entry // kindEntry
	from, to, keep uint64    // kindDrop
}

func (r *record) append(b []byte, seed uint32) []byte {
	start := len(b)
	b = append(append(b, make([]byte, recordHeaderSize)...), r.kind)
	switch e := r.entry; r.kind {
	case kindEntry:
		b = wire.AppendInt32(appendUints(b, e.GetIndex(), e.GetTerm()), int32(e.GetType()))
		b = wire.AppendBuffer(b, e.Data)
	case kindDrop:
		b = appendUints(b, r.from, r.to, r.keep)
	}
	frame(b[start:], seed)
	return b
}

// frame fills in the length and checksum of the record that is all of b.
func frame(b []byte, seed uint32) {
	body := b[recordHeaderSize:]
	binary.BigEndian.PutUint32(b, uint32(len(body)))
	binary.BigEndian.PutUint32(b[4:], crc32.Update(seed, castagnoli, body))
}

func appendUints(b []byte, values ...uint64) []byte {
	for _, v := range values {
		b = binary.BigEndian.AppendUint64(b, v)
	}
	return b
}

// parse decodes the record that starts b, aliasing b, and returns its size. The
// size is 0 if no whole record is there.
func (r *record) parse(b []byte, seed uint32) int {
	d := wire.NewDecoder(b)
	length, sum := d.Int32(), uint32(d.Int32())
	body := d.Bytes(int(length))
	if len(body) == 0 || crc32.Update(seed, castagnoli, body) != sum {
		return 0
	}
	*r, d = record{kind: body[0]}, wire.NewDecoder(body[1:])
	switch r.kind {
	case kindEntry:
		r.entry = &pb.Entry{Index: new(uint64(d.Int64())), Term: new(uint64(d.Int64())), Type: new(pb.EntryType(d.Int32())), Data: d.Buffer()}
	case kindDrop:
		r.from, r.to, r.keep = uint64(d.Int64()), uint64(d.Int64()), uint64(d.Int64())
	}
	if d.Err() != nil || d.Len() > 0 {
		return 0
	}
	return recordHeaderSize + len(body)
}
