package certs

import (
	"crypto/tls"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/testcert"
)

var quiet = slog.New(slog.DiscardHandler)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func issue(name string) []byte { return testcert.New(name).PEM() }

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
