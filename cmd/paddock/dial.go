package main

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// dialFlags are the flags that the client port and the HTTP port share.
type dialFlags struct {
	set *pflag.FlagSet // these and the port's own, all of which the environment can give

	timeout       time.Duration
	auth          string
	tls           bool
	ca, cert, key string
}

// register adds the flags to cmd, after those that own adds.
func (d *dialFlags) register(cmd *cobra.Command, own func(*pflag.FlagSet)) {
	d.set = pflag.NewFlagSet("", pflag.ContinueOnError)
	own(d.set)
	d.set.DurationVar(&d.timeout, "timeout", 3*time.Second, "how long to try to reach a server")
	d.set.StringVar(&d.auth, "auth", "", "digest `USER:PASSWORD`; $PADDOCK_AUTH keeps it out of the process list")
	d.set.BoolVar(&d.tls, "tls", false, "use TLS, which the next three imply")
	d.set.StringVar(&d.ca, "tls-ca", "", "PEM `FILE` of the authorities to trust instead of the system's")
	d.set.StringVar(&d.cert, "tls-cert", "", "PEM `FILE` with a client certificate")
	d.set.StringVar(&d.key, "tls-key", "", "PEM `FILE` with its key, if that is not in the same file")
	d.set.SortFlags, cmd.Flags().SortFlags = false, false
	cmd.Flags().AddFlagSet(d.set)
}

// resolve takes each flag that was not given from the environment, as in
// PADDOCK_TLS_CA for --tls-ca, and returns the TLS settings or nil.
func (d *dialFlags) resolve() (cfg *tls.Config, err error) {
	d.set.VisitAll(func(f *pflag.Flag) {
		name := "PADDOCK_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value := os.Getenv(name); value != "" && !f.Changed {
			if bad := f.Value.Set(value); bad != nil {
				err = usagef("%s: %w", name, bad)
			}
		}
	})
	switch {
	case err != nil:
		return nil, err
	case d.timeout <= 0:
		return nil, usagef("--timeout must be above 0")
	case d.auth != "" && !strings.Contains(d.auth, ":"):
		return nil, usagef("--auth must be USER:PASSWORD")
	case d.key != "" && d.cert == "":
		return nil, usagef("--tls-key needs --tls-cert")
	case !d.tls && d.ca == "" && d.cert == "":
		return nil, nil
	}
	return d.loadTLS()
}

func (d *dialFlags) loadTLS() (*tls.Config, error) {
	cfg := new(tls.Config)
	if d.ca != "" {
		pem, err := os.ReadFile(d.ca)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		if cfg.RootCAs = x509.NewCertPool(); !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", d.ca)
		}
	}
	if d.cert != "" {
		pair, err := tls.LoadX509KeyPair(d.cert, cmp.Or(d.key, d.cert))
		if err != nil {
			return nil, fmt.Errorf("--tls-cert: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}
