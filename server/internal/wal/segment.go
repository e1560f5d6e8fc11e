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
// The mark is written again after each sync, and so says that all before it was
// once durable. Unreadable bytes with a mark after them are therefore damage.
// With none after them, they are a write that the crash cut short.
const (
	magic      = "PADDKLOG"
	version    = 1
	markSize   = 8
	headerSize = 32
	suffix     = ".wal"

	// preallocation is how far a segment is zero-filled at a time. A longer step
	// would delay the write that takes it.
	preallocation = 256 << 10
)

type segment struct {
	file   vfs.File
	name   string
	number uint64
	mark   [markSize]byte

	// Only the log's writer uses these.
	end  int64 // where the next record goes
	size int64 // of the file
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
func createSegment(fs vfs.FS, dir string, number uint64) (*segment, error) {
	s := &segment{name: segmentName(dir, number), number: number, end: headerSize, size: headerSize}
	rand.Read(s.mark[:])
	s.mark[0] |= 0x80 // No record's length starts so.
	err := vfs.WriteAtomic(fs, s.name, func(w io.Writer) error {
		_, err := w.Write(s.header())
		return err
	})
	if err == nil {
		s.file, err = fs.Edit(s.name)
	}
	return s, err
}

// commit appends records, syncs them and marks them as synced. The mark itself
// becomes durable with the next sync. It preallocates no further than limit.
func (s *segment) commit(records []byte, limit int64) error {
	if _, err := s.file.WriteAt(records, s.end); err != nil {
		return err
	}
	end := s.end + int64(len(records))
	if end+markSize > s.size {
		s.size = max(s.size, end)
		// Large writes would lose more by being written twice than they save in the sync.
		if n := min(preallocation, limit-s.size); n > 0 && len(records) < preallocation/16 {
			if err := s.file.Preallocate(s.size, n); err != nil {
				return err
			}
			s.size += n
		}
	}
	if err := s.file.Sync(); err != nil {
		return err
	}
	s.end = end + markSize
	s.size = max(s.size, s.end)
	_, err := s.file.WriteAt(s.mark[:], end)
	return err
}
