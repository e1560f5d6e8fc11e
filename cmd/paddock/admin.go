package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/admin"
)

// adminFlags say how to reach the HTTP port of a server.
type adminFlags struct {
	dialFlags
	addr, secretFile string
}

func (f *adminFlags) register(cmd *cobra.Command) {
	f.dialFlags.register(cmd, func(set *pflag.FlagSet) {
		set.StringVar(&f.addr, "http", "127.0.0.1:8080", "`HOST:PORT` or URL of any member's HTTP port, else $PADDOCK_HTTP")
		set.StringVar(&f.secretFile, "secret-file", "", "`FILE` with the ensemble's secret (default ./paddock-data/secret, on loopback)")
	})
}

// do calls use with a client, and adds advice to its error.
func (f *adminFlags) do(ctx context.Context, use func(admin.Client) error) error {
	c, err := f.client()
	if err != nil {
		return err
	}
	defer c.HTTP.CloseIdleConnections()
	err = use(c)
	if cause, ok := errors.AsType[*net.OpError](err); ok && cause.Op == "dial" && ctx.Err() == nil {
		return advise(fmt.Errorf("%w at %s: %w", errNoServer, f.addr, cause.Err), `Start one with "paddock serve", or name its HTTP port with --http.`)
	} else if errors.Is(err, io.EOF) {
		return advise(err, "Check that --http names the HTTP port, and not the one for clients.")
	} else if errors.Is(err, client.ErrNoAuth) {
		return advise(err, "Give the ensemble's secret with --secret-file, or a super user with --auth.")
	}
	return err
}

func (f *adminFlags) client() (admin.Client, error) {
	tlsConfig, err := f.resolve()
	if err != nil {
		return admin.Client{}, err
	}
	addr, explicit := f.addr, strings.Contains(f.addr, "://")
	if !explicit && tlsConfig != nil {
		addr = "https://" + addr
	} else if !explicit {
		addr = "http://" + addr
	}
	u, err := url.Parse(addr)
	if err != nil {
		return admin.Client{}, usagef("--http: %w", err)
	}
	local := u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	auth, err := f.credential(local)
	if auth != "" && u.Scheme == "http" && !local && !explicit {
		err = usagef("credentials would cross the network unencrypted: use --tls, or --http %s to allow that", addr)
	}
	return admin.Client{Addr: addr, Auth: auth, HTTP: &http.Client{Transport: &http.Transport{
		DialContext: (&net.Dialer{Timeout: f.timeout}).DialContext, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: f.timeout,
	}}}, err
}

// credential falls back on the secret of a server that was started in this
// directory with no flags, which must not leave this machine unasked.
func (f *adminFlags) credential(local bool) (string, error) {
	if f.secretFile != "" {
		return admin.ReadSecret(f.secretFile)
	} else if f.auth != "" || !local {
		return f.auth, nil
	}
	auth, err := admin.ReadSecret(filepath.Join(defaultDataDir, admin.SecretName))
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return "", nil
	}
	return auth, err
}

// A statusFunc makes one call for a command's arguments.
type statusFunc func(ctx context.Context, c admin.Client, args []string) (*admin.Status, error)

// statusCommand makes cmd call f, and then show the state that it returns.
func statusCommand(cmd *cobra.Command, show func(*output, *admin.Status) error, f statusFunc) *cobra.Command {
	var flags adminFlags
	flags.register(withJSON(cmd))
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.do(cmd.Context(), func(c admin.Client) error {
			status, err := f(cmd.Context(), c, args)
			if err != nil {
				return err
			}
			return show(&output{cmd}, status)
		})
	}
	return cmd
}
