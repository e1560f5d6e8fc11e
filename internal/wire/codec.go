package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// AppendInt32 appends v in four bytes.
func AppendInt32(b []byte, v int32) []byte { return binary.BigEndian.AppendUint32(b, uint32(v)) }

// AppendInt64 appends v in eight bytes.
func AppendInt64(b []byte, v int64) []byte { return binary.BigEndian.AppendUint64(b, uint64(v)) }

// AppendBool appends v in one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendBuffer appends v after its length. A nil v is null.
func AppendBuffer(b, v []byte) []byte {
	if v == nil {
		return AppendInt32(b, -1)
	}
	return append(AppendInt32(b, int32(len(v))), v...)
}

// AppendString appends v after its length. It is never null.
func AppendString(b []byte, v string) []byte { return append(AppendInt32(b, int32(len(v))), v...) }

// AppendStrings appends a list of strings. It is never null.
func AppendStrings(b []byte, list []string) []byte {
	b = AppendInt32(b, int32(len(list)))
	for _, s := range list {
		b = AppendString(b, s)
	}
	return b
}

// AppendACL appends an access control list.
func AppendACL(b []byte, acl []ACL) []byte {
	b = AppendInt32(b, int32(len(acl)))
	for _, a := range acl {
		b = AppendString(AppendString(AppendInt32(b, int32(a.Perms)), a.Scheme), a.ID)
	}
	return b
}

// AppendIdentities appends a list of identities.
func AppendIdentities(b []byte, ids []Identity) []byte {
	b = AppendInt32(b, int32(len(ids)))
	for _, id := range ids {
		b = AppendString(AppendString(b, id.Scheme), id.ID)
	}
	return b
}

// AppendStat appends s in 68 bytes.
func AppendStat(b []byte, s Stat) []byte {
	b = AppendInt64(AppendInt64(b, s.Czxid), s.Mzxid)
	b = AppendInt64(AppendInt64(b, s.Ctime), s.Mtime)
	b = AppendInt32(AppendInt32(AppendInt32(b, s.Version), s.Cversion), s.Aversion)
	b = AppendInt64(b, s.EphemeralOwner)
	b = AppendInt32(AppendInt32(b, s.DataLength), s.NumChildren)
	return AppendInt64(b, s.Pzxid)
}

// A Decoder reads values from a byte slice. After the first value that is
// malformed or cut short, every read returns a zero value and Err reports it.
type Decoder struct {
	rest   []byte
	failed bool
}

// NewDecoder returns a Decoder that reads b.
func NewDecoder(b []byte) *Decoder { return &Decoder{rest: b} }

// Err returns ErrMarshalling if any read has failed, and otherwise nil.
func (d *Decoder) Err() error {
	if d.failed {
		return ErrMarshalling
	}
	return nil
}

// Len returns the number of unread bytes.
func (d *Decoder) Len() int { return len(d.rest) }

// Rest returns the unread bytes without consuming them.
func (d *Decoder) Rest() []byte { return d.rest }

func (d *Decoder) fail() { d.rest, d.failed = nil, true }

// Bytes reads n bytes that have no length before them. The result aliases the input.
func (d *Decoder) Bytes(n int) []byte {
	if n < 0 || n > len(d.rest) {
		d.fail()
		return nil
	}
	b := d.rest[:n:n]
	d.rest = d.rest[n:]
	return b
}

// Int32 reads four bytes.
func (d *Decoder) Int32() int32 {
	if b := d.Bytes(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

// Int64 reads eight bytes.
func (d *Decoder) Int64() int64 {
	if b := d.Bytes(8); b != nil {
		return int64(binary.BigEndian.Uint64(b))
	}
	return 0
}

// Bool reads one byte.
func (d *Decoder) Bool() bool {
	b := d.Bytes(1)
	return b != nil && b[0] != 0
}

// Buffer reads a buffer, which aliases the input. Null is nil; empty is not.
func (d *Decoder) Buffer() []byte {
	n := d.Int32()
	if n == -1 {
		return nil
	}
	return d.Bytes(int(n))
}

// Text reads a string. Null reads as empty, which is what kazoo means by it.
func (d *Decoder) Text() string { return string(d.Buffer()) }

// Count reads the length of a list whose items take at least minItemSize bytes
// each. It fails if so many cannot fit in the unread bytes, so the result is
// safe to allocate by. Null reads as 0.
func (d *Decoder) Count(minItemSize int) int {
	n := int(d.Int32())
	if n < -1 || n > len(d.rest)/max(minItemSize, 1) {
		d.fail()
		return 0
	}
	return max(n, 0)
}

// Strings reads a list of strings.
func (d *Decoder) Strings() []string {
	list := makeList[string](d.Count(4))
	for i := range list {
		list[i] = d.Text()
	}
	return list
}

// ACL reads an access control list.
func (d *Decoder) ACL() []ACL {
	acl := makeList[ACL](d.Count(12))
	for i := range acl {
		acl[i] = ACL{Perm(d.Int32()), d.commonText(), d.commonText()}
	}
	return acl
}

// Identities reads a list of identities.
func (d *Decoder) Identities() []Identity {
	ids := makeList[Identity](d.Count(8))
	for i := range ids {
		ids[i] = Identity{d.commonText(), d.Text()}
	}
	return ids
}

// commonText is Text with no allocation for the words that nearly every write carries.
func (d *Decoder) commonText() string {
	b := d.Buffer()
	for _, word := range [...]string{"world", "anyone", "ip"} {
		if string(b) == word {
			return word
		}
	}
	return string(b)
}

// Stat reads a Stat.
func (d *Decoder) Stat() Stat {
	return Stat{
		Czxid: d.Int64(), Mzxid: d.Int64(), Ctime: d.Int64(), Mtime: d.Int64(),
		Version: d.Int32(), Cversion: d.Int32(), Aversion: d.Int32(),
		EphemeralOwner: d.Int64(), DataLength: d.Int32(), NumChildren: d.Int32(), Pzxid: d.Int64(),
	}
}

// makeList returns n zero items, or nil for none.
func makeList[T any](n int) []T {
	if n == 0 {
		return nil
	}
	return make([]T, n)
}

// ErrFrameSize reports a frame whose length is negative or above the limit.
var ErrFrameSize = errors.New("frame length out of range")

// ReadFrame reads one frame of at most limit bytes and returns it without its
// length, in buf's storage if it fits. The buffer grows only as bytes arrive.
// The error is io.EOF only if the stream ended between frames.
func ReadFrame(r io.Reader, buf []byte, limit int) ([]byte, error) {
	const firstGrowth = 16 << 10
	buf = slices.Grow(buf[:0], 4)[:4]
	if _, err := io.ReadFull(r, buf); err != nil {
		return nil, err
	}
	size := int(int32(binary.BigEndian.Uint32(buf)))
	if size < 0 || size > limit {
		return nil, fmt.Errorf("%w: %d bytes, and the limit is %d", ErrFrameSize, size, limit)
	}
	for buf = buf[:0]; len(buf) < size; {
		have := len(buf)
		buf = slices.Grow(buf, min(size-have, max(3*have, firstGrowth)))
		buf = buf[:min(size, cap(buf))]
		if _, err := io.ReadFull(r, buf[have:]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	return buf, nil
}

// BeginFrame appends room for a frame's length. Append the contents, then call
// EndFrame with the length that b had before BeginFrame.
func BeginFrame(b []byte) []byte { return AppendInt32(b, 0) }

// EndFrame fills in the length of the frame that runs from b[start] to the end of b.
func EndFrame(b []byte, start int) []byte {
	binary.BigEndian.PutUint32(b[start:], uint32(len(b)-start-4))
	return b
}
