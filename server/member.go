package server

import "github.com/paddock-zk/paddock/server/internal/member"

// A Member is one server of an ensemble: a server.N line of zoo.cfg.
type Member struct {
	ID           int    // unique within the ensemble, and positive
	Host         string // a name or an IP address, without brackets
	PeerPort     int    // where the other members reach this one
	ElectionPort int    // never opened, but ZooKeeper's clients insist on a second, different port
	Observer     bool   // follows the log without voting
	Client       string // the host:port published to clients, or empty
}

// ParseMember parses a line of the form
//
//	server.N=host:peerPort:electionPort[:participant|:observer][;[clientHost:]clientPort]
func ParseMember(line string) (Member, error) {
	m, err := member.ParseLine(line)
	return Member(m), err
}

// String returns the line that ParseMember reads.
func (m Member) String() string { return member.Member(m).String() }

// convert takes members across the boundary of the public API, either way.
func convert[To, From Member | member.Member](members []From) (converted []To) {
	for _, m := range members {
		converted = append(converted, To(m))
	}
	return converted
}
