package secret

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/server/internal/memnet"
)

const text = "a secret that is long enough"

func load(t *testing.T, content string) (Secret, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(path)
}

func mustLoad(t *testing.T, content string) Secret {
	t.Helper()
	s, err := load(t, content)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func handshake(t *testing.T, client, server *tls.Config) (clientErr, serverErr error) {
	t.Helper()
	host := memnet.New().Host("a")
	l, err := host.Listen(":1")
	if err != nil {
		t.Fatal(err)
	}
	near, err := host.Dial(t.Context(), "a:1")
	if err != nil {
		t.Fatal(err)
	}
	far, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- tls.Server(far, server).Handshake() }()
	return tls.Client(near, client).Handshake(), <-done
}

func TestOnlyTheSameSecretConnects(t *testing.T) {
	ours, other := mustLoad(t, text), mustLoad(t, text+"!")
	if clientErr, serverErr := handshake(t, mustLoad(t, text+"\r\n").TLS(), ours.TLS()); clientErr != nil || serverErr != nil {
		t.Errorf("the same secret: %v, %v", clientErr, serverErr)
	}
	lax := other.TLS()
	lax.InsecureSkipVerify, lax.ClientAuth = true, tls.NoClientCert
	if clientErr, _ := handshake(t, ours.TLS(), lax); clientErr == nil {
		t.Error("a server with another secret was trusted")
	}
	if _, serverErr := handshake(t, lax, ours.TLS()); serverErr == nil {
		t.Error("a client with another secret was let in")
	}
	lax.Certificates = nil
	if _, serverErr := handshake(t, lax, ours.TLS()); serverErr == nil {
		t.Error("a client with no certificate was let in")
	}
}

func TestMatches(t *testing.T) {
	s := mustLoad(t, text+"\n")
	if !s.Matches(text) || s.Matches(text[1:]) || s.Matches("") {
		t.Error("Matches is wrong")
	}
	if none := (Secret{}); none.Matches("") || none.TLS() != nil {
		t.Error("the zero Secret is usable")
	}
	if printed := fmt.Sprintf("%+v", s); strings.Contains(printed, text) {
		t.Errorf("printing shows the secret: %s", printed)
	}
}

func TestShortSecretIsRefused(t *testing.T) {
	if _, err := load(t, "short"+strings.Repeat("\n", minLength)); err == nil || !strings.Contains(err.Error(), "at least 16") {
		t.Errorf("error = %v", err)
	}
}
