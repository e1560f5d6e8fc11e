package server

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/server/internal/certs"
	"github.com/paddock-zk/paddock/server/internal/zoocfg"
)

// LoadConfig reads ZooKeeper's zoo.cfg, and the files that it names, with
// ZooKeeper's defaults. Keys that have no effect are listed in one line on
// log, which may be nil and becomes the Logger. A key that asks for a
// protection which paddock does not give is an error.
func LoadConfig(path string, log *slog.Logger) (Config, error) {
	f, err := zoocfg.Load(path)
	if err != nil {
		return Config{}, err
	}
	f.CheckProtections()
	c := Config{
		DataDir:    f.Text("dataDir"),
		LogDir:     f.Text("dataLogDir"),
		SecretFile: f.Text("secretFile"),
		Logger:     cmp.Or(log, slog.New(slog.DiscardHandler)),
	}
	if c.DataDir == "" {
		f.Failf("dataDir", "not set: add a line such as dataDir=/var/lib/paddock")
	}
	published := c.loadEnsemble(f)
	c.loadClientPorts(f, published)
	c.loadHTTP(f)
	c.loadAuth(f)
	c.loadLimits(f)
	if err := f.Err(); err != nil {
		return Config{}, err
	}
	if unused := f.Unused(); len(unused) > 0 {
		c.Logger.Info("these keys have no effect", "file", path, "keys", strings.Join(unused, " "))
	}
	return c, nil
}

// loadEnsemble returns the client address in this server's own line, if there is one.
func (c *Config) loadEnsemble(f *zoocfg.File) string {
	c.Reconfig = f.Bool("reconfigEnabled", false)
	members := f.Members()
	switch {
	case len(members) == 0:
		return ""
	case len(members) == 1 && f.Bool("standaloneEnabled", true):
		return members[0].Client
	}
	c.Members, c.ID = convert[Member](members), f.MyID(c.DataDir)
	c.FormWithMajority = f.Bool("formWithMajority", false)
	c.ListenOnAllIPs = f.Bool("quorumListenOnAllIPs", false)
	self, listed := c.self()
	if !listed {
		f.Failf("myid", "%s holds %d, but there is no server.%[2]d line", filepath.Join(c.DataDir, "myid"), c.ID)
	}
	if role := f.Choice("peerType", "participant", "observer"); f.Text("peerType") != "" && self.Observer != (role == "observer") {
		c.Logger.Warn("peerType has no effect: the server line decides", "peerType", role, "line", self.String())
	}
	for _, key := range []string{"sslQuorum", "quorum.auth.enableSasl", "quorum.auth.serverRequireSasl", "quorum.auth.learnerRequireSasl"} {
		if c.SecretFile == "" && f.Bool(key, false) {
			f.Failf(key, "members authenticate and encrypt with a shared secret instead: %s", addSecretFile)
		}
	}
	return self.Client
}

func (c *Config) loadClientPorts(f *zoocfg.File, published string) {
	if port := f.Port("secureClientPort"); port != "" {
		c.SecureAddr = net.JoinHostPort(f.Host("secureClientPortAddress"), port)
		c.TLS = loadTLS(f, "ssl.", clientAuths[f.Choice("ssl.clientAuth", "need", "want", "none")], c.Logger)
		c.Addr = Off
	}
	host, port, _ := net.SplitHostPort(published)
	if port = cmp.Or(f.Port("clientPort"), port); port != "" {
		c.Addr = net.JoinHostPort(cmp.Or(f.Host("clientPortAddress"), host), port)
	}
}

func (c *Config) loadHTTP(f *zoocfg.File) {
	if !f.Bool("admin.enableServer", true) {
		c.HTTPAddr = Off
		return
	}
	c.HTTPAddr = net.JoinHostPort(cmp.Or(f.Host("admin.serverAddress"), "127.0.0.1"), cmp.Or(f.Port("admin.serverPort"), "8080"))
	c.HTTPHosts = f.List("admin.allowedHosts")
	c.Pprof = f.Bool("admin.pprof", false)
	clientAuth := tls.NoClientCert
	if f.Bool("admin.needClientAuth", false) {
		clientAuth = tls.RequireAndVerifyClientCert
	}
	switch {
	case f.Bool("admin.forceHttps", false):
		prefix := "ssl."
		if f.Text("ssl.quorum.keyStore.location") != "" { // ZooKeeper's admin server uses these
			prefix = "ssl.quorum."
		}
		c.HTTPTLS = loadTLS(f, prefix, clientAuth, c.Logger)
	case clientAuth != tls.NoClientCert:
		f.Failf("admin.needClientAuth", "needs admin.forceHttps=true")
	}
}

var clientAuths = map[string]tls.ClientAuthType{
	"need": tls.RequireAndVerifyClientCert,
	"want": tls.VerifyClientCertIfGiven,
	"none": tls.NoClientCert,
}

// loadTLS reads the TLS keys that begin with prefix.
func loadTLS(f *zoocfg.File, prefix string, clientAuth tls.ClientAuthType, log *slog.Logger) *tls.Config {
	store := func(name, content string) string {
		key := prefix + name + ".location"
		path := f.Text(key)
		kind := strings.ToLower(cmp.Or(f.Text(prefix+name+".type"), strings.TrimPrefix(filepath.Ext(path), ".")))
		if path == "" {
			f.Failf(key, "not set: it must name a PEM file with %s", content)
		} else if slices.Contains([]string{"jks", "pkcs12", "p12", "pfx", "bcfks"}, kind) {
			f.Failf(key, "a %s store cannot be read: export %s to a PEM file", kind, content)
		}
		return path
	}
	files := certs.Files{
		Cert:       store("keyStore", "the certificate and its unencrypted key"),
		Key:        f.Text(prefix + "key.location"),
		ClientAuth: clientAuth,
	}
	if clientAuth != tls.NoClientCert {
		files.CA = store("trustStore", "the authorities that sign clients' certificates")
	}
	if protocols := f.List(prefix + "enabledProtocols"); len(protocols) > 0 && !slices.Contains(protocols, "TLSv1.2") {
		files.MinVersion = tls.VersionTLS13
	}
	config, err := certs.Server(files, log)
	if err != nil {
		f.Failf(prefix+"keyStore.location", "%w", err)
	}
	return config
}

func (c *Config) loadAuth(f *zoocfg.File) {
	c.SASLUsers = f.SASLUsers()
	for _, key := range f.Keys("authProvider.") {
		if strings.Contains(f.Text(key), "SASL") && c.SASLUsers == nil {
			c.SASLUsers = map[string]string{}
			c.Logger.Warn("SASL has no users: to add some, name a JAAS file with the key " + zoocfg.JAASKey)
		}
	}
	c.SuperDigest = f.Text("DigestAuthenticationProvider.superDigest")
	c.SuperX509 = f.Text("X509AuthenticationProvider.superUser")
	for _, key := range append([]string{"superUser"}, f.Keys("superUser.")...) {
		if user := f.Text(key); user != "" {
			c.SuperSASLUsers = append(c.SuperSASLUsers, user)
		}
	}
	// ZooKeeper goes on checking under skipACL=true, so that must not mean yes here.
	c.SkipACL = f.Choice("skipACL", "no", "false", "yes") == "yes"
	if f.Bool("sessionRequireClientSASLAuth", false) {
		c.RequireAuth = []string{"sasl"}
	} else if f.Bool("enforce.auth.enabled", false) {
		if c.RequireAuth = f.List("enforce.auth.schemes"); len(c.RequireAuth) == 0 {
			f.Failf("enforce.auth.enabled", "needs enforce.auth.schemes")
		}
	}
}

func (c *Config) loadLimits(f *zoocfg.File) {
	c.Tick = cmp.Or(f.Millis("tickTime"), 3*time.Second)
	c.MinSessionTimeout = f.Millis("minSessionTimeout")
	c.MaxSessionTimeout = f.Millis("maxSessionTimeout")
	c.ContainerCheckInterval = f.Millis("znode.container.checkIntervalMs")
	c.DisableTTL = !f.Bool("extendedTypesEnabled", false)
	c.FourLetterWords = append(f.List("4lw.commands.whitelist"), "srvr") // always allowed, and nil would allow more
	c.MaxConnections = f.Int("maxCnxns", 0, 0)
	c.MaxConnectionsPerIP = f.Int("maxClientCnxns", 60, 0)
	c.SnapshotBytes = int64(f.Int("snapSizeLimitInKb", 0, 0)) << 10
	if c.MaxFrame = f.Int("jute.maxbuffer", 0, minFrameLimit); c.MaxFrame > maxFrameLimit {
		c.MaxFrame = maxFrameLimit
		c.Logger.Warn("jute.maxbuffer is lowered to the largest size supported", "bytes", c.MaxFrame)
	}
}
