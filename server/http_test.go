package server

import (
	"crypto/tls"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/internal/testcert"
	"github.com/paddock-zk/paddock/internal/wire"
)

func startWithHTTP(t *testing.T, cfg Config) *Server {
	t.Helper()
	cfg.Addr, cfg.HTTPAddr = Off, "127.0.0.1:0"
	s, err := Start(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	if err := s.Ready(t.Context()); err != nil {
		t.Fatal(err)
	}
	return s
}

func backUp(t *testing.T, c admin.Client, secretFile string) (err error) {
	t.Helper()
	if c.Auth, err = admin.ReadSecret(secretFile); err != nil {
		t.Fatal(err)
	}
	return c.Backup(t.Context(), io.Discard)
}

func TestAServerWithNoSecretKeepsItsOwn(t *testing.T) {
	dir, otherDir := t.TempDir(), t.TempDir()
	file, copied := filepath.Join(dir, admin.SecretName), filepath.Join(otherDir, "copy")
	startWithHTTP(t, Config{DataDir: dir}).Close()
	if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Fatalf("the secret is not private: %v, %v", info, err)
	}
	if err := os.Link(file, copied); err != nil {
		t.Fatal(err)
	}
	if err := backUp(t, admin.Client{Addr: startWithHTTP(t, Config{DataDir: dir}).HTTPAddr()}, copied); err != nil {
		t.Errorf("after a restart: %v", err)
	}
	if err := backUp(t, admin.Client{Addr: startWithHTTP(t, Config{DataDir: otherDir}).HTTPAddr()}, file); !errors.Is(err, wire.ErrNoAuth) {
		t.Errorf("on another server: %v, want NoAuth", err)
	}
}

func TestHTTPSWithASecretFile(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // for its certificate, and a client that trusts it
	defer issuer.Close()
	dir, file := t.TempDir(), filepath.Join(t.TempDir(), "shared")
	if err := os.WriteFile(file, []byte("a secret: long enough\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s := startWithHTTP(t, Config{DataDir: dir, SecretFile: file, HTTPTLS: &tls.Config{Certificates: issuer.TLS.Certificates}})
	if err := backUp(t, admin.Client{Addr: "https://" + s.HTTPAddr(), HTTP: issuer.Client()}, file); err != nil {
		t.Error(err)
	}
	if _, err := (admin.Client{Addr: s.HTTPAddr()}).Status(t.Context()); err == nil {
		t.Error("the port answers plain HTTP")
	}
	if _, err := os.Stat(filepath.Join(dir, admin.SecretName)); err == nil {
		t.Error("the server made a second secret")
	}
}

func TestAClientCertificateIsAnIdentityOverHTTPS(t *testing.T) {
	issuer := httptest.NewTLSServer(nil)
	defer issuer.Close()
	operator := testcert.New("operator")
	issuer.Client().Transport.(*http.Transport).TLSClientConfig.Certificates = operator.Chain()

	// A certificate that was presented but not verified proves nothing.
	for check, want := range map[tls.ClientAuthType]error{tls.RequireAndVerifyClientCert: nil, tls.RequireAnyClientCert: wire.ErrNoAuth} {
		s := startWithHTTP(t, Config{DataDir: t.TempDir(), SuperX509: "CN=operator",
			HTTPTLS: &tls.Config{Certificates: issuer.TLS.Certificates, ClientAuth: check, ClientCAs: operator.Pool()}})
		if err := (admin.Client{Addr: "https://" + s.HTTPAddr(), HTTP: issuer.Client()}).Backup(t.Context(), io.Discard); !errors.Is(err, want) {
			t.Errorf("under %v: %v, want %v", check, err, want)
		}
	}
}

func TestABusyHTTPPortIsNamed(t *testing.T) {
	taken := startWithHTTP(t, Config{DataDir: t.TempDir()}).HTTPAddr()
	if _, err := Start(Config{DataDir: t.TempDir(), Addr: Off, HTTPAddr: taken}); err == nil || !strings.Contains(err.Error(), "admin.serverPort") {
		t.Errorf("Start: %v", err)
	}
}
