// Package testcert makes certificates for tests and benchmarks. They are valid
// for 127.0.0.1 and for their common name, in real time and in fake.
package testcert

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"
)

// A Cert is a certificate and its key.
type Cert struct {
	CertPEM, KeyPEM []byte
	pair            tls.Certificate
}

// New returns a self-signed certificate, which can also issue others.
func New(commonName string) *Cert { return sign(pkix.Name{CommonName: commonName}, nil) }

// Issue returns a certificate that c has signed.
func (c *Cert) Issue(subject pkix.Name) *Cert { return sign(subject, c) }

// PEM returns the key and the certificate as one file, as ZooKeeper takes them.
func (c *Cert) PEM() []byte { return slices.Concat(c.KeyPEM, c.CertPEM) }

// Chain returns c as the Certificates of a tls.Config.
func (c *Cert) Chain() []tls.Certificate { return []tls.Certificate{c.pair} }

// Pool returns a pool that trusts c alone.
func (c *Cert) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(c.pair.Leaf)
	return pool
}

func sign(subject pkix.Name, issuer *Cert) *Cert {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: subject, DNSNames: []string{subject.CommonName}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	signer := tls.Certificate{Leaf: template, PrivateKey: key}
	if issuer != nil {
		signer = issuer.pair
	}
	der := must(x509.CreateCertificate(rand.Reader, template, signer.Leaf, key.Public(), signer.PrivateKey))
	c := &Cert{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
	}
	c.pair = must(tls.X509KeyPair(c.CertPEM, c.KeyPEM))
	return c
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err) // only a test's own mistake can cause it
	}
	return v
}
