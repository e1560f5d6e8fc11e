package compat

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"errors"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/testcert"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// An authority signs certificates for loopback.
type authority struct {
	*testcert.Cert
	file string // its own certificate
}

func newAuthority(t *testing.T) *authority {
	cert := testcert.New("authority")
	return &authority{cert, tempFile(t, "ca.pem", string(cert.CertPEM))}
}

// issue returns a key store as ZooKeeper takes it: one PEM file with a key and its certificate.
func (a *authority) issue(t *testing.T, name string) string {
	cert := a.Issue(pkix.Name{CommonName: name, Organization: []string{"Stables, Inc."}, Country: []string{"IE"}})
	return tempFile(t, name+".pem", string(cert.PEM()))
}

// config returns the settings of a client that trusts a and has the given key store.
func (a *authority) config(t *testing.T, keyStore string) *tls.Config {
	pair, err := tls.LoadX509KeyPair(keyStore, keyStore)
	testkit.Must(t, err)
	return &tls.Config{RootCAs: a.Pool(), Certificates: []tls.Certificate{pair}}
}

func TestTLSAndX509(t *testing.T) {
	ca := newAuthority(t)
	opts := options(subject(), 1, keys{
		"serverCnxnFactory":       "org.apache.zookeeper.server.NettyServerCnxnFactory",
		"ssl.keyStore.location":   ca.issue(t, "server"),
		"ssl.trustStore.location": ca.file,
	})
	opts.Secure = true
	m := cluster.StartT(t, opts).Members[0]
	ann := ca.issue(t, "ann")

	cli := zkCli(t, m.SecureAddr, "-cp", cluster.ClassPath,
		"-Dzookeeper.client.secure=true", "-Dzookeeper.clientCnxnSocket=org.apache.zookeeper.ClientCnxnSocketNetty",
		"-Dzookeeper.ssl.keyStore.location="+ann, "-Dzookeeper.ssl.trustStore.location="+ca.file)
	cli.ask("create /private s auth::cdrwa", "^Created /private$")
	acl := do(t, dial(t, m.Addr), auth(superCredential), wire.Request{Op: wire.OpGetACL, Path: "/private"}).ACL
	if want := []wire.ACL{{Perms: wire.PermAll, Scheme: "x509", ID: `CN=ann,O=Stables\, Inc.,C=IE`}}; !slices.Equal(acl, want) {
		t.Errorf("ACL = %v, want %v", acl, want)
	}
	zkCli(t, m.Addr).ask("get /private", "^Insufficient permission")

	bob := ca.issue(t, "bob")
	python(t, "tls.py", m.SecureAddr, ca.file, ann, "/private").expect("^b's'$")
	python(t, "tls.py", m.SecureAddr, ca.file, bob, "/private").expect("^NoAuthError$")

	for keyStore, want := range map[string]error{ann: nil, bob: client.ErrNoAuth} {
		c := connect(t, m.SecureAddr, client.WithTLS(ca.config(t, keyStore)))
		if _, _, err := c.Get(testkit.Bounded(t), "/private"); !errors.Is(err, want) {
			t.Errorf("the SDK's read with %s = %v, want %v", keyStore, err, want)
		}
	}

	for keyStore, want := range map[string]string{ann: "^s$", bob: "permission denied"} {
		paddock(t, "get", "/private", "--servers", m.SecureAddr, "--timeout", testkit.Patience.String(), "--tls-ca", ca.file, "--tls-cert", keyStore).expect(want)
	}

	// The impostor's authority has the same name as the real one, so Go does offer the certificate.
	impostor := tls.Dialer{Config: ca.config(t, newAuthority(t).issue(t, "ann"))}
	conn, err := impostor.DialContext(testkit.Bounded(t), "tcp", m.SecureAddr)
	if err == nil { // in TLS 1.3 the refusal comes after the client's side of the handshake
		_, err = raw.Handshake(testkit.Bounded(t), conn, raw.Session{})
	}
	if err == nil {
		t.Error("a certificate from another authority got a session")
	}
}
