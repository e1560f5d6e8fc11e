package store

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

// A snapshot file is a block, then the body. The block's payload is:
//
//	index, term, configuration index, body size  int64
//	CRC-32C of the body, number of members       int32
//	for each member: suffrage int32; id, address string
const (
	snapshotMagic = "PADDKSNP"
	raftVersion   = raft.SnapshotVersion(1)
)

type header struct {
	raft.SnapshotMeta
	sum uint32
}

// add accounts for more of the body.
func (h *header) add(p []byte) {
	h.Size += int64(len(p))
	h.sum = crc32.Update(h.sum, castagnoli, p)
}

func (h *header) encode() []byte {
	b := wire.AppendInt64(wire.AppendInt64(nil, int64(h.Index)), int64(h.Term))
	b = wire.AppendInt64(wire.AppendInt64(b, int64(h.ConfigurationIndex)), h.Size)
	b = wire.AppendInt32(wire.AppendInt32(b, int32(h.sum)), int32(len(h.Configuration.Servers)))
	for _, m := range h.Configuration.Servers {
		b = wire.AppendInt32(b, int32(m.Suffrage))
		b = wire.AppendString(wire.AppendString(b, string(m.ID)), string(m.Address))
	}
	return encodeBlock(snapshotMagic, b)
}

func decodeHeader(d *wire.Decoder) (h header) {
	h.Index, h.Term, h.ConfigurationIndex = uint64(d.Int64()), uint64(d.Int64()), uint64(d.Int64())
	h.Size, h.sum = d.Int64(), uint32(d.Int32())
	for range d.Count(12) {
		h.Configuration.Servers = append(h.Configuration.Servers, raft.Server{
			Suffrage: raft.ServerSuffrage(d.Int32()), ID: raft.ServerID(d.Text()), Address: raft.ServerAddress(d.Text()),
		})
	}
	h.Version, h.ID = raftVersion, snapshotID(h.Index)
	return h
}

// Open opens a snapshot, which stays readable even if it is then replaced. The
// body is verified as it is read: if it is damaged, the reader fails with
// wal.ErrDamaged in place of yielding the last bytes. The reader is not buffered.
func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	if !snapshotName.MatchString(id) {
		return nil, nil, fmt.Errorf("no snapshot is named %q", id)
	}
	name := s.path(id)
	f, err := s.fs.Open(name)
	if err != nil {
		return nil, nil, err
	}
	d, body, err := readBlock(f, name, snapshotMagic)
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	h := decodeHeader(d)
	switch {
	case d.Err() != nil || d.Len() > 0 || h.ID != id:
		err = wal.Damaged(name, "has a malformed header or was renamed")
	case h.Size != body.Size():
		err = wal.Damaged(name, "holds %d bytes of data and should hold %d", body.Size(), h.Size)
	default:
		return &h.SnapshotMeta, &snapshotReader{file: f, name: name, body: body, want: h}, nil
	}
	return nil, nil, errors.Join(err, f.Close())
}

type snapshotReader struct {
	file      vfs.File
	name      string
	body      io.Reader
	want, got header
}

func (r *snapshotReader) Read(p []byte) (int, error) {
	n, err := r.body.Read(p)
	r.got.add(p[:n])
	ended := r.got.Size == r.want.Size || errors.Is(err, io.EOF)
	if ended && (r.got.Size != r.want.Size || r.got.sum != r.want.sum) {
		return 0, wal.Damaged(r.name, "fails its checksum")
	}
	return n, err
}

func (r *snapshotReader) Close() error { return r.file.Close() }
