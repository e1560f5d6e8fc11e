package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/secret"
	"github.com/paddock-zk/paddock/server/internal/tcp"
	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// Off, given as an address, turns that listener off.
const Off = "off"

// Config holds a server's settings. The zero Config runs one durable server
// that only this machine can reach. Addresses are host:port, and port 0 picks
// a free one.
type Config struct {
	DataDir string       // default ./paddock-data
	LogDir  string       // for the log, on a disk of its own; default DataDir
	Logger  *slog.Logger // default: log nothing

	Addr       string      // for clients; default this member's Client, else 127.0.0.1:2181
	SecureAddr string      // for clients over TLS; default Off
	TLS        *tls.Config // for SecureAddr; a verified client certificate is an x509 identity

	HTTPAddr  string      // for REST, metrics and the dashboard; default 127.0.0.1:8080
	HTTPTLS   *tls.Config // default: plain HTTP
	HTTPHosts []string    // names that HTTP answers to, besides localhost and IP addresses
	Pprof     bool        // serve /debug/pprof/ to administrators

	// Members lists the ensemble, this server included, and ID says which of
	// them this server is. With no Members the server stands alone.
	Members []Member
	ID      int
	// SecretFile holds the secret by which members know each other, and which
	// allows administrative calls. It is required unless every peer address is
	// loopback. Without it, a server that has an HTTP port makes the file
	// DataDir/secret, which allows administrative calls on that server alone.
	SecretFile string
	// FormWithMajority lets a new ensemble form before every voter is up. Turn
	// it off afterwards: with it, members that lost their data can form a
	// second ensemble.
	FormWithMajority bool
	ListenOnAllIPs   bool // open the peer port on every address, not only on this member's Host
	Reconfig         bool // allow ZooKeeper's reconfig request

	SASLUsers      map[string]string // passwords by user, for DIGEST-MD5; nil turns SASL off
	SuperDigest    string            // the digest identity that passes every ACL: user:base64(SHA-1(user:password))
	SuperSASLUsers []string          // SASL users that pass every ACL
	SuperX509      string            // the certificate subject that passes every ACL
	RequireAuth    []string          // a client must first authenticate by one of these: digest, sasl, x509, ip
	SkipACL        bool              // check no ACL at all

	Tick                   time.Duration // the unit of the next two defaults; default 2 s
	MinSessionTimeout      time.Duration // default 2 ticks
	MaxSessionTimeout      time.Duration // default 20 ticks
	ContainerCheckInterval time.Duration // between sweeps for container and TTL nodes; default 1 min
	DisableTTL             bool          // refuse to create TTL nodes
	FourLetterWords        []string      // the words allowed besides srvr, or "*"; nil means ruok and mntr

	MaxFrame            int   // bytes in one request; default 1 MiB - 1
	MaxConnections      int   // client connections in all; default 65,536
	MaxConnectionsPerIP int   // default: no limit
	SnapshotBytes       int64 // growth of the log that prompts a snapshot; default 32 MiB

	Host Host // default: this machine

	secret secret.Secret // from resolve, or else keepSecret
}

// A Host stands in for the machine's network and disk. A nil field is the real thing.
type Host struct {
	Listen func(addr string) (net.Listener, error)                  // opens every port
	Dial   func(ctx context.Context, addr string) (net.Conn, error) // reaches the other members
	FS     vfs.FS                                                   // only package servertest has another
}

// Bounds on Config.MaxFrame. A frame must be able to hold a handshake, and
// must fit in a log entry.
const (
	minFrameLimit = 1 << 10
	maxFrameLimit = 64 << 20
)

// resolve returns c with every default filled in and the secret loaded, or an
// error that names the first bad setting.
func (c Config) resolve() (Config, error) {
	c.setDefaults()
	err := cmp.Or(c.checkListeners(), c.checkLimits(), c.checkAuth(), c.checkEnsemble())
	if err != nil {
		return Config{}, err
	}
	if c.SecretFile != "" {
		if c.secret, err = secret.Load(c.SecretFile); err != nil {
			return Config{}, fmt.Errorf("SecretFile: %w", err)
		}
	}
	return c, nil
}

// keepSecret gives a server that has an HTTP port but no secret one of its own,
// so that whoever can read the data directory can also administer the server.
func (c *Config) keepSecret() (err error) {
	if c.HTTPAddr == Off || !c.secret.IsZero() {
		return nil
	}
	if err := c.Host.FS.MkdirAll(c.DataDir); err != nil {
		return err
	}
	c.secret, err = secret.Private(c.Host.FS, filepath.Join(c.DataDir, admin.SecretName))
	return err
}

// self returns this server's entry in Members.
func (c Config) self() (member.Member, bool) {
	for _, m := range c.Members {
		if m.ID == c.ID {
			return member.Member(m), true
		}
	}
	return member.Member{}, false
}

func (c *Config) setDefaults() {
	self, _ := c.self()
	c.DataDir = cmp.Or(c.DataDir, "paddock-data")
	c.LogDir = cmp.Or(c.LogDir, c.DataDir)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Addr = cmp.Or(c.Addr, self.Client, "127.0.0.1:2181")
	c.SecureAddr = cmp.Or(c.SecureAddr, Off)
	c.HTTPAddr = cmp.Or(c.HTTPAddr, "127.0.0.1:8080")
	c.Tick = cmp.Or(c.Tick, 2*time.Second)
	c.MinSessionTimeout = cmp.Or(c.MinSessionTimeout, 2*c.Tick)
	c.MaxSessionTimeout = cmp.Or(c.MaxSessionTimeout, 20*c.Tick)
	c.ContainerCheckInterval = cmp.Or(c.ContainerCheckInterval, time.Minute)
	c.MaxFrame = cmp.Or(c.MaxFrame, wire.MaxFrame)
	c.MaxConnections = cmp.Or(c.MaxConnections, 1<<16)
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, 32<<20)
	if c.FourLetterWords == nil {
		c.FourLetterWords = []string{"ruok", "srvr", "mntr"}
	}
	if len(c.Members) == 0 {
		c.ID = cmp.Or(c.ID, 1)
	}
	c.Host.FS = cmp.Or(c.Host.FS, vfs.OS)
	if c.Host.Listen == nil {
		c.Host.Listen = tcp.Listen
	}
	if c.Host.Dial == nil {
		c.Host.Dial = tcp.Dial
	}
}

func (c Config) checkListeners() error {
	if c.SecureAddr != Off && c.TLS == nil {
		return errors.New("SecureAddr needs TLS")
	}
	return cmp.Or(checkAddr("Addr", c.Addr), checkAddr("SecureAddr", c.SecureAddr), checkAddr("HTTPAddr", c.HTTPAddr))
}

func checkAddr(name, addr string) error {
	if addr == Off {
		return nil
	}
	_, port, splitErr := net.SplitHostPort(addr)
	if _, err := strconv.ParseUint(port, 10, 16); splitErr != nil || err != nil {
		return fmt.Errorf("%s: %q is neither host:port nor %q", name, addr, Off)
	}
	return nil
}

func (c Config) checkLimits() error {
	const longest = math.MaxInt32 * time.Millisecond // what the protocol can carry
	return cmp.Or(
		checkRange("ID", c.ID, 0, math.MaxInt32),
		checkRange("Tick", c.Tick, time.Millisecond, longest),
		checkRange("MinSessionTimeout", c.MinSessionTimeout, time.Millisecond, longest),
		checkRange("MaxSessionTimeout", c.MaxSessionTimeout, c.MinSessionTimeout, longest),
		checkRange("ContainerCheckInterval", c.ContainerCheckInterval, time.Millisecond, longest),
		checkRange("MaxFrame", c.MaxFrame, minFrameLimit, maxFrameLimit),
		checkRange("MaxConnections", c.MaxConnections, 1, math.MaxInt32),
		checkRange("MaxConnectionsPerIP", c.MaxConnectionsPerIP, 0, math.MaxInt32),
		checkRange("SnapshotBytes", c.SnapshotBytes, 1, math.MaxInt64),
	)
}

func checkRange[T cmp.Ordered](name string, v, least, most T) error {
	if v < least || v > most {
		return fmt.Errorf("%s is %v, and must be from %v to %v", name, v, least, most)
	}
	return nil
}

func (c Config) checkAuth() error {
	if c.SuperDigest != "" && strings.Count(c.SuperDigest, ":") != 1 {
		return errors.New("SuperDigest must have the form user:base64(SHA-1(user:password))")
	}
	for _, scheme := range c.RequireAuth {
		switch {
		case !slices.Contains([]string{"digest", "sasl", "x509", "ip"}, scheme):
			return fmt.Errorf("RequireAuth: %q is not digest, sasl, x509 or ip", scheme)
		case scheme == "sasl" && c.SASLUsers == nil:
			return errors.New("RequireAuth: sasl needs SASLUsers (java.security.auth.login.config in zoo.cfg)")
		case scheme == "x509" && c.SecureAddr == Off:
			return errors.New("RequireAuth: x509 needs SecureAddr (secureClientPort in zoo.cfg)")
		}
	}
	return nil
}

const addSecretFile = "give every member the same file, made with `openssl rand -hex 32`, " +
	"and add the line secretFile=/path/to/that/file to zoo.cfg (or set SecretFile)"

func (c Config) checkEnsemble() error {
	if len(c.Members) == 0 {
		return nil
	}
	members := convert[member.Member](c.Members)
	if err := member.CheckAll(members); err != nil {
		return fmt.Errorf("the list of Members: %w", err)
	}
	if _, ok := c.self(); !ok {
		return fmt.Errorf("ID (myid) is %d, but there is no server.%[1]d among the Members", c.ID)
	}
	if c.SecretFile != "" || c.Host.FS != vfs.OS { // nobody else can reach a server in memory
		return nil
	}
	const remedy = "so members must authenticate: " + addSecretFile
	if c.ListenOnAllIPs {
		return errors.New("ListenOnAllIPs opens the peer port to other machines, " + remedy)
	}
	for _, m := range members {
		if !m.Loopback() {
			return fmt.Errorf("the peer address %s of server.%d is not loopback, %s", m.PeerAddr(), m.ID, remedy)
		}
	}
	return nil
}
