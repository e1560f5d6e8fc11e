package certs

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// issue returns a certificate and its key, as one PEM text.
func issue(name string) []byte {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, key))})
	return append(cert, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})...)
}

func TestRenewalNeedsNoRestartAndABadFileChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "server.pem")
		must(0, os.WriteFile(path, issue("old"), 0o600))
		config := must(Server(Files{Cert: path}, quiet))
		for _, step := range []struct {
			text []byte
			want string
		}{{issue("torn")[:100], "old"}, {issue("new"), "new"}} {
			must(0, os.WriteFile(path, step.text, 0o600))
			time.Sleep(recheck)
			if got := must(config.GetConfigForClient(nil)).Certificates[0].Leaf.Subject.CommonName; got != step.want {
				t.Errorf("serving %q, want %q", got, step.want)
			}
		}
	})
}

func TestUnusableFilesAreNamed(t *testing.T) {
	good, bad := filepath.Join(t.TempDir(), "good.pem"), filepath.Join(t.TempDir(), "store.jks")
	must(0, os.WriteFile(good, issue("a"), 0o600))
	must(0, os.WriteFile(bad, []byte("\xfe\xed\xfe\xed"), 0o600))
	for files, want := range map[Files]string{
		{Cert: bad}:                     "store.jks",
		{Cert: good, CA: bad}:           "store.jks",
		{Cert: good, Key: "absent.key"}: "absent.key",
		{Cert: good, ClientAuth: tls.RequireAndVerifyClientCert}: "trusted authorities",
	} {
		if _, err := Server(files, quiet); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got error %v, want one with %q", files, err, want)
		}
	}
}
