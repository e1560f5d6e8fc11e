package replica

import (
	"bytes"
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// bareMachine returns the state machine of a member that runs no Raft.
func bareMachine(t testing.TB) fsm {
	r, err := open(Config{FS: vfs.NewMem(), Dir: "/data"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	r.listener = nobody{}
	return fsm{r}
}

// A memorySink collects the body of a snapshot.
type memorySink struct {
	raft.SnapshotSink
	bytes.Buffer
}

func (s *memorySink) Write(b []byte) (int, error) { return s.Buffer.Write(b) }

func snapshotBody(t testing.TB, m fsm) []byte {
	var sink memorySink
	if err := m.machine.image().Persist(&sink); err != nil {
		t.Fatal(err)
	}
	return sink.Bytes()
}

func entryOf(parcels ...parcel) []byte {
	entry := appendEntryHeader(nil, time.UnixMilli(1000))
	for _, p := range parcels {
		entry = p.append(entry)
	}
	return entry
}

// FuzzEntries checks that only an unreadable header stops a member, and that one
// that loads a snapshot between two entries ends up like one that does not.
func FuzzEntries(f *testing.F) {
	commands := wire.AppendBuffer(nil, createCommand("/a", wire.ModeSequential, 1))
	f.Add(entryOf(parcel{kind: parcelBegin, member: 2, stamp: 7}, parcel{kind: parcelProposals, member: 2, stamp: 1, commands: commands}),
		entryOf(parcel{kind: parcelProposals, member: 2, stamp: 1, commands: bytes.Repeat(commands, 2)}))
	f.Add(entryOf(parcel{kind: parcelOffice, stamp: 1, commands: commands}), entryOf(parcel{kind: parcelBegin, member: 1}))
	f.Add([]byte{}, entryOf())
	f.Fuzz(func(t *testing.T, first, second []byte) {
		apply := func(m fsm, index uint64, data []byte) {
			_, badHeader := readEntryHeader(wire.NewDecoder(data))
			if err := m.applyEntry(&raft.Log{Index: index, Term: 1, Data: data}); (err == nil) != (badHeader == nil) {
				t.Fatalf("entry %d: %v, though its header says %v", index, err, badHeader)
			}
		}
		live, loaded := bareMachine(t), bareMachine(t)
		apply(live, 1, first)
		if err := loaded.Restore(io.NopCloser(bytes.NewReader(snapshotBody(t, live)))); err != nil {
			t.Fatal(err)
		}
		apply(live, 2, second)
		apply(loaded, 2, second)
		if a, b := live.machine.tree, loaded.machine.tree; a.Digest() != b.Digest() || a.Zxid() != b.Zxid() {
			t.Fatalf("digest %#x at zxid %d, and after a snapshot %#x at %d", a.Digest(), a.Zxid(), b.Digest(), b.Zxid())
		}
	})
}

// FuzzSnapshotBody checks that a body is refused, or leaves a machine that works.
func FuzzSnapshotBody(f *testing.F) {
	f.Add(snapshotBody(f, bareMachine(f)))
	f.Fuzz(func(t *testing.T, body []byte) {
		m := bareMachine(t)
		if m.Restore(io.NopCloser(bytes.NewReader(body))) != nil {
			return
		}
		if err := m.applyEntry(&raft.Log{Index: m.machine.Index + 1, Data: entryOf(parcel{kind: parcelBegin, member: 2})}); err != nil {
			t.Fatal(err)
		}
	})
}
