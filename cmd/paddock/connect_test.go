package main

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"testing"

	"github.com/paddock-zk/paddock/internal/testcert"
	"github.com/paddock-zk/paddock/server"
)

func TestWithNoServerItSaysHowToStartOne(t *testing.T) {
	t.Parallel()
	c, addr := cli{t: t}, freeAddr()
	c.fails(exitNoServer, `Start one with "paddock serve"`, "get /a --timeout 300ms --servers", addr)
	c.fails(exitNoServer, `Start one with "paddock serve"`, "status --http", addr)
}

func TestTheEnvironmentGivesFlags(t *testing.T) {
	s := must(server.Start(server.Config{DataDir: t.TempDir(), Addr: "127.0.0.1:0", HTTPAddr: server.Off}))
	defer s.Close()
	c := cli{t: t}
	t.Setenv("PADDOCK_SERVERS", s.Addr())
	t.Setenv("PADDOCK_AUTH", "ann:secret")
	t.Setenv("PADDOCK_TIMEOUT", "1m")
	c.ok("create /key --acl auth::r")
	c.ok("get /key")
	c.fails(exitDenied, "permission denied", "get /key --auth bob:secret")
	t.Setenv("PADDOCK_TIMEOUT", "soon")
	c.fails(exitUsage, "PADDOCK_TIMEOUT", "get /key")
}

// selfSigned returns a PEM file with a key and its certificate for loopback.
func selfSigned(t *testing.T, name string) string {
	file := filepath.Join(t.TempDir(), name+".pem")
	check(t, os.WriteFile(file, testcert.New(name).PEM(), 0o600))
	return file
}

func TestTLS(t *testing.T) {
	t.Parallel()
	own, ann := selfSigned(t, "server"), selfSigned(t, "ann")
	config := &tls.Config{
		Certificates: []tls.Certificate{must(tls.LoadX509KeyPair(own, own))},
		ClientAuth:   tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool(),
	}
	config.ClientCAs.AppendCertsFromPEM(must(os.ReadFile(ann)))
	s := must(server.Start(server.Config{
		DataDir: t.TempDir(), Addr: server.Off, SecureAddr: "127.0.0.1:0", TLS: config, HTTPAddr: "127.0.0.1:0", HTTPTLS: config,
	}))
	defer s.Close()
	c := clientOf(t, s.SecureAddr())
	secure := c.with("--tls-ca", own, "--tls-cert", ann)
	secure.ok("create /mine --acl auth::r")
	secure.prints("x509:CN=ann:r\n", "acl /mine")
	cli{t: t}.ok("status --http", s.HTTPAddr(), "--tls-ca", own, "--tls-cert", ann, "--tls-key", ann)
	cli{t: t}.fails(exitFailure, "certificate", "status --http", s.HTTPAddr(), "--tls-ca", ann)
	c.fails(exitNoServer, "certificate", "ls", "--tls-ca", ann, "--timeout", "1s")
	c.fails(exitFailure, "no PEM certificate", "ls --tls-ca main.go")
}
