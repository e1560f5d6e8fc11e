package front

import (
	"crypto/sha1"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/sasl"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// secretUser is the digest user whose password is the ensemble's secret.
const secretUser = "paddock"

// superIdentity marks a super user. No ACL can name it.
var superIdentity = wire.Identity{Scheme: "super"}

// addIdentity records what c has proved, and reports false if it has no room for more. c.mu is held.
func (c *conn) addIdentity(scheme, id string, super bool) bool {
	ids := []wire.Identity{{Scheme: scheme, ID: id}}
	if super {
		ids = append(ids, superIdentity)
	}
	caller := *c.caller
	for _, identity := range ids {
		if !slices.Contains(caller.Identities, identity) {
			caller.Identities = append(slices.Clip(caller.Identities), identity)
		}
	}
	if len(caller.Identities) > maxIdentities || len(id) > maxIdentityBytes {
		return false
	}
	caller.Super = caller.Super || super
	c.caller = &caller
	return true
}

func (c *conn) hasScheme(scheme string) bool {
	return slices.ContainsFunc(c.caller.Identities, func(id wire.Identity) bool { return id.Scheme == scheme })
}

// isSuper reports whether c is a super user, which SkipACL alone does not make it.
func (c *conn) isSuper() bool { return c.hasScheme(superIdentity.Scheme) }

// authenticated reports whether c meets Config.RequireAuth.
func (c *conn) authenticated() bool {
	required := c.front.cfg.RequireAuth
	return len(required) == 0 || slices.ContainsFunc(required, c.hasScheme) || c.isSuper()
}

// authenticate carries out an auth request. A wrong digest password is no
// error, only an identity that no ACL names.
func (c *conn) authenticate(scheme string, credential []byte) wire.Code {
	cfg, ok := &c.front.cfg, false
	switch user, password, _ := strings.Cut(string(credential), ":"); {
	case scheme == "ip", scheme == "x509":
		ok = c.hasScheme(scheme) // these come with the connection
	case scheme != "digest":
	case user == secretUser && cfg.Secret.Matches(password):
		// It gets no digest identity, which an ACL would publish for guessing.
		ok = c.addIdentity(superIdentity.Scheme, "", true)
	default:
		sum := sha1.Sum(credential)
		id := user + ":" + base64.StdEncoding.EncodeToString(sum[:])
		ok = c.addIdentity(scheme, id, subtle.ConstantTimeCompare([]byte(id), []byte(cfg.SuperDigest)) == 1)
	}
	if !ok {
		return wire.ErrAuthFailed
	}
	return wire.OK
}

// stepSASL carries out a sasl request.
func (c *conn) stepSASL(token []byte) ([]byte, wire.Code) {
	cfg := &c.front.cfg
	if cfg.SASLUsers == nil {
		return wire.AppendBuffer(nil, nil), wire.OK
	}
	if c.sasl == nil {
		c.sasl = sasl.New(cfg.SASLUsers)
	}
	token, user, err := c.sasl.Step(token)
	if err != nil || user != "" && !c.addIdentity("sasl", user, slices.Contains(cfg.SuperSASLUsers, user)) {
		return wire.AppendBuffer(nil, nil), wire.ErrAuthFailed // ZooKeeper sends a body with this one error
	}
	return wire.AppendBuffer(nil, token), wire.OK
}

// trustCertificate makes the subject of a verified client certificate an identity.
func (c *conn) trustCertificate(state *tls.ConnectionState) {
	if state == nil || len(state.VerifiedChains) == 0 {
		return
	}
	// Subject.String would sort the parts its own way; an ACL has the certificate's order.
	var name pkix.RDNSequence
	if _, err := asn1.Unmarshal(state.VerifiedChains[0][0].RawSubject, &name); err == nil && len(name) > 0 {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.addIdentity("x509", name.String(), name.String() == c.front.cfg.SuperX509)
	}
}

// whoAmI lists the caller's identities without their password hashes.
func whoAmI(caller *tree.Caller) []wire.Identity {
	ids := slices.Clone(caller.Identities)
	for i := range ids {
		if ids[i].Scheme == "digest" {
			ids[i].ID, _, _ = strings.Cut(ids[i].ID, ":")
		}
	}
	return ids
}
