package store

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

// The snapshot file is a block, then the body. The block's payload is:
//
//	index, term, body size  int64
//	CRC-32C of the body     int32
const (
	snapshotFile  = "snapshot"
	snapshotMagic = "PADDKSNP"

	// syncStep is how much of a snapshot is written between syncs. A sync of the
	// log can wait behind that much.
	syncStep = 1 << 20
)

// A Snapshot describes the stored state up to an entry. It is zero if there is none.
type Snapshot struct {
	Index, Term uint64
	body
}

// A body sums up what is written to it.
type body struct {
	Size int64
	sum  uint32
}

func (b *body) Write(p []byte) (int, error) {
	b.Size, b.sum = b.Size+int64(len(p)), crc32.Update(b.sum, castagnoli, p)
	return len(p), nil
}

func (s Snapshot) encode() []byte {
	b := wire.AppendInt64(wire.AppendInt64(nil, int64(s.Index)), int64(s.Term))
	return encodeBlock(snapshotMagic, wire.AppendInt32(wire.AppendInt64(b, s.Size), int32(s.sum)))
}

// Snapshot describes the stored snapshot.
func (s *Store) Snapshot() Snapshot { return *s.snapshot.Load() }

// openSnapshot checks the snapshot's header and length, and passes on its body.
func (s *Store) openSnapshot(use func(Snapshot, io.Reader) error) error {
	return s.readFile(snapshotFile, snapshotMagic, func(name string, payload []byte, rest *io.SectionReader) error {
		d := wire.NewDecoder(payload)
		h := Snapshot{uint64(d.Int64()), uint64(d.Int64()), body{d.Int64(), uint32(d.Int32())}}
		switch {
		case d.Err() != nil || d.Len() > 0:
			return wal.Damaged(name, "has a malformed header")
		case h.Size != rest.Size():
			return wal.Damaged(name, "holds %d bytes of data and should hold %d", rest.Size(), h.Size)
		}
		return use(h, rest)
	})
}

// ReadSnapshot passes the snapshot's body, unbuffered, to read. The body is
// verified afterwards, so the caller must discard what it read on any error.
func (s *Store) ReadSnapshot(read func(io.Reader) error) error {
	return s.openSnapshot(func(want Snapshot, r io.Reader) error {
		var got body
		err := read(io.TeeReader(r, &got))
		if _, err := io.Copy(&got, r); err != nil {
			return err
		} else if got != want.body {
			return wal.Damaged(s.path(snapshotFile), "fails its checksum")
		}
		return err
	})
}

// SaveSnapshot durably replaces the snapshot with what write produces, unless the
// stored one is newer. The writer is not buffered.
func (s *Store) SaveSnapshot(index, term uint64, write func(io.Writer) error) error {
	return s.snapshotGate.Do(func() error {
		if s.Snapshot().Index > index {
			return nil
		}
		h, temp := Snapshot{Index: index, Term: term}, s.path(snapshotFile+vfs.TempSuffix)
		f, err := s.fs.Create(temp)
		if err != nil {
			return err
		}
		if err = write(io.MultiWriter(&steadyWriter{file: f, offset: int64(len(h.encode()))}, &h.body)); err == nil {
			_, err = f.WriteAt(h.encode(), 0)
		}
		if err != nil {
			vfs.Discard(s.fs, f, temp)
		} else if err = vfs.Publish(s.fs, f, temp, s.path(snapshotFile)); err == nil {
			s.snapshot.Store(&h)
		}
		return err
	})
}

// RemoveSnapshot takes back the snapshot of a store whose log was never used.
func (s *Store) RemoveSnapshot() error {
	return s.snapshotGate.Do(func() error {
		if s.snapshot.Swap(&Snapshot{}).Index == 0 {
			return nil
		}
		return errors.Join(s.fs.Remove(s.path(snapshotFile)), s.fs.SyncDir(s.dir))
	})
}

// A steadyWriter syncs as it goes.
type steadyWriter struct {
	file     vfs.File
	offset   int64
	unsynced int
}

func (w *steadyWriter) Write(p []byte) (total int, err error) {
	for err == nil && total < len(p) {
		var n int
		n, err = w.file.WriteAt(p[total:min(len(p), total+syncStep-w.unsynced)], w.offset)
		total, w.offset = total+n, w.offset+int64(n)
		if w.unsynced += n; err == nil && w.unsynced == syncStep {
			w.unsynced, err = 0, w.file.Sync()
		}
	}
	return total, err
}
