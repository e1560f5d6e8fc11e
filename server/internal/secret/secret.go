// Package secret turns the one secret that an ensemble's members share into
// mutual TLS, so that operators need no certificate authority.
//
// Every member derives the same Ed25519 key from the secret and trusts only a
// certificate for that key. The secret itself never crosses a peer connection.
package secret

import (
	"bytes"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"os"
	"time"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

// minLength is in bytes. Whoever reaches a peer port sees the public key and
// can test guesses offline, so a short secret protects nothing.
const minLength = 16

const certificateName = "member.paddock.invalid"

// A Secret is an ensemble's shared secret. The zero Secret stands for none:
// it matches nothing and has no TLS configuration.
type Secret struct {
	sum []byte
	tls *tls.Config
}

// Load reads the secret in the file at path. White space around it is ignored.
func Load(path string) (Secret, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return Secret{}, err
	}
	s, err := parse(path, text)
	if err != nil {
		return Secret{}, err
	}
	if s.tls, err = deriveTLS(bytes.TrimSpace(text)); err != nil {
		return Secret{}, fmt.Errorf("derive a key from %s: %w", path, err)
	}
	return s, nil
}

// Private reads the secret at path, and first makes one if there is none. Other
// servers do not share it, so it has no TLS configuration.
func Private(fsys vfs.FS, path string) (Secret, error) {
	text, err := vfs.ReadFile(fsys, path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(rand.Text() + "\n")
		err = vfs.WriteAtomic(fsys, path, func(w io.Writer) error {
			_, err := w.Write(text)
			return err
		})
	}
	if err != nil {
		return Secret{}, err
	}
	return parse(path, text)
}

func parse(path string, text []byte) (Secret, error) {
	text = bytes.TrimSpace(text)
	if len(text) < minLength {
		return Secret{}, fmt.Errorf("%s holds %d bytes and a secret needs at least %d: make one with `openssl rand -hex 32`", path, len(text), minLength)
	}
	sum := sha256.Sum256(text)
	return Secret{sum: sum[:]}, nil
}

// IsZero reports whether s stands for no secret.
func (s Secret) IsZero() bool { return s.sum == nil }

// TLS returns a configuration for either end of a peer connection, which
// accepts only a peer that has the same secret. It is nil unless Load made s.
func (s Secret) TLS() *tls.Config { return s.tls.Clone() }

// Matches reports, in constant time, whether text is the secret.
func (s Secret) Matches(text string) bool {
	sum := sha256.Sum256([]byte(text))
	return subtle.ConstantTimeCompare(sum[:], s.sum) == 1
}

func deriveTLS(text []byte) (*tls.Config, error) {
	seed, err := hkdf.Key(sha256.New, text, nil, "paddock peer key 1", ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	key := ed25519.NewKeyFromSeed(seed)
	// The certificate is valid at any time, so a wrong clock cannot split an ensemble.
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		DNSNames:     []string{certificateName},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, time.December, 31, 23, 59, 59, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(certificate)
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key, Leaf: certificate}},
		ServerName:             certificateName,
		RootCAs:                trusted,
		ClientCAs:              trusted,
		ClientAuth:             tls.RequireAndVerifyClientCert,
		SessionTicketsDisabled: true,
	}, nil
}
