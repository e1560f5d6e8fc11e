// Package certs serves TLS from PEM files that may be replaced at any time.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"
)

// recheck is how long the files are trusted not to have changed.
const recheck = time.Second

// Files names a server's TLS material.
type Files struct {
	Cert       string // the certificate chain
	Key        string // the private key; if empty, it is in Cert
	CA         string // the authorities of client certificates
	ClientAuth tls.ClientAuthType
}

// Server loads the files and returns a configuration that follows them: a
// handshake uses what they held at most a second ago. While they are unusable,
// as in the middle of a renewal, the last good material stays in use.
func Server(files Files, log *slog.Logger) (*tls.Config, error) {
	if files.Key == "" {
		files.Key = files.Cert
	}
	// Without a pool crypto/tls trusts the system's roots, so any public certificate would be an identity.
	if files.CA == "" && files.ClientAuth >= tls.VerifyClientCertIfGiven {
		return nil, fmt.Errorf("TLS: client certificates are asked for, but no file of trusted authorities is set")
	}
	s := &source{files: files, checked: time.Now()}
	if err := s.load(); err != nil {
		return nil, err
	}
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if time.Since(s.checked) >= recheck {
			s.checked = time.Now()
			if err := s.load(); err != nil {
				log.Warn("keeping the previous TLS certificate", "error", err)
			}
		}
		return s.config, nil
	}}, nil
}

type source struct {
	files Files

	mu      sync.Mutex
	checked time.Time
	pems    [3][]byte // what config was made from
	config  *tls.Config
}

func (s *source) load() (err error) {
	var pems [3][]byte
	for i, name := range []string{s.files.Cert, s.files.Key, s.files.CA} {
		if name == "" {
			continue
		}
		if pems[i], err = os.ReadFile(name); err != nil {
			return fmt.Errorf("TLS: %w", err)
		}
	}
	if s.config != nil && slices.EqualFunc(pems[:], s.pems[:], bytes.Equal) {
		return nil
	}
	cert, err := tls.X509KeyPair(pems[0], pems[1])
	if err != nil {
		return fmt.Errorf("TLS: %q and %q must hold a certificate and its unencrypted key, as PEM: %w", s.files.Cert, s.files.Key, err)
	}
	pool := x509.NewCertPool()
	if s.files.CA != "" && !pool.AppendCertsFromPEM(pems[2]) {
		return fmt.Errorf("TLS: %q holds no PEM certificate", s.files.CA)
	}
	s.pems = pems
	s.config = &tls.Config{Certificates: []tls.Certificate{cert}, ClientCAs: pool, ClientAuth: s.files.ClientAuth}
	return nil
}
