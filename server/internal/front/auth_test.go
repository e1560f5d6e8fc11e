package front

import (
	"crypto/md5"
	"crypto/tls"
	"crypto/x509/pkix"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testcert"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/secret"
)

const ensembleSecret = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

func loadSecret(t *testing.T) secret.Secret {
	path := filepath.Join(t.TempDir(), "secret")
	must(0, os.WriteFile(path, []byte(ensembleSecret), 0o600))
	return must(secret.Load(path))
}

func (c *client) identities() []wire.Identity {
	return c.do(wire.Request{Op: wire.OpWhoAmI}).Identities
}

func TestAnAuthRequestCountsFromItsPlaceInThePipeline(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		n.connect().do(login("alice:pw"), create("/a", mine))
		c := n.connect()
		c.send(set("/a", "v1"), get("/a"), login("alice:wrong"), get("/a"), login("alice:pw"), get("/a"), set("/a", "v2"),
			wire.Request{Op: wire.OpAuth, Scheme: "world"}, set("/a", "v3"))
		c.expect("setData NoAuth", "getData NoAuth", "auth", "getData NoAuth", "auth", "getData v0", "setData", "auth AuthFailed")
		c.expectClose()
		again := n.dial()
		again.greet(c.resumption())
		again.send(get("/a"), login("alice:pw"), get("/a"))
		again.expect("getData NoAuth", "auth", "getData v2")
	})
}

func TestWhoPassesAnACL(t *testing.T) {
	for _, tc := range []struct {
		name, from, login, want, identities string
		skip                                bool
	}{
		{"its subnet", "10.9.0.5", "a:b", "getData v0", "[{ip 10.9.0.5} {digest a}]", false},
		{"a stranger", "10.8.0.5", "super:guess", "getData NoAuth", "[{ip 10.8.0.5} {digest super}]", false},
		{"the super user", "10.8.0.5", "super:test", "getData v0", "[{ip 10.8.0.5} {digest super} {super }]", false},
		{"the secret", "10.8.0.5", "paddock:" + ensembleSecret, "getData v0", "[{ip 10.8.0.5} {super }]", false},
		{"a wrong secret", "10.8.0.5", "paddock:", "getData NoAuth", "[{ip 10.8.0.5} {digest paddock}]", false},
		{"anyone, with SkipACL", "10.8.0.5", "a:b", "getData v0", "[{ip 10.8.0.5} {digest a}]", true},
	} {
		t.Run(tc.name, func(t *testing.T) {
			lone(t, Config{SuperDigest: superDigest, Secret: loadSecret(t), SkipACL: tc.skip}, func(t *testing.T, n *node) {
				c := n.dialFrom(tc.from).open()
				c.send(create("/a", wire.ACL{Perms: wire.PermRead, Scheme: "ip", ID: "10.9.0.0/16"}), login(tc.login), get("/a"))
				c.expect("create", "auth", tc.want)
				equal(t, "identities", fmt.Sprint(c.identities()), tc.identities)
				equal(t, "IsSuper", n.IsSuper(Credentials{Digest: tc.login}), strings.Contains(tc.identities, "{super"))
			})
		})
	}
}

func (c *client) sendSASL(user, password string) {
	challenge := c.do(wire.Request{Op: wire.OpSASL}).Data
	nonce := regexp.MustCompile(`nonce="(\w+)"`).FindSubmatch(challenge)[1]
	a1 := md5.Sum(fmt.Appendf(nil, "%s:%s:c", md5.Sum([]byte(user+":zk-sasl-md5:"+password)), nonce))
	proof := md5.Sum(fmt.Appendf(nil, "%x:%s:00000001:c:auth:%x", a1, nonce, md5.Sum([]byte("AUTHENTICATE:zookeeper/zk-sasl-md5"))))
	c.send(wire.Request{Op: wire.OpSASL, Data: fmt.Appendf(nil,
		`username="%s",realm="zk-sasl-md5",nonce="%s",cnonce="c",nc=00000001,qop=auth,digest-uri="zookeeper/zk-sasl-md5",response=%x`, user, nonce, proof)})
}

func TestRequiredSASL(t *testing.T) {
	cfg := Config{SASLUsers: map[string]string{"alice": "pw", "root": "pw"}, SuperSASLUsers: []string{"root"}, RequireAuth: []string{"sasl"}}
	lone(t, cfg, func(t *testing.T, n *node) {
		alice, root, wrong, none := n.connect(), n.connect(), n.connect(), n.connect()
		alice.sendSASL("alice", "pw")
		alice.expect("sasl")
		equal(t, "ACL", alice.do(create("/a", mine), wire.Request{Op: wire.OpGetACL, Path: "/a"}).ACL, []wire.ACL{{Perms: wire.PermAll, Scheme: "sasl", ID: "alice"}})
		root.sendSASL("root", "pw")
		root.expect("sasl")
		root.do(get("/a"))
		wrong.sendSASL("alice", "guess")
		wrong.expect("sasl AuthFailed")
		wrong.expectClose()
		none.send(login("alice:pw"), create("/b"))
		none.expect("auth", "create "+wire.ErrAuthRequired.Error())
		none.expectClose()
		_, err := n.once(Credentials{}, get("/"))
		equal(t, "in process", err, error(wire.ErrAuthRequired))
	})
}

func TestOnlyAVerifiedCertificateIsAnIdentity(t *testing.T) {
	lone(t, Config{X509: true, SuperX509: "CN=ops,O=Example"}, func(t *testing.T, n *node) {
		ca := testcert.New("authority")
		certs, pool := ca.Issue(pkix.Name{CommonName: "ops", Organization: []string{"Example"}}).Chain(), ca.Pool()
		for auth, want := range map[tls.ClientAuthType]string{
			tls.RequireAndVerifyClientCert: "[{ip 10.1.0.1} {x509 CN=ops,O=Example} {super }]",
			tls.RequireAnyClientCert:       "[{ip 10.1.0.1}]",
		} {
			l := must(n.net.Host(n.name).Listen(":0"))
			go n.Serve(tls.NewListener(l, &tls.Config{Certificates: certs, ClientCAs: pool, ClientAuth: auth}))
			nc := must(n.net.Host("10.1.0.1").Dial(t.Context(), l.Addr().String()))
			c := newClient(t, tls.Client(nc, &tls.Config{Certificates: certs, RootCAs: pool, ServerName: "ops"})).open()
			equal(t, "identities", fmt.Sprint(c.identities()), want)
			c.do(wire.Request{Op: wire.OpCloseSession})
			c.expectClose()
		}
	})
}
