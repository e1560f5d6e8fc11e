package client_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
	"github.com/paddock-zk/paddock/internal/testcert"
	"github.com/paddock-zk/paddock/server"
)

func TestCredentialsGoWithEveryConnectionAndSession(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		c := e.Client(client.WithDigestAuth("app", "secret"), client.WithDefaultACL(client.CreatorACL(client.PermAll)))
		other, ctx := e.Client(client.WithDigestAuth("app", "wrong")), t.Context()
		must(c.Create(ctx, "/private/a", []byte("x"), client.Parents))
		must(c.Create(ctx, "/private/open", []byte("y"), client.WithACL(client.WorldACL(client.PermRead))))
		acl, _, err := c.GetACL(ctx, "/private")
		equal(t, "the parent's ACL", fmt.Sprint(acl, err), fmt.Sprint([]client.ACL{client.DigestACL(client.PermAll, "app", "secret")}, nil))
		equal(t, "data", get(t, other, "/private/open"), "y")
		is(t, other.Batch(ctx, client.GetOp("/private/a"))[0].Err, client.ErrNoAuth)
		is(t, other.Ensure(ctx, "/private/open"))

		e.Link(c).DropNextReply()
		equal(t, "data after a reconnect", get(t, c, "/private/a"), "x")
		e.Expire(c)
		equal(t, "data on the next session", get(t, c, "/private/a"), "x")
		must(c.SetACL(ctx, "/private/a", []client.ACL{client.WorldACL(client.PermRead)}, 0))
		equal(t, "data under the new ACL", get(t, other, "/private/a"), "x")
	})
}

func TestRefusedCredentialsAreFinal(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		start, dialer := time.Now(), client.WithDialer(e.Server.Dial)
		is(t, errOf(client.Connect(t.Context(), e.Server.Servers(), dialer, client.WithAuth("unknown", nil))), client.ErrAuthFailed)
		if waited := time.Since(start); waited > time.Second {
			t.Errorf("the refusal took %v", waited)
		}
	})
}

func TestTLSChecksTheNameThatWasDialled(t *testing.T) {
	cert := testcert.New("member1")
	roots := cert.Pool()

	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		connect := func(cfg *tls.Config) (*client.Client, error) {
			ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
			defer cancel()
			return client.Connect(ctx, "member1:2281"+e.Chroot, client.WithDialer(e.Server.Dial), client.WithTLS(cfg))
		}
		c := must(connect(&tls.Config{RootCAs: roots}))
		must(c.Create(t.Context(), "/mine", []byte("x"), client.Ephemeral))
		e.Server.Restart()
		equal(t, "data", get(t, c, "/mine"), "x")
		c.Close()
		e.AwaitChildren("/", 0)

		if err := errOf(connect(&tls.Config{RootCAs: roots, ServerName: "other"})); !errors.As(err, new(x509.HostnameError)) {
			t.Errorf("with another name: %v", err)
		}
		if err := errOf(connect(&tls.Config{RootCAs: x509.NewCertPool()})); !errors.As(err, new(x509.UnknownAuthorityError)) {
			t.Errorf("with no authority: %v", err)
		}
	}, func(cfg *server.Config) {
		cfg.SecureAddr = "member1:2281"
		cfg.TLS = &tls.Config{Certificates: cert.Chain()}
	})
}
