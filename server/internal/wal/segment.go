package wal

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// A segment is a header, then records and marks, then perhaps zeros. The header
// is, in big-endian order:
//
//	magic    [8]byte
//	version  uint32
//	number   uint64   as in the file's name
//	mark     [8]byte  random, so that no client can put it in an entry
//	checksum uint32   CRC-32C of the above
//
// The mark is repeated after each batch, but written only with the next one. So it
// says that all before it was once durable, and unreadable bytes with a mark or the
// witness after them are damage. Otherwise they are a write that the crash cut short.
const (
	magic      = "PADDKLOG"
	version    = 1
	markSize   = 8
	headerSize = 32
	suffix     = ".wal"

	// preallocation is how far a segment is filled with zeros at a time, so that
	// writes change no metadata. A longer step would delay the write that takes it.
	// Space from fallocate would not do: writing to it changes the extent map.
	preallocation = 256 << 10
	// keptBuffer is the largest buffer that is kept for the next batch.
	keptBuffer = 4 << 20
)

type segment struct {
	file   vfs.File
	name   string
	number uint64
	mark   [markSize]byte

	// Only the log's writer uses these.
	end  int64  // where the next record goes
	size int64  // of the file
	buf  []byte // what the next write holds: all from the start of a block to end
}

func segmentName(dir string, number uint64) string {
	return filepath.Join(dir, fmt.Sprintf("%012d%s", number, suffix))
}

// listSegments returns the numbers of dir's segments, in order.
func listSegments(fs vfs.FS, dir string) (numbers []uint64, err error) {
	names, err := fs.List(dir)
	for _, name := range names {
		n, err := strconv.ParseUint(strings.TrimSuffix(name, suffix), 10, 64)
		if err == nil && name == segmentName("", n) {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

func (s *segment) place(offset int64, size int) place {
	return place{offset: offset, size: uint32(size), segment: uint32(s.number)}
}

func (s *segment) seed() uint32 { return binary.BigEndian.Uint32(s.mark[4:]) }

func (s *segment) header() []byte {
	b := binary.BigEndian.AppendUint32([]byte(magic), version)
	b = append(appendUints(b, s.number), s.mark[:]...)
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// readHeader checks the header at the start of data and takes the mark from it.
func (s *segment) readHeader(data []byte) error {
	if len(data) < headerSize || !bytes.HasPrefix(data, []byte(magic)) {
		return Damaged(s.name, "has no log header")
	}
	if v := binary.BigEndian.Uint32(data[len(magic):]); v != version {
		return UnknownVersion(s.name, v)
	}
	copy(s.mark[:], data[headerSize-4-markSize:])
	if !bytes.HasPrefix(data, s.header()) {
		return Damaged(s.name, "has a damaged header or was renamed")
	}
	return nil
}

// createSegment durably creates an empty segment.
func createSegment(fs vfs.FS, dir string, number uint64) (_ *segment, err error) {
	s := &segment{name: segmentName(dir, number), number: number, end: headerSize, size: headerSize}
	rand.Read(s.mark[:])
	s.mark[0] |= 0x80 // No record's length starts so.
	s.buf = s.header()
	s.file, err = create(fs, s.name, s.buf)
	return s, err
}

// create durably replaces a file, and opens it for changes.
func create(fs vfs.FS, name string, data []byte) (vfs.File, error) {
	err := vfs.WriteAtomic(fs, name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
	if err != nil {
		return nil, err
	}
	return fs.Edit(name)
}

// add puts a record in the next batch.
func (s *segment) add(rec record) place {
	before := len(s.buf)
	s.buf = rec.append(s.buf, s.seed())
	at := s.place(s.end, len(s.buf)-before)
	s.end += int64(at.size)
	return at
}

// commit makes the batch durable, in whole blocks, and starts the next one with a
// mark. It preallocates no further than limit.
func (s *segment) commit(limit int64) error {
	start, stop := s.end-int64(len(s.buf)), s.end
	// Large writes would lose more by being written twice than they save in the sync.
	if stop > s.size && len(s.buf) < preallocation/16 {
		stop = max(stop, min(stop+preallocation, limit))
	}
	stop = blockStart(stop + vfs.Block - 1)
	blocks := append(s.buf, make([]byte, stop-s.end)...)
	if err := s.file.Commit(blocks, start); err != nil {
		return err
	}
	if cap(blocks) > keptBuffer {
		blocks = nil
	}
	s.buf = append(append(blocks[:0], s.buf[blockStart(s.end)-start:]...), s.mark[:]...)
	s.size, s.end = max(s.size, stop), s.end+markSize
	return nil
}

func blockStart(offset int64) int64 { return offset - offset%vfs.Block }
