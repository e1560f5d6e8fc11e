package compat

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
)

// An authority signs certificates for loopback.
type authority struct {
	cert *x509.Certificate
	key  *ecdsa.PrivateKey
	file string // its own certificate
}

func newAuthority(t *testing.T) *authority {
	a := &authority{cert: &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	a.key = newKey(t)
	a.file = tempFile(t, "ca.pem", a.sign(t, a.cert, a.key))
	return a
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	return key
}

func (a *authority) sign(t *testing.T, cert *x509.Certificate, key *ecdsa.PrivateKey) string {
	cert.NotBefore, cert.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, cert, a.cert, key.Public(), a.key)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

// issue returns a key store as ZooKeeper takes it: one PEM file with a key and its certificate.
func (a *authority) issue(t *testing.T, name string) string {
	key := newKey(t)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	cert := a.sign(t, &x509.Certificate{
		Subject:     pkix.Name{CommonName: name, Organization: []string{"Stables, Inc."}, Country: []string{"IE"}},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}, key)
	return tempFile(t, name+".pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))+cert)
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

	for keyStore, want := range map[string]string{
		ann:                             "b's'",
		ca.issue(t, "bob"):              "NoAuthError",
		newAuthority(t).issue(t, "ann"): "KazooTimeoutError",
	} {
		python(t, "tls.py", m.SecureAddr, ca.file, keyStore, "/private").expect("^" + want + "$")
	}
	zkCli(t, m.Addr).ask("get /private", "^Insufficient permission")
}
