package zkdata

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/adler32"
	"io"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A transaction log is
//
//	"ZKLG" version:i32 dbid:i64
//	{adler32:i64 length:i32 payload 'B'}
//
// and then the zeros that it was filled with in advance.
const (
	logMagic         = "ZKLG\x00\x00\x00\x02"
	recordHeaderSize = 12
	recordEnd        = 'B'
)

// readLog passes each record's payload to apply, which must not keep it. A
// crash may leave the last record unfinished, which is no error.
func readLog(file io.Reader, apply func(payload []byte) error) (torn bool, err error) {
	in := bufio.NewReaderSize(file, 64<<10)
	var b bytes.Buffer
	if err := fill(&b, in, headerSize); err != nil {
		return false, unlessCutShort(err)
	}
	if isZero(b.Bytes()) {
		return false, wantZeros(in, 0)
	}
	if !bytes.HasPrefix(b.Bytes(), []byte(logMagic)) {
		return false, errors.New("not a ZooKeeper transaction log of format 2")
	}
	for offset := int64(headerSize); ; offset += recordHeaderSize + int64(b.Len()) {
		if err := fill(&b, in, recordHeaderSize); err != nil {
			return !isZero(b.Bytes()), unlessCutShort(err)
		}
		d := wire.NewDecoder(b.Bytes())
		sum, length := d.Int64(), int(d.Int32())
		if length == 0 {
			return sum != 0, wantZeros(in, offset)
		}
		if length < 0 || length >= maxField {
			return false, damaged(offset)
		}
		if err := unlessCutShort(fill(&b, in, length+1)); err != nil {
			return false, err
		}
		record := b.Bytes()
		if len(record) <= length || record[length] == 0 {
			if beginsWithRecord(record, sum) {
				return false, damaged(offset)
			}
			return true, wantZeros(in, offset)
		}
		if record[length] != recordEnd || int64(adler32.Checksum(record[:length])) != sum {
			return false, damaged(offset)
		}
		if err := apply(record[:length]); err != nil {
			return false, err
		}
	}
}

// beginsWithRecord tells a damaged length, which would hide the records after
// it, from a write that was cut short.
func beginsWithRecord(b []byte, sum int64) bool {
	h := adler32.New()
	for piece := range bytes.SplitSeq(b, []byte{recordEnd}) {
		h.Write(piece)
		if b = b[len(piece):]; len(b) > 0 && int64(h.Sum32()) == sum {
			return true
		}
		h.Write([]byte{recordEnd})
		b = b[min(1, len(b)):]
	}
	return false
}

// wantZeros checks that nothing follows the log's end, which is at offset.
func wantZeros(in io.Reader, offset int64) error {
	for chunk := make([]byte, 64<<10); ; {
		n, err := io.ReadFull(in, chunk)
		if !isZero(chunk[:n]) {
			return damaged(offset)
		}
		if err != nil {
			return unlessCutShort(err)
		}
	}
}

func isZero(b []byte) bool { return bytes.Count(b, []byte{0}) == len(b) }

func unlessCutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return err
}

func damaged(offset int64) error {
	return fmt.Errorf("damaged at byte %d: try another member's files", offset)
}
