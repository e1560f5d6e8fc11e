// Package admin is the client of a server's administrative HTTP calls, and
// holds the JSON types that the two share. Zxids exceed what JavaScript's
// numbers can hold, so they travel as decimal strings.
package admin

import "cmp"

// Status describes an ensemble, as one of its members found it.
type Status struct {
	ID      int      `json:"id"`      // the member that answered
	Leader  int      `json:"leader"`  // 0 if that member knows of none
	Version string   `json:"version"` // of that member's program
	Members []Member `json:"members"` // by id
}

// Unreachable is the Role of a member that did not answer.
const Unreachable = "unreachable"

// Values of Member.Tree, which compares a member's digest with that of the
// member that answered, after the same log entry.
const (
	TreeAgrees  = "agrees"
	TreeDiffers = "differs"
	TreeUnknown = "unknown" // unreachable, or too far apart to compare
)

// A Member is one server's state. If it is Unreachable, only ID, Line, Peer,
// Client, Voter and Error say anything.
type Member struct {
	ID     int    `json:"id"`
	Line   string `json:"line,omitempty"`   // its server.N line; empty for a standalone server
	Peer   string `json:"peer,omitempty"`   // host:port for the other members
	Client string `json:"client,omitempty"` // host:port for clients, if its line has one
	Voter  bool   `json:"voter"`
	Role   string `json:"role"` // standalone, leader, follower, observer, looking or unreachable
	Term   uint64 `json:"term"`
	Zxid   int64  `json:"zxid,string"`
	Lag    int64  `json:"lag"`    // log entries by which it trails the member that is furthest ahead
	Digest string `json:"digest"` // of its tree at Zxid, in hexadecimal
	Tree   string `json:"tree"`
	Error  string `json:"error,omitempty"` // why it is unreachable
}

// Joining is the body of a request to add a member.
type Joining struct {
	Line string `json:"line"`
}

// HandOver is the body of a request to change the leader.
type HandOver struct {
	ID int `json:"id"` // 0 picks the voter that is most up to date
}

// An Error is the body of every HTTP reply that reports a failure.
type Error struct {
	Name    string `json:"error"` // ZooKeeper's, such as NoAuth
	Message string `json:"message"`
	Op      *int   `json:"op,omitempty"` // the index of the op that made a transaction fail
}

func (e *Error) Error() string { return cmp.Or(e.Message, e.Name) }
