package replica

import (
	"bytes"
	"testing"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/memfs"
)

// bareMachine returns the state machine of a member that runs no Raft.
func bareMachine(t testing.TB) *Replica {
	r, err := open(Config{FS: memfs.New(), Dir: "/data"})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { r.Close() })
	r.listener = nobody{}
	return r
}

func snapshotBody(t testing.TB, r *Replica) []byte {
	var body bytes.Buffer
	if err := r.machine.image().write(&body); err != nil {
		t.Fatal(err)
	}
	return body.Bytes()
}

func load(r *Replica, body []byte) error {
	im, err := readImage(bytes.NewReader(body))
	if err == nil {
		r.restore(im)
	}
	return err
}

func applyNext(r *Replica, data []byte) error {
	_, _, err := r.applyEntry(&pb.Entry{Index: new(r.machine.Index + 1), Term: new(uint64(1)), Data: data})
	return err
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
		apply := func(r *Replica, data []byte) {
			_, badHeader := readEntryHeader(wire.NewDecoder(data))
			if err := applyNext(r, data); (err == nil) != (badHeader == nil || len(data) == 0) {
				t.Fatalf("%v, though the entry's header says %v", err, badHeader)
			}
		}
		live, loaded := bareMachine(t), bareMachine(t)
		apply(live, first)
		if err := load(loaded, snapshotBody(t, live)); err != nil {
			t.Fatal(err)
		}
		apply(live, second)
		apply(loaded, second)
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
		if load(m, body) != nil {
			return
		}
		if err := applyNext(m, entryOf(parcel{kind: parcelBegin, member: 2})); err != nil {
			t.Fatal(err)
		}
	})
}
