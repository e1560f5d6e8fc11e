package cluster

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const host = "127.0.0.1"

func hostPort(port int) string { return net.JoinHostPort(host, strconv.Itoa(port)) }

// configure gives each member its ports, its directory and its zoo.cfg.
func (c *Cluster) configure() error {
	for id := 1; id <= c.opts.Size+c.opts.Observers; id++ {
		var ports [5]int
		for i := range ports {
			var err error
			if ports[i], err = c.reservePort(); err != nil {
				return err
			}
		}
		dir := filepath.Join(c.dir, strconv.Itoa(id))
		m := &Member{
			ID: id, Addr: hostPort(ports[0]), PeerPort: ports[1], ElectionPort: ports[2],
			Config: filepath.Join(dir, "zoo.cfg"), DataDir: filepath.Join(dir, "data"),
			opts: &c.opts, logFile: filepath.Join(dir, "output.log"),
		}
		if c.opts.Secure {
			m.SecureAddr = hostPort(ports[3])
		}
		if c.opts.HTTP {
			m.HTTPAddr = hostPort(ports[4])
		}
		c.Members = append(c.Members, m)
	}
	for _, m := range c.Members {
		if err := errors.Join(m.Wipe(), os.WriteFile(m.Config, c.zooCfg(m), 0o600)); err != nil {
			return err
		}
	}
	return nil
}

// reservePort finds a TCP port that stays free while its member is down. It
// lies below the range that outgoing connections draw from, and the UDP port
// of the same number is held until Close, which warns off other clusters.
func (c *Cluster) reservePort() (int, error) {
	for range 1000 {
		port := 12000 + rand.IntN(20000)
		claim, err := net.ListenPacket("udp", hostPort(port))
		if err != nil {
			continue
		}
		l, err := net.Listen("tcp", hostPort(port))
		if err != nil {
			claim.Close()
			continue
		}
		c.reservations = append(c.reservations, claim)
		return port, l.Close()
	}
	return 0, errors.New("no free loopback port")
}

func (c *Cluster) zooCfg(m *Member) []byte {
	keys := map[string]string{
		"tickTime":               "2000",
		"initLimit":              "10",
		"syncLimit":              "5",
		"dataDir":                m.DataDir,
		"maxClientCnxns":         "0",
		"4lw.commands.whitelist": "*",
		"admin.enableServer":     strconv.FormatBool(c.opts.HTTP),
	}
	listen := func(hostKey, portKey, addr string) {
		if addr != "" {
			keys[hostKey], keys[portKey], _ = strings.Cut(addr, ":")
		}
	}
	listen("clientPortAddress", "clientPort", m.Addr)
	listen("secureClientPortAddress", "secureClientPort", m.SecureAddr)
	listen("admin.serverAddress", "admin.serverPort", m.HTTPAddr)
	if len(c.Members) > 1 {
		for _, peer := range c.Members {
			key, spec, _ := strings.Cut(peer.lineFor(m), "=")
			keys[key] = spec
		}
	}
	maps.Copy(keys, c.opts.Keys)
	var b []byte
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		b = fmt.Appendf(b, "%s=%s\n", key, keys[key])
	}
	return b
}

// Line returns the member's server.N line, as reconfig takes it.
func (m *Member) Line() string { return m.lineFor(m) }

// lineFor returns m's server.N line as it stands in viewer's zoo.cfg.
func (m *Member) lineFor(viewer *Member) string {
	peer, election := m.PeerPort, m.ElectionPort
	if route := m.opts.Route; route != nil && viewer != m {
		peer, election = route(viewer.ID, m.ID, peer), route(viewer.ID, m.ID, election)
	}
	role := "participant"
	if m.ID > m.opts.Size {
		role = "observer"
	}
	return fmt.Sprintf("server.%d=%s:%d:%d:%s;%s", m.ID, host, peer, election, role, m.Addr)
}

// Wipe leaves the data directory of a stopped member with only its myid file.
func (m *Member) Wipe() error {
	return errors.Join(
		os.RemoveAll(m.DataDir),
		os.MkdirAll(m.DataDir, 0o700),
		os.WriteFile(filepath.Join(m.DataDir, "myid"), fmt.Appendln(nil, m.ID), 0o600),
	)
}
