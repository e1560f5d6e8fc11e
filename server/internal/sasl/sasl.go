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
	"strings"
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
	b := make([]byte, 0, len(s))
	for _, r := range s {
		if r > 0xff {
			return s
		}
		b = append(b, byte(r))
	}
	return string(b)
}

// parse splits comma-separated directives of the form key=value or key="value".
func parse(s string) (map[string]string, error) {
	if len(s) > maxResponse {
		return nil, fmt.Errorf("the response is over %d bytes", maxResponse)
	}
	const space = " \t\r\n"
	d := map[string]string{}
	for {
		if s = strings.TrimLeft(s, space+","); s == "" {
			return d, nil
		}
		key, rest, ok := strings.Cut(s, "=")
		key = strings.ToLower(strings.TrimRight(key, space))
		if _, repeated := d[key]; !ok || repeated {
			return nil, errors.New("a directive is malformed or repeated")
		}
		if rest = strings.TrimLeft(rest, space); !strings.HasPrefix(rest, `"`) {
			rest, s, _ = strings.Cut(rest, ",")
			d[key] = strings.TrimRight(rest, space)
		} else if d[key], s, ok = unquote(rest[1:]); !ok {
			return nil, errors.New("a quoted value does not end")
		}
	}
}

// unquote reads up to the closing quote. A backslash escapes the next byte.
func unquote(s string) (value, rest string, ok bool) {
	var b []byte
	for i := 0; i < len(s); i++ {
		if s[i] == '"' {
			return string(b), s[i+1:], true
		}
		if s[i] == '\\' && i+1 < len(s) {
			i++
		}
		b = append(b, s[i])
	}
	return "", "", false
}
