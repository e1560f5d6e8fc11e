package tree

import (
	"bytes"
	"errors"
	"flag"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

func encode(t testing.TB, s *Snapshot) []byte {
	t.Helper()
	var b bytes.Buffer
	if n, err := s.WriteTo(&b); err != nil || n != int64(b.Len()) {
		t.Fatalf("WriteTo = %d, %v, having written %d bytes", n, err, b.Len())
	}
	return b.Bytes()
}

func reload(t testing.TB, s *Snapshot) *Tree {
	t.Helper()
	tree, err := Read(bytes.NewReader(encode(t, s)))
	if err != nil {
		t.Fatal(err)
	}
	if tree.Zxid() != s.Zxid() {
		t.Fatalf("zxid = %d, want %d", tree.Zxid(), s.Zxid())
	}
	return tree
}

const headerSize = len(snapshotMagic) + 4

func TestReadRefusesEveryFlipAndTruncation(t *testing.T) {
	good := encode(t, newWorkload(3).run(60).Snapshot())
	for i := range good {
		if _, err := Read(bytes.NewReader(good[:i])); err == nil || errors.Is(err, io.EOF) {
			t.Fatalf("cut at byte %d: %v", i, err)
		}
		for bit := range 8 {
			bad := slices.Clone(good)
			bad[i] ^= 1 << bit
			if _, err := Read(bytes.NewReader(bad)); err == nil {
				t.Fatalf("bit %d of byte %d was flipped and not noticed", bit, i)
			}
		}
	}
}

func TestReadSaysWhyItRefuses(t *testing.T) {
	large := make([]byte, blockSize)
	good := encode(t, build(t, Node{Path: "/a", Data: large}, Node{Path: "/b", Data: large}, Node{Path: "/c", Data: large}).Snapshot())
	header, d := good[:headerSize], wire.NewDecoder(good[headerSize:])
	var blocks [][]byte
	for d.Len() > 0 {
		blocks = append(blocks, wire.AppendBuffer(nil, d.Buffer()))
	}
	if _, err := Read(iotest.HalfReader(bytes.NewReader(good))); err != nil || len(blocks) != 4 {
		t.Fatalf("%d blocks, %v", len(blocks), err)
	}
	for name, tc := range map[string]struct {
		stream []byte
		want   string
	}{
		"other file":      {[]byte("tickTime=2000\ndataDir=/var/lib\n"), "not a paddock snapshot"},
		"later version":   {wire.AppendInt32([]byte(snapshotMagic), 2), "format version 2"},
		"block dropped":   {slices.Concat(header, blocks[0], blocks[2], blocks[3]), "checksum"},
		"blocks swapped":  {slices.Concat(header, blocks[0], blocks[2], blocks[1], blocks[3]), "checksum"},
		"last block lost": {slices.Concat(header, blocks[0], blocks[1], blocks[2]), "unexpected EOF"},
		"extra byte":      {slices.Concat(good, []byte{0}), "after its end"},
	} {
		if _, err := Read(bytes.NewReader(tc.stream)); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: error = %v, want one about %q", name, err, tc.want)
		}
	}
}

func TestWriteToReportsAFailedWrite(t *testing.T) {
	r, w := io.Pipe()
	r.Close()
	if _, err := New().Snapshot().WriteTo(w); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("error = %v, want the writer's", err)
	}
}

var update = flag.Bool("update", false, "rewrite testdata/v1.snapshot")

// The file pins the format, and the digest, which members of different
// releases compare.
func TestStoredSnapshot(t *testing.T) {
	const file = "testdata/v1.snapshot"
	tree := New()
	res := tree.Apply(1, OpenCommand(time.Second, [16]byte{7}))
	c := &Caller{Session: res.Session, Generation: res.Generation, TTL: true}
	for i, req := range []wire.Request{
		{Op: wire.OpCreateContainer, Path: "/c", ACL: wire.OpenACL()},
		{Op: wire.OpCreate, Path: "/c/e", Mode: wire.ModeEphemeralSequential, Data: []byte("x"), ACL: wire.OpenACL()},
		{Op: wire.OpCreateTTL, Path: "/t", Mode: wire.ModeTTL, TTL: 99, ACL: wire.OpenACL()},
		{Op: wire.OpSetData, Path: "/c", Data: []byte("data")},
		{Op: wire.OpSetACL, Path: "/t", ACL: []wire.ACL{{Perms: wire.PermRead, Scheme: "digest", ID: "u:h"}}},
	} {
		if res := tree.Apply(int64(100+i), command(c, req)); res.Err != wire.OK {
			t.Fatal(res.Err)
		}
	}
	if *update {
		if err := os.WriteFile(file, encode(t, tree.Snapshot()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	got, err := Read(bytes.NewReader(stored))
	if err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(stateOf(got), stateOf(tree)) || got.Digest() != 0xbd29dd8324e8dfbe {
		t.Errorf("read %+v with digest %#x\nwant %+v", stateOf(got), got.Digest(), stateOf(tree))
	}
}

// FuzzRead tries its input as a whole stream, and as records under a true checksum.
func FuzzRead(f *testing.F) {
	for seed := range uint64(4) {
		stream := encode(f, newWorkload(seed).run(int(seed)*20).Snapshot())
		f.Add(stream)
		f.Add(stream[headerSize+4 : len(stream)-4])
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		sealed := bytes.NewBuffer(wire.AppendInt32([]byte(snapshotMagic), snapshotVersion))
		(&blockWriter{w: sealed}).flushAt(0, append(wire.BeginFrame(nil), input...))
		for _, r := range []io.Reader{bytes.NewReader(input), sealed} {
			if tree, err := Read(r); err == nil {
				checkInvariants(t, tree)
				tree.NextEpoch(0)
				checkInvariants(t, tree)
			}
		}
	})
}
