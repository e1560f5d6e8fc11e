// Package certs serves TLS from PEM files that may be replaced at any time.
package certs

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// recheck is how long the files are trusted not to have changed.
const recheck = time.Second

// Files names a server's TLS material, and what it asks of clients.
type Files struct {
	Cert       string // the certificate chain
	Key        string // the private key; if empty, it is in Cert
	CA         string // the authorities of client certificates
	ClientAuth tls.ClientAuthType
	MinVersion uint16 // 0 is the default of crypto/tls
}

// Server loads the files and returns a configuration that follows them: a
// handshake uses what they held at most a second ago. While they are unusable,
// as in the middle of a renewal, the last good material stays in use.
func Server(files Files, log *slog.Logger) (*tls.Config, error) {
	// Without a pool crypto/tls trusts the system's roots, so any public certificate would be an identity.
	if files.CA == "" && files.ClientAuth >= tls.VerifyClientCertIfGiven {
		return nil, fmt.Errorf("TLS: client certificates are asked for, but no file of trusted authorities is set")
	}
	config, err := files.load()
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	loaded := time.Now()
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(loaded) >= recheck {
			loaded = time.Now()
			if fresh, err := files.load(); err != nil {
				log.Warn("keeping the previous TLS certificate", "error", err)
			} else {
				config = fresh
			}
		}
		return config, nil
	}}, nil
}

func (f Files) load() (*tls.Config, error) {
	key := cmp.Or(f.Key, f.Cert)
	cert, err := tls.LoadX509KeyPair(f.Cert, key)
	if err != nil {
		return nil, fmt.Errorf("TLS: %q and %q must hold a certificate and its unencrypted key, as PEM: %w", f.Cert, key, err)
	}
	pool := x509.NewCertPool()
	if f.CA != "" {
		if pem, err := os.ReadFile(f.CA); err != nil {
			return nil, fmt.Errorf("TLS: %w", err)
		} else if !pool.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("TLS: %q holds no PEM certificate", f.CA)
		}
	}
	return &tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: pool, ClientAuth: f.ClientAuth, MinVersion: f.MinVersion}, nil
}
