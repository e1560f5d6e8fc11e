package tree

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A snapshot, which is also the format of a backup, uses the wire encoding:
//
//	"PADDOCK-TREE" version:i32 block...
//	block: length:i32 record... crc:i32
//
// The length covers the records and the crc. The crc is the CRC-32C of the
// records of this block and of all before it, so a block is checked before it
// is used, and none can be dropped, repeated or moved. A record never spans
// blocks. It starts with a byte for its type:
//
//	'S' id:i64 timeoutMs:i32 password:16 bytes generation:i64 commands:i64
//	'A' [perms:i32 scheme:str id:str]
//	'N' path:str data:buf acl:i32 kind:i32 bound:i64 czxid:i64 mzxid:i64 pzxid:i64
//	    ctime:i64 mtime:i64 creates:i64 version:i32 aversion:i32
//	'Z' zxid:i64
//
// A node's acl is the index of an earlier 'A' record, from 0. Its kind is 0 for
// persistent, 1 for ephemeral (bound is the id in an earlier 'S' record), 2 for
// a container and 3 for TTL (bound is the TTL in milliseconds). A child may come
// before its parent. 'Z' is the last record, and the stream ends with its block.
const (
	snapshotMagic   = "PADDOCK-TREE"
	snapshotVersion = 1

	recordSession = 'S'
	recordACL     = 'A'
	recordNode    = 'N'
	recordEnd     = 'Z'

	blockSize = 256 << 10 // a block ends with the record that reaches it
)

// A Snapshot is a tree's state at one zxid. Later changes do not affect it.
type Snapshot struct {
	zxid     int64
	nodes    table[node]
	sessions table[Session]
}

// Snapshot captures the tree. It copies only a pointer for each page of nodes;
// the first write to a page afterwards copies that page.
func (t *Tree) Snapshot() *Snapshot {
	return &Snapshot{t.zxid, t.nodes.freeze(), t.sessions.freeze()}
}

// Zxid returns the zxid of the latest transaction in the snapshot.
func (s *Snapshot) Zxid() int64 { return s.zxid }

// WriteTo writes the snapshot in the form that Read takes. It needs no lock on the tree.
func (s *Snapshot) WriteTo(w io.Writer) (int64, error) {
	out := blockWriter{w: w}
	out.write(wire.AppendInt32([]byte(snapshotMagic), snapshotVersion))
	b := wire.BeginFrame(nil)
	for _, session := range s.sessions.slots() {
		if session.ID != 0 {
			b = out.flushAt(blockSize, appendSession(append(b, recordSession), session))
		}
	}
	acls := map[*ACL]int{}
	for _, n := range s.nodes.slots() {
		if out.err != nil {
			break
		}
		if n.acl == nil {
			continue
		}
		index, written := acls[n.acl]
		if !written {
			index = len(acls)
			acls[n.acl] = index
			b = append(append(b, recordACL), n.acl.encoded...)
		}
		b = out.flushAt(blockSize, appendNode(append(b, recordNode), &n.znode, index))
	}
	out.flushAt(0, wire.AppendInt64(append(b, recordEnd), s.zxid))
	return out.written, out.err
}

// A blockWriter seals and writes blocks, until the first error.
type blockWriter struct {
	w       io.Writer
	crc     uint32
	written int64
	err     error
}

func (out *blockWriter) write(b []byte) {
	if out.err == nil {
		var n int
		n, out.err = out.w.Write(b)
		out.written += int64(n)
	}
}

// flushAt writes the open block b if it has reached size, and returns the open block.
func (out *blockWriter) flushAt(size int, b []byte) []byte {
	if len(b) < size {
		return b
	}
	out.crc = crc32.Update(out.crc, castagnoli, b[4:])
	out.write(wire.EndFrame(wire.AppendInt32(b, int32(out.crc)), 0))
	return wire.BeginFrame(b[:0])
}

func appendSession(b []byte, s *Session) []byte {
	b = append(appendTimeout(wire.AppendInt64(b, s.ID), s.Timeout), s.Password[:]...)
	return wire.AppendInt64(wire.AppendInt64(b, s.Generation), s.Commands)
}

func appendNode(b []byte, z *znode, acl int) []byte {
	b = z.appendData(wire.AppendString(b, z.path()))
	b = wire.AppendInt32(wire.AppendInt32(b, int32(acl)), int32(z.kind))
	for _, v := range [...]int64{z.bound, z.czxid, z.mzxid, z.pzxid, z.ctime, z.mtime, z.creates} {
		b = wire.AppendInt64(b, v)
	}
	return wire.AppendInt32(wire.AppendInt32(b, z.version), z.aversion)
}

// Read loads a snapshot, reading r to its end. It refuses one that is damaged,
// cut short or followed by anything.
func Read(r io.Reader) (*Tree, error) {
	header := make([]byte, len(snapshotMagic)+4)
	if _, err := io.ReadFull(r, header); err != nil {
		return nil, fmt.Errorf("snapshot header: %w", unexpectedEOF(err))
	}
	version, ok := bytes.CutPrefix(header, []byte(snapshotMagic))
	if !ok {
		return nil, errors.New("not a paddock snapshot")
	}
	if v := wire.NewDecoder(version).Int32(); v != snapshotVersion {
		return nil, fmt.Errorf("snapshot has format version %d, and this paddock reads version %d", v, snapshotVersion)
	}
	l := loader{t: newEmpty()}
	for offset := int64(len(header)); !l.ended; offset += int64(4 + len(l.block)) {
		if err := l.loadBlock(r); err != nil {
			return nil, fmt.Errorf("snapshot block at byte %d: %w", offset, err)
		}
	}
	if _, err := io.ReadFull(r, header[:1]); err == nil {
		return nil, errors.New("snapshot has bytes after its end")
	} else if !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("snapshot end: %w", err)
	}
	if err := l.t.linkAll(); err != nil {
		return nil, fmt.Errorf("snapshot: %w", err)
	}
	return l.t, nil
}

func unexpectedEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A loader is the state of Read.
type loader struct {
	t     *Tree
	acls  []*ACL
	block []byte
	crc   uint32
	ended bool
}

var errRecord = errors.New("malformed record")

func (l *loader) loadBlock(r io.Reader) (err error) {
	if l.block, err = wire.ReadFrame(r, l.block, math.MaxInt32); err != nil {
		return unexpectedEOF(err)
	}
	d := wire.NewDecoder(l.block)
	records, crc := d.Bytes(d.Len()-4), uint32(d.Int32())
	if l.crc = crc32.Update(l.crc, castagnoli, records); d.Err() != nil || crc != l.crc {
		return errors.New("checksum mismatch")
	}
	for d = wire.NewDecoder(records); d.Len() > 0 && err == nil; {
		err = l.loadRecord(d)
	}
	if d.Err() != nil {
		return errRecord
	}
	return err
}

func (l *loader) loadRecord(d *wire.Decoder) error {
	switch d.Bytes(1)[0] {
	case recordSession:
		s := Session{ID: d.Int64(), Timeout: decodeTimeout(d)}
		copy(s.Password[:], d.Bytes(wire.PasswordSize))
		s.Generation, s.Commands = d.Int64(), d.Int64()
		if s.ID <= 0 || l.t.live[s.ID] != nil {
			return errRecord
		}
		l.t.addSession(s)
	case recordACL:
		l.acls = append(l.acls, l.t.internACL(d.ACL()))
	case recordNode:
		path, data, acl, k := d.Text(), d.Buffer(), int(d.Int32()), d.Int32()
		if acl < 0 || acl >= len(l.acls) || k != int32(kind(k)) {
			return errRecord
		}
		z := znode{
			acl: l.acls[acl], kind: kind(k), bound: d.Int64(), czxid: d.Int64(), mzxid: d.Int64(), pzxid: d.Int64(),
			ctime: d.Int64(), mtime: d.Int64(), creates: d.Int64(), version: d.Int32(), aversion: d.Int32(),
		}
		z.setContent(path, data)
		return l.t.load(z)
	case recordEnd:
		l.t.zxid, l.ended = d.Int64(), true
		for s := range l.t.Sessions() {
			if s.ID > l.t.zxid {
				return fmt.Errorf("session %#x is newer than the snapshot", s.ID)
			}
		}
		if d.Len() > 0 {
			return errRecord
		}
	default:
		return errRecord
	}
	return nil
}
