// Package peer is the protocol that the members of an ensemble speak to each
// other: connections, the greeting that opens them, and messages.
package peer

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A Kind says what a Message is for, and so which of its fields count.
type Kind byte

// The kinds. Commit, Chunk, Forward and Touch get no reply.
const (
	Greet      Kind = 1 + iota // Data is a Hello
	Reply                      // Term, Index (the last in the log), OK, Hurry; Data answers an Ask
	Append                     // Term, Index and LogTerm (the previous entry), Commit, Entries
	Commit                     // Term; entry (Index, LogTerm) is committed
	Heartbeat                  // Term
	PreVote                    // Term, Index and LogTerm (the last entry)
	Vote                       // as PreVote; Hurry if the leader asked for this election
	TimeoutNow                 // Term; stand for election at once
	Snapshot                   // Term, Index, LogTerm, Size; Data is the configuration of entry Commit
	Chunk                      // Data continues a Snapshot; an empty one ends it
	Forward                    // Data holds proposals for the leader's log
	Touch                      // Data lists sessions that were heard from
	Ask                        // Data is an administrative request
	kindCount
)

// A Message is one frame between members:
//
//	kind:byte ok:bool hurry:bool term:i64 index:i64 logTerm:i64 commit:i64 size:i64
//	data:buf [type:byte term:i64 data:buf]
//
// The entries of the final list have the indexes that follow Index.
type Message struct {
	Kind                               Kind
	OK, Hurry                          bool
	Term, Index, LogTerm, Commit, Size uint64
	Data                               []byte
	Entries                            []*raft.Log
}

var errMalformed = errors.New("malformed message from a peer")

func (m *Message) appendFrame(b []byte) []byte {
	start := len(b)
	b = append(wire.BeginFrame(b), byte(m.Kind))
	b = wire.AppendBool(wire.AppendBool(b, m.OK), m.Hurry)
	for _, v := range [...]uint64{m.Term, m.Index, m.LogTerm, m.Commit, m.Size} {
		b = wire.AppendInt64(b, int64(v))
	}
	b = wire.AppendInt32(wire.AppendBuffer(b, m.Data), int32(len(m.Entries)))
	for _, e := range m.Entries {
		b = wire.AppendInt64(append(b, byte(e.Type)), int64(e.Term))
		b = wire.AppendBuffer(b, e.Data)
	}
	return wire.EndFrame(b, start)
}

// decode reads a message that aliases frame. It refuses whatever would make
// the Raft library panic: unknown entry types and malformed configurations.
func decode(frame []byte) (m Message, err error) {
	d := wire.NewDecoder(frame)
	m.Kind = Kind(readByte(d))
	m.OK, m.Hurry = d.Bool(), d.Bool()
	for _, v := range [...]*uint64{&m.Term, &m.Index, &m.LogTerm, &m.Commit, &m.Size} {
		*v = uint64(d.Int64())
	}
	m.Data = d.Buffer()
	sound := m.Kind >= Greet && m.Kind < kindCount && (m.Kind != Snapshot || isConfiguration(m.Data))
	for i := range d.Count(1 + 8 + 4) {
		e := &raft.Log{Index: m.Index + 1 + uint64(i), Type: raft.LogType(readByte(d)), Term: uint64(d.Int64()), Data: d.Buffer()}
		m.Entries = append(m.Entries, e)
		sound = sound && (e.Type == raft.LogCommand || e.Type == raft.LogNoop || e.Type == raft.LogConfiguration && isConfiguration(e.Data))
	}
	if d.Err() != nil || !sound {
		return Message{}, fmt.Errorf("%w (kind %d, %d bytes)", errMalformed, m.Kind, len(frame))
	}
	return m, nil
}

func readByte(d *wire.Decoder) byte {
	if b := d.Bytes(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// isConfiguration reports whether the library can decode b. Its decoder
// reports failure only by panicking.
func isConfiguration(b []byte) (ok bool) {
	defer func() { _ = recover() }()
	return len(b) < 1<<16 && len(raft.DecodeConfiguration(b).Servers) > 0
}
