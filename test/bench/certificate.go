package main

import (
	"crypto/tls"
	"os"

	"github.com/paddock-zk/paddock/internal/testcert"
)

// makeCertificate makes one self-signed certificate for servers and clients
// alike. It sets v.tls, and returns the keys of zoo.cfg that use it.
func (v *venue) makeCertificate() (map[string]string, error) {
	cert := testcert.New("bench")
	v.tls = &tls.Config{RootCAs: cert.Pool(), ServerName: "127.0.0.1", Certificates: cert.Chain()}

	dir, err := os.MkdirTemp("", "bench-tls-")
	if err != nil {
		return nil, err
	}
	v.cleanUps = append(v.cleanUps, func() { os.RemoveAll(dir) })
	file := dir + "/store.pem"
	return map[string]string{
		"serverCnxnFactory":     "org.apache.zookeeper.server.NettyServerCnxnFactory",
		"ssl.keyStore.location": file, "ssl.trustStore.location": file,
	}, os.WriteFile(file, cert.PEM(), 0o600)
}
