package zkdata

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"hash"
	"hash/adler32"
	"io"

	"github.com/golang/snappy"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A snapshot, once decompressed, is
//
//	"ZKSN" version:i32 dbid:i64
//	[sessionID:i64 timeout:i32]
//	[aclID:i64 [ACL]]
//	{path:str data:buf aclID:i64 czxid mzxid ctime mtime:i64 version creates aversion:i32 owner pzxid:i64}
//	"/" seal
//	zxid:i64 digestVersion:i32 digest:i64 seal    since 3.6, if digests are on
//	zxid:i64 seal                                 since 3.9
//
// A seal is the Adler-32 of all the bytes before it, as an i64, and then "/".
const (
	snapshotMagic  = "ZKSN\x00\x00\x00\x02"
	headerSize     = 16 // of logs too
	nodeFieldsSize = 68
	sealSize       = 13
	digestSize     = 20
	lastZxidSize   = 8

	openACLID = -1

	// maxField bounds a value, far above any jute.maxbuffer that ZooKeeper can work with.
	maxField = 256 << 20
)

func readSnapshot(in io.Reader, ext string, zxid int64) (*state, error) {
	in, err := decompress(in, ext)
	if err != nil {
		return nil, err
	}
	r := &stream{in: bufio.NewReaderSize(in, 64<<10), sum: adler32.New()}
	if header := r.next(headerSize); r.err == nil && !bytes.HasPrefix(header, []byte(snapshotMagic)) {
		return nil, errors.New("not a ZooKeeper snapshot of format 2")
	}
	s := newState(zxid)
	for n := r.int32(); n > 0 && r.err == nil; n-- {
		s.sessions[r.fields(12).Int64()] = true
	}
	acls := r.aclTable()
	for path := r.text(); path != "/" && r.err == nil; path = r.text() {
		data, d := r.buffer(), r.fields(nodeFieldsSize)
		s.add(cmp.Or(path, "/"), &node{
			data: data, acl: acls[d.Int64()],
			czxid: d.Int64(), mzxid: d.Int64(), ctime: d.Int64(), mtime: d.Int64(),
			version: d.Int32(), creates: d.Int32(), aversion: d.Int32(), owner: d.Int64(), pzxid: d.Int64(),
		})
	}
	r.seal()
	r.trailers(s)
	return s, r.err
}

// A stream reads a snapshot's values. After an error it returns zero values.
type stream struct {
	in      *bufio.Reader
	sum     hash.Hash32
	scratch bytes.Buffer
	err     error
}

// next returns n bytes, which are valid until the next read.
func (r *stream) next(n int) []byte {
	if r.err != nil {
		return nil
	}
	if r.err = fill(&r.scratch, r.in, n); r.err != nil {
		return nil
	}
	r.sum.Write(r.scratch.Bytes())
	return r.scratch.Bytes()
}

func (r *stream) fields(size int) *wire.Decoder { return wire.NewDecoder(r.next(size)) }
func (r *stream) int32() int32                  { return r.fields(4).Int32() }
func (r *stream) text() string                  { return string(r.buffer()) }

func (r *stream) buffer() []byte {
	n := r.int32()
	if n == -1 {
		return nil
	}
	return append([]byte{}, r.next(int(n))...)
}

func (r *stream) aclTable() map[int64][]wire.ACL {
	acls := map[int64][]wire.ACL{openACLID: wire.OpenACL()}
	for n := r.int32(); n > 0 && r.err == nil; n-- {
		id := r.fields(8).Int64()
		for entries := r.int32(); entries > 0 && r.err == nil; entries-- {
			acls[id] = append(acls[id], wire.ACL{Perms: wire.Perm(r.int32()), Scheme: r.text(), ID: r.text()})
		}
	}
	return acls
}

func (r *stream) seal() {
	want := int64(r.sum.Sum32())
	if d := r.fields(sealSize); r.err == nil && (d.Int64() != want || d.Text() != "/") {
		r.err = errors.New("wrong checksum")
	}
}

// trailers reads the optional parts, which only their lengths tell apart.
func (r *stream) trailers(s *state) {
	if r.more(digestSize + sealSize) {
		d := r.fields(digestSize)
		if s.reached = d.Int64(); s.reached == s.zxid && s.zxid != 0 {
			s.digest = decodeDigest(d)
		}
		r.seal()
	}
	if r.more(1) {
		r.next(lastZxidSize)
		r.seal()
	}
	if r.more(1) {
		r.err = errors.New("unknown bytes at the end")
	}
}

// more reports whether at least n bytes remain.
func (r *stream) more(n int) bool {
	_, err := r.in.Peek(n)
	if !errors.Is(err, io.EOF) {
		r.err = cmp.Or(r.err, err)
	}
	return err == nil && r.err == nil
}

// fill replaces b's contents with the next n bytes of in, or as many as there
// are. It grows b only as they arrive, since n may be damage.
func fill(b *bytes.Buffer, in io.Reader, n int) error {
	b.Reset()
	if n < 0 || n > maxField {
		return fmt.Errorf("a length of %d bytes is out of range", n)
	}
	_, err := io.CopyN(b, in, int64(n))
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func decompress(in io.Reader, ext string) (io.Reader, error) {
	switch ext {
	case ".gz":
		return gzip.NewReader(in)
	case ".snappy":
		var header bytes.Buffer
		if err := fill(&header, in, headerSize); err != nil {
			return nil, err
		}
		if !bytes.HasPrefix(header.Bytes(), []byte("\x82SNAPPY\x00")) {
			return nil, errors.New("not a snappy-java stream")
		}
		return &snappyReader{in: in}, nil
	}
	return in, nil
}

// maxSnappyBlock is far above the 32 KiB that ZooKeeper writes.
const maxSnappyBlock = 4 << 20

// A snappyReader reads snappy-java's stream, which is not the standard framed
// format: after the header, each raw block follows its length.
type snappyReader struct {
	in                   io.Reader
	block, plain, unread []byte
}

func (r *snappyReader) Read(p []byte) (n int, err error) {
	for len(r.unread) == 0 {
		if r.block, err = wire.ReadFrame(r.in, r.block, maxSnappyBlock); err != nil {
			return 0, err
		}
		if size, err := snappy.DecodedLen(r.block); err != nil || size > maxSnappyBlock {
			return 0, snappy.ErrCorrupt
		}
		if r.plain, err = snappy.Decode(r.plain, r.block); err != nil {
			return 0, err
		}
		r.unread = r.plain
	}
	n = copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
