// Package member reads and writes ZooKeeper's description of one member of an
// ensemble:
//
//	server.N=host:peerPort:electionPort[:participant|:observer][;[clientHost:]clientPort]
package member

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// A Member is one server of an ensemble.
type Member struct {
	ID       int    // unique within the ensemble, and positive
	Host     string // a name or an IP address, without brackets
	PeerPort int    // where the other members reach this one

	// ElectionPort is never opened. It is kept because clients that read
	// /zookeeper/config insist on a second, different port.
	ElectionPort int

	Observer bool   // follows the log without voting
	Client   string // the host:port published to clients, or empty
}

var (
	peerPattern = regexp.MustCompile(`^(\[[^\]]+\]|[^:\[\]]+):([^:]+):([^:]+)(?::([^:]+))?$`)
	namePattern = regexp.MustCompile(`^[A-Za-z0-9_.-]+$`)
	zonePattern = regexp.MustCompile(`^[A-Za-z0-9_.-]*$`)
)

// ParseLine parses a whole "server.N=..." line.
func ParseLine(line string) (Member, error) {
	key, spec, hasValue := strings.Cut(line, "=")
	number, isServer := strings.CutPrefix(strings.TrimSpace(key), "server.")
	id, err := strconv.Atoi(number)
	if !hasValue || !isServer || err != nil {
		return Member{}, fmt.Errorf("%q does not begin with server.N=, where N is a number", line)
	}
	return Parse(id, spec)
}

// Parse parses the text after the '=' of member id's line.
func Parse(id int, spec string) (Member, error) {
	m, err := parse(spec)
	if err != nil {
		return Member{}, fmt.Errorf("server.%d: %w", id, err)
	}
	m.ID = id
	if err := m.Check(); err != nil {
		return Member{}, err
	}
	return m, nil
}

func parse(spec string) (m Member, err error) {
	if strings.Contains(spec, "|") {
		return m, errors.New("several addresses joined by | are not supported: keep one")
	}
	peer, client, _ := strings.Cut(spec, ";")
	parts := peerPattern.FindStringSubmatch(strings.TrimSpace(peer))
	if parts == nil {
		return m, fmt.Errorf("%q is not host:peerPort:electionPort[:participant|:observer][;[clientHost:]clientPort]", spec)
	}
	m.Host = strings.Trim(parts[1], "[] \t")
	if m.PeerPort, err = parsePort(parts[2]); err != nil {
		return m, err
	}
	if m.ElectionPort, err = parsePort(parts[3]); err != nil {
		return m, err
	}
	switch role := strings.ToLower(strings.TrimSpace(parts[4])); role {
	case "", "participant":
	case "observer":
		m.Observer = true
	default:
		return m, fmt.Errorf("role %q is neither participant nor observer", role)
	}
	m.Client = strings.TrimSpace(client)
	if m.Client != "" && !strings.Contains(m.Client, ":") {
		m.Client = "0.0.0.0:" + m.Client
	}
	return m, nil
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
	if err != nil || port == 0 {
		return 0, fmt.Errorf("port %q is not a number from 1 to 65535", text)
	}
	return int(port), nil
}

// Check returns an error unless m's line can be published in
// /zookeeper/config and read back.
func (m Member) Check() error {
	if err := m.check(); err != nil {
		return fmt.Errorf("server.%d: %w", m.ID, err)
	}
	return nil
}

func (m Member) check() error {
	if m.ID < 1 || m.ID > math.MaxInt32 {
		return fmt.Errorf("the id must be from 1 to %d", math.MaxInt32)
	}
	if m.PeerPort == m.ElectionPort {
		return errors.New("the peer port and the election port must differ")
	}
	addrs := []string{m.PeerAddr(), net.JoinHostPort(m.Host, strconv.Itoa(m.ElectionPort))}
	if m.Client != "" {
		addrs = append(addrs, m.Client)
	}
	for _, addr := range addrs {
		host, port, err := net.SplitHostPort(addr)
		if err != nil {
			return fmt.Errorf("%q is not host:port", addr)
		}
		ip, err := netip.ParseAddr(host)
		if isIP := err == nil && zonePattern.MatchString(ip.Zone()); !isIP && (len(host) > 253 || !namePattern.MatchString(host)) {
			return fmt.Errorf("%q is neither a host name nor an IP address", host)
		}
		if _, err := parsePort(port); err != nil {
			return err
		}
	}
	return nil
}

// PeerAddr returns the host:port that other members dial.
func (m Member) PeerAddr() string {
	return net.JoinHostPort(m.Host, strconv.Itoa(m.PeerPort))
}

// Loopback reports whether only this machine can reach the peer address. No
// name but localhost counts, since a name may resolve elsewhere tomorrow.
func (m Member) Loopback() bool {
	return strings.EqualFold(m.Host, "localhost") || net.ParseIP(m.Host).IsLoopback()
}

// Spec returns the text after the '=' of m's line, as ZooKeeper writes it.
func (m Member) Spec() string {
	role := "participant"
	if m.Observer {
		role = "observer"
	}
	spec := fmt.Sprintf("%s:%d:%s", m.PeerAddr(), m.ElectionPort, role)
	if m.Client != "" {
		spec += ";" + m.Client
	}
	return spec
}

// String returns m's whole line.
func (m Member) String() string {
	return fmt.Sprintf("server.%d=%s", m.ID, m.Spec())
}

// CheckAll returns an error unless members can form an ensemble: each is
// valid, no two share an id or a peer address, and at least one votes.
func CheckAll(members []Member) error {
	ids, addrs, voters := map[int]bool{}, map[string]int{}, 0
	for _, m := range members {
		if err := m.Check(); err != nil {
			return err
		}
		if ids[m.ID] {
			return fmt.Errorf("server.%d is listed twice", m.ID)
		}
		if other, taken := addrs[m.PeerAddr()]; taken {
			return fmt.Errorf("server.%d and server.%d have the same peer address, %s", other, m.ID, m.PeerAddr())
		}
		ids[m.ID], addrs[m.PeerAddr()] = true, m.ID
		if !m.Observer {
			voters++
		}
	}
	if voters == 0 {
		return errors.New("no member is a participant")
	}
	return nil
}
