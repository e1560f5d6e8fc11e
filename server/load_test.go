package server

import (
	"crypto/tls"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/paddock-zk/paddock/internal/testcert"
)

// loadFiles loads zoo.cfg in a new working directory that holds the other
// files too. It returns the Config without its Logger, and what was logged.
func loadFiles(t *testing.T, zooCfg string, others map[string]string) (Config, string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	write := func(name, text string) {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("zoo.cfg", zooCfg)
	for name, text := range others {
		write(name, text)
	}
	var logged strings.Builder
	c, err := LoadConfig("zoo.cfg", slog.New(slog.NewTextHandler(&logged, nil)))
	c.Logger = nil
	return c, logged.String(), err
}

const serverLines = `server.1=zk1:2888:3888;2181
server.10=[::2]:2888:3888:observer
server.2=zk2:2888:3888;10.0.0.2:2182
`

const fullZooCfg = `tickTime=2000
dataDir=.
dataLogDir=/var/log/${not expanded}/é
minSessionTimeout=-1
maxSessionTimeout=60000
maxClientCnxns=0
maxCnxns=5000
jute.maxbuffer=0x200000
snapSizeLimitInKb=1024
znode.container.checkIntervalMs=100
extendedTypesEnabled=true
4lw.commands.whitelist=stat, ruok,conf
admin.serverPort=9090
admin.allowedHosts=zk2.example
admin.pprof=true
secretFile=secret
formWithMajority=true
quorumListenOnAllIPs=true
reconfigEnabled=true
peerType=participant
authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider
java.security.auth.login.config=jaas.conf
DigestAuthenticationProvider.superDigest=super:c2VjcmV0=
X509AuthenticationProvider.superUser=CN=root, O=Example
superUser=ann
superUser.1=bob
enforce.auth.enabled=true
enforce.auth.schemes=digest,sasl
skipACL=yes
` + serverLines

var companions = map[string]string{
	"myid":      "2\r\n",
	"jaas.conf": `Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_ann="pw"; };`,
	"dynamic":   serverLines + "version=100000000\n",
}

func TestEveryFormOfZooCfgReadsTheSame(t *testing.T) {
	want := Config{
		DataDir: ".", LogDir: "/var/log/${not expanded}/é", Addr: "10.0.0.2:2182",
		HTTPAddr: "127.0.0.1:9090", HTTPHosts: []string{"zk2.example"}, Pprof: true,
		ID: 2, Members: []Member{
			{ID: 1, Host: "zk1", PeerPort: 2888, ElectionPort: 3888, Client: "0.0.0.0:2181"},
			{ID: 2, Host: "zk2", PeerPort: 2888, ElectionPort: 3888, Client: "10.0.0.2:2182"},
			{ID: 10, Host: "::2", PeerPort: 2888, ElectionPort: 3888, Observer: true},
		},
		SecretFile: "secret", FormWithMajority: true, ListenOnAllIPs: true, Reconfig: true,
		SASLUsers: map[string]string{"ann": "pw"}, SuperDigest: "super:c2VjcmV0=", SuperX509: "CN=root, O=Example",
		SuperSASLUsers: []string{"ann", "bob"}, RequireAuth: []string{"digest", "sasl"}, SkipACL: true,
		Tick: 2 * time.Second, MaxSessionTimeout: time.Minute, ContainerCheckInterval: 100 * time.Millisecond,
		FourLetterWords: []string{"stat", "ruok", "conf", "srvr"},
		MaxFrame:        2 << 20, MaxConnections: 5000, SnapshotBytes: 1 << 20,
	}
	eachLine := func(before, separator, after string) (text string) {
		for line := range strings.Lines(fullZooCfg) {
			text += before + strings.Replace(strings.TrimSpace(line), "=", separator, 1) + after
		}
		return text
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(fullZooCfg)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean":           fullZooCfg,
		"CRLF":            eachLine("", "=", "\r\n"),
		"spaces":          eachLine("  ", " =\t", " \t\n\n"),
		"colons":          eachLine("", ": ", "\n"),
		"continued":       eachLine("", "=\\\r\n    ", "\r\n"),
		"prefixed":        eachLine("zookeeper.", "=", "\n"),
		"comments":        eachLine("# 配置 caf\xe9 \\u C:\\\n! dataDir=no\n", "=", "\n"),
		"byte order mark": "\uFEFF" + fullZooCfg,
		"UTF-16":          utf16,
		"no last newline": strings.TrimSpace(fullZooCfg),
		"escapes":         strings.NewReplacer(":", `\:`, "é", `\u00e9`).Replace(fullZooCfg),
		"repeated key":    "zookeeper.tickTime=1\nmaxCnxns=1\n" + fullZooCfg,
		"dynamic file":    strings.Replace(fullZooCfg, serverLines, "server.7=stale:1:2\ndynamicConfigFile=dynamic\n", 1),
	} {
		t.Run(name, func(t *testing.T) {
			got, logged, err := loadFiles(t, text, companions)
			if err != nil || logged != "" || !reflect.DeepEqual(got, want) {
				t.Errorf("got  %+v, %v\nwant %+v\n%s", got, err, want, logged)
			}
		})
	}
}

func TestZooCfgHasZooKeepersDefaults(t *testing.T) {
	got, logged, err := loadFiles(t, "dataDir=/d\nclientPort=2181\ninitLimit=10\nautopurge.purgeInterval=1\n"+
		"readonlymode.enabled=true\nssl.keyStore.password=hunter2\nkerberos.removeHostFromPrincipal=false\n", nil)
	want := Config{
		DataDir: "/d", Addr: ":2181", HTTPAddr: "127.0.0.1:8080", Tick: 3 * time.Second,
		DisableTTL: true, FourLetterWords: []string{"srvr"}, MaxConnectionsPerIP: 60,
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
	const keys = `no effect" file=zoo.cfg keys="autopurge.purgeInterval initLimit kerberos.removeHostFromPrincipal readonlymode.enabled ssl.keyStore.password"`
	if strings.Count(logged, "\n") != 1 || !strings.Contains(logged, keys) || strings.Contains(logged, "hunter2") {
		t.Errorf("logged %s", logged)
	}
}

func TestOneServerLineStandsAloneUnlessToldOtherwise(t *testing.T) {
	const text = "dataDir=.\nserver.2=zk2:2888:3888;2182\nadmin.enableServer=false\n"
	if c, _, err := loadFiles(t, text, nil); err != nil || c.Members != nil || c.Addr != "0.0.0.0:2182" || c.HTTPAddr != Off {
		t.Errorf("got %+v, %v", c, err)
	}
	if c, _, err := loadFiles(t, text+"standaloneEnabled=false", companions); err != nil || len(c.Members) != 1 || c.ID != 2 {
		t.Errorf("with standaloneEnabled=false got %+v, %v", c, err)
	}
}

func TestBadZooCfgNamesTheKey(t *testing.T) {
	for lines, want := range map[string]string{
		"dataDir=":                            "dataDir: not set",
		"dataDir=/d # data":                   "dataDir: a value takes no quotes, and a comment",
		`dataDir="/d"`:                        "dataDir: a value takes no quotes",
		"dataDir=/caf\xe9":                    "dataDir: the value is not UTF-8",
		`dataDir=C:\users`:                    "not a Java properties file",
		"tickTime=2s":                         `tickTime: "2s" is not a whole number`,
		"clientPort=65536":                    "clientPort:",
		"reconfigEnabled=1":                   `reconfigEnabled: "1" is not false or true`,
		"skipACL=true":                        "skipACL:",
		"enforce.auth.enabled=true":           "needs enforce.auth.schemes",
		"dynamicConfigFile=absent":            "dynamicConfigFile: open absent",
		"server.1=zk1:2888":                   "server.1:",
		"server.3=a:1:2\nserver.4=b:1:2":      "holds 2, but there is no server.2 line",
		serverLines + "dataDir=absent":        "myid: open",
		serverLines + "sslQuorum=true":        "add the line secretFile=",
		"java.security.auth.login.config=no":  "java.security.auth.login.config: open no",
		"kerberos.removeRealmFromPrincipal=1": "there is no Kerberos",
		"authProvider.1=com.example.LDAP":     "authProvider.1:",
		"zookeeper.ssl.crl=true":              "ssl.crl:",
		"weight.1=2":                          "weight.1:",
		"admin.needClientAuth=true":           "needs admin.forceHttps",
		"secureClientPort=2281":               "ssl.keyStore.location: not set",
		"secureClientPort=2281\nssl.keyStore.location=key.jks": "export the certificate",
		"secureClientPort=2281\nssl.keyStore.location=key.pem": "ssl.trustStore.location: not set",
		"#" + strings.Repeat("x", 1<<20):                       "larger than",
	} {
		if _, _, err := loadFiles(t, "dataDir=.\n"+lines, companions); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q: error %v, want one with %q", lines, err, want)
		}
	}
}

func TestZooCfgTLS(t *testing.T) {
	cert := testcert.New("server")
	c, _, err := loadFiles(t, "dataDir=.\nsecureClientPort=2281\nadmin.forceHttps=true\nssl.enabledProtocols=TLSv1.3\n"+
		"ssl.keyStore.location=cert.pem\nssl.key.location=key.pem\nssl.trustStore.location=cert.pem\n", map[string]string{
		"cert.pem": string(cert.CertPEM),
		"key.pem":  string(cert.KeyPEM),
	})
	if err != nil || c.Addr != Off || c.SecureAddr != ":2281" {
		t.Fatalf("got %+v, %v", c, err)
	}
	for config, want := range map[*tls.Config]tls.ClientAuthType{c.TLS: tls.RequireAndVerifyClientCert, c.HTTPTLS: tls.NoClientCert} {
		got, err := config.GetConfigForClient(nil)
		if err != nil || got.ClientAuth != want {
			t.Errorf("got %+v, %v; want %v", got, err, want)
		}
		if got.MinVersion != tls.VersionTLS13 {
			t.Error("TLS 1.2 is accepted")
		}
	}
}

// FuzzLoadConfig checks that a refusal names the file, and that whatever is
// accepted can be judged by resolve.
func FuzzLoadConfig(f *testing.F) {
	f.Add(fullZooCfg)
	f.Add("dataDir=.\ndynamicConfigFile=dynamic\nsecureClientPort=0\nssl.clientAuth=none\nssl.keyStore.location=myid")
	f.Fuzz(func(t *testing.T, text string) {
		// Values name files, which must stay within the test's directory.
		c, _, err := loadFiles(t, strings.NewReplacer("/", "_", `\u`, "_", "\xfe", "_").Replace(text), companions)
		if err != nil {
			if !strings.Contains(err.Error(), "zoo.cfg") {
				t.Errorf("error %q names no file", err)
			}
			return
		}
		if c, err := c.resolve(); err == nil && c.MinSessionTimeout > c.MaxSessionTimeout {
			t.Errorf("accepted %+v", c)
		}
	})
}
