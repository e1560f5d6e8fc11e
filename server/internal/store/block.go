package store

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

// A block is the whole of the state file and the start of a snapshot. In
// big-endian order:
//
//	magic    [8]byte
//	version  uint32
//	length   uint32  of the payload
//	payload
//	checksum uint32  CRC-32C of the above
const (
	version        = 1
	blockStartSize = 16
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func encodeBlock(magic string, payload []byte) []byte {
	b := wire.AppendInt32(wire.AppendInt32([]byte(magic), version), int32(len(payload)))
	b = append(b, payload...)
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// readFile verifies the block that starts a file, and passes on the file's path,
// the payload and the rest.
func (s *Store) readFile(file, magic string, use func(name string, payload []byte, rest *io.SectionReader) error) error {
	name := s.path(file)
	f, err := s.fs.Open(name)
	if err != nil {
		return err
	}
	defer f.Close()
	size, err := f.Size()
	if err != nil {
		return err
	}
	b := make([]byte, blockStartSize)
	if _, err := f.ReadAt(b, 0); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if string(b[:len(magic)]) != magic {
		return wal.Damaged(name, "does not start with %s", magic)
	}
	if v := binary.BigEndian.Uint32(b[8:]); v != version {
		return wal.UnknownVersion(name, v)
	}
	end := blockStartSize + int64(binary.BigEndian.Uint32(b[12:]))
	if end+4 > size {
		return wal.Damaged(name, "is cut short")
	}
	b = make([]byte, end+4)
	if _, err := f.ReadAt(b, 0); err != nil {
		return err
	}
	if crc32.Checksum(b[:end], castagnoli) != binary.BigEndian.Uint32(b[end:]) {
		return wal.Damaged(name, "fails its checksum")
	}
	return use(name, b[blockStartSize:end], io.NewSectionReader(f, end+4, size-end-4))
}
