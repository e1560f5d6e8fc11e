// Package sasl is the server's half of SASL DIGEST-MD5 (RFC 2831) as ZooKeeper
// uses it: authentication only, with a fixed realm and service.
package sasl

import (
	"crypto/md5"
	"crypto/rand"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/charmap"
)

const (
	realm = "zk-sasl-md5"
	uri   = "zookeeper/" + realm
	// maxResponse is the RFC's bound on a client's response.
	maxResponse = 4096
)

// ErrRefused is the cause of every failed exchange.
var ErrRefused = errors.New("SASL authentication refused")

// An Exchange authenticates one client. It is not safe for concurrent use.
type Exchange struct {
	users map[string]string
	nonce string // of the open challenge; each is good for one response
}

// New returns an exchange that admits users, a map from name to password.
func New(users map[string]string) *Exchange { return &Exchange{users: users} }

// Step answers the client's next token. It names the user once the client has
// proved the password.
func (e *Exchange) Step(token []byte) (reply []byte, user string, err error) {
	nonce := e.nonce
	e.nonce = ""
	if nonce == "" {
		e.nonce = rand.Text()
		return fmt.Appendf(nil, `realm="%s",nonce="%s",charset=utf-8,algorithm=md5-sess`, realm, e.nonce), "", nil
	}
	d, err := parse(string(token))
	if err != nil {
		return nil, "", fmt.Errorf("%w: %w", ErrRefused, err)
	}
	user = d["username"]
	authzid, hasAuthzid := d["authzid"]
	switch {
	case user == "" || d["cnonce"] == "" || d["nonce"] != nonce || d["nc"] != "00000001":
		return nil, "", fmt.Errorf("%w: the response does not answer the challenge", ErrRefused)
	case d["realm"] != realm || !strings.EqualFold(d["digest-uri"], uri):
		return nil, "", fmt.Errorf("%w: the response is for another service", ErrRefused)
	case d["qop"] != "" && d["qop"] != "auth":
		return nil, "", fmt.Errorf("%w: only qop=auth is offered", ErrRefused)
	case hasAuthzid && authzid != user:
		return nil, "", fmt.Errorf("%w: a user cannot act as another", ErrRefused)
	}
	// An unknown user costs the same work and gets the same error as a wrong password.
	password, known := e.users[user]
	if subtle.ConstantTimeCompare([]byte(proof(d, password, "AUTHENTICATE")), []byte(d["response"])) != 1 || !known {
		return nil, "", fmt.Errorf("%w: wrong user name or password", ErrRefused)
	}
	return []byte("rspauth=" + proof(d, password, "")), user, nil
}

// proof computes the RFC's response-value from the client's directives.
func proof(d map[string]string, password, method string) string {
	secret := md5.Sum([]byte(latin1(d["username"]) + ":" + d["realm"] + ":" + latin1(password)))
	a1 := []string{string(secret[:]), d["nonce"], d["cnonce"]}
	if authzid, ok := d["authzid"]; ok {
		a1 = append(a1, authzid)
	}
	return hexMD5(hexMD5(a1...), d["nonce"], d["nc"], d["cnonce"], "auth", hexMD5(method, d["digest-uri"]))
}

func hexMD5(parts ...string) string {
	sum := md5.Sum([]byte(strings.Join(parts, ":")))
	return hex.EncodeToString(sum[:])
}

// latin1 converts s to ISO 8859-1 if all of it fits, as the RFC asks before hashing.
func latin1(s string) string {
	if converted, err := charmap.ISO8859_1.NewEncoder().String(s); err == nil {
		return converted
	}
	return s
}

var (
	directive = regexp.MustCompile(`(?s)^([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s",]*))\s*(?:,[\s,]*|$)`)
	escape    = regexp.MustCompile(`(?s)\\(.)`)
)

// parse splits comma-separated directives of the form key=value or key="value".
// Between quotes, a backslash escapes the next character.
func parse(s string) (map[string]string, error) {
	if len(s) > maxResponse {
		return nil, fmt.Errorf("the response is over %d bytes", maxResponse)
	}
	d := map[string]string{}
	for s = strings.TrimLeft(s, " \t\r\n,"); s != ""; {
		parts := directive.FindStringSubmatch(s)
		if parts == nil {
			return nil, errors.New("a directive is malformed")
		}
		key, quoted, bare := strings.ToLower(parts[1]), parts[2], parts[3]
		if _, repeated := d[key]; repeated {
			return nil, errors.New("a directive is repeated")
		}
		d[key], s = escape.ReplaceAllString(quoted, "$1")+bare, s[len(parts[0]):]
	}
	return d, nil
}
