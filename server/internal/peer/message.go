// Package peer is the protocol that the members of an ensemble speak to each
// other: connections, the greeting that opens them, and messages.
package peer

import (
	"errors"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A Kind says what a message is for. A message is a frame: its length (int32),
// its Kind, and its data.
type Kind byte

// After the greetings, the dialler's first message tells what the connection is
// for. Control and Bulk open a lasting one, on which both sides send.
const (
	Greet    Kind = 1 + iota // a Hello
	Control                  // no data; repeated to show that the connection lives
	Bulk                     // likewise
	Raft                     // a raftpb.Message
	Notice                   // term, index (int64): that entry is committed once the receiver has stored it
	Forward                  // proposals for the leader's log
	Touch                    // sessions that were heard from (int64 each)
	Snapshot                 // the leader's term (int64); chunks follow, and then a Reply
	Chunk                    // more of a Snapshot; an empty one ends it
	Ask                      // an administrative request, which gets a Reply
	Reply
)

// ErrMalformed refuses a message that no member sends.
var ErrMalformed = errors.New("malformed message from a peer")

// AppendMessage appends a message to b.
func AppendMessage(b []byte, kind Kind, data []byte) []byte {
	return wire.EndFrame(append(append(wire.BeginFrame(b), byte(kind)), data...), len(b))
}

// AppendRaft appends a message of kind Raft to b.
func AppendRaft(b []byte, m *pb.Message) []byte {
	frame, _ := proto.MarshalOptions{}.MarshalAppend(append(wire.BeginFrame(b), byte(Raft)), m) // it has no field that could be invalid
	return wire.EndFrame(frame, len(b))
}

var raftTypes = []pb.MessageType{
	pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp,
	pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp, pb.MsgTimeoutNow,
}

// DecodeRaft reads what AppendRaft wrote. It refuses what Raft would take for a
// command of its own member, and entries that do not follow one another.
func DecodeRaft(data []byte) (*pb.Message, error) {
	m := new(pb.Message)
	sound := proto.Unmarshal(data, m) == nil && slices.Contains(raftTypes, m.GetType()) && m.GetTerm() > 0
	for i, e := range m.Entries {
		sound = sound && e.GetIndex() == m.GetIndex()+1+uint64(i) && e.GetTerm() > 0 && e.GetTerm() <= m.GetTerm()
	}
	if !sound {
		return nil, ErrMalformed
	}
	return m, nil
}
