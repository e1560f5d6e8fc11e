package wal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"path/filepath"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// The witness stands in for the last batch's mark, which is not written yet. It
// is the tail's header, the offset where that batch ends (uint64), and a CRC-32C of both.
//
// It is rewritten after each batch without a sync, so it may be out of date or
// torn. That only leaves the last batch without a witness.
const witnessFile = "witness"

func (s *segment) testimony(synced int64) []byte {
	b := appendUints(s.header(), uint64(synced))
	return binary.BigEndian.AppendUint32(b, crc32.Checksum(b, castagnoli))
}

// witnessed returns how much of s the witness has seen synced.
func (s *segment) witnessed(witness []byte) int64 {
	if len(witness) < headerSize+8 {
		return 0
	}
	synced := int64(binary.BigEndian.Uint64(witness[headerSize:]))
	if !bytes.Equal(witness, s.testimony(synced)) {
		return 0
	}
	return synced
}

// testimony vouches for the tail up to the mark that waits for the next batch.
func (l *Log) testimony() []byte { return l.tail.testimony(l.tail.end - markSize) }

func (l *Log) readWitness() ([]byte, error) {
	witness, err := vfs.ReadFile(l.fs, filepath.Join(l.dir, witnessFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return witness, err
}

// openWitness durably vouches for the log as it is now. It writes over the
// witness that was found, so that a log opens on a full disk.
func (l *Log) openWitness(found []byte) (err error) {
	name, testimony := filepath.Join(l.dir, witnessFile), l.testimony()
	if len(found) != len(testimony) {
		l.witness, err = create(l.fs, name, testimony)
		return err
	}
	if l.witness, err = l.fs.Edit(name); err != nil {
		return err
	}
	if err = l.testify(); err == nil {
		err = l.witness.Sync()
	}
	if err != nil {
		_ = l.witness.Close()
	}
	return err
}

func (l *Log) testify() error {
	_, err := l.witness.WriteAt(l.testimony(), 0)
	return err
}
