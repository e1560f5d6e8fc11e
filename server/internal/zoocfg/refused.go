package zoocfg

import (
	"regexp"
	"strings"
)

// A refusal covers keys that ask for a protection which paddock does not give.
// To run without it would leave the operator believing in it.
type refusal struct {
	keys     *regexp.Regexp
	harmless *regexp.Regexp // the values, in lower case, that ask for nothing
	reason   string
}

func refuse(keys, harmless, reason string) refusal {
	return refusal{regexp.MustCompile(`^(` + keys + `)$`), regexp.MustCompile(`^(|` + harmless + `)$`), reason}
}

const noKerberos = "there is no Kerberos: use SASL DIGEST-MD5 or TLS client certificates"

var refusals = []refusal{
	refuse(`kerberos\..*|java\.security\.krb5\..*|quorum\.auth\.kerberos\..*`, `false`, noKerberos),
	refuse(`authProvider\..*`, `org\.apache\.zookeeper\.server\.auth\.(sasl|x509|digest|ip)authenticationprovider`,
		"only ZooKeeper's own SASL, X509, Digest and IP providers are supported"),
	refuse(`ssl\.authProvider`, `x509`, "only x509 is supported"),
	refuse(`ssl\.(crl|ocsp)`, `false`, "certificates are not checked for revocation"),
	refuse(`ssl\.clientHostnameVerification`, `false`, "a client's certificate is not checked against its address"),
	refuse(`ssl\.context\.supplier\.class`, ``, "Java classes cannot be loaded"),
	refuse(`client\.portUnification`, `false`, "a port speaks either TLS or plain text: use secureClientPort"),
	refuse(`admin\.portUnification`, `false`, "a port speaks either TLS or plain text: use admin.forceHttps"),
	refuse(`DigestAuthenticationProvider\.digestAlg`, `sha-?1`, "digest identities use SHA-1 only"),
	refuse(`DigestAuthenticationProvider\.enabled`, `true`, "the digest scheme cannot be turned off"),
	refuse(`requireClientAuthScheme`, ``,
		"ZooKeeper ignores this key, so it never required anything: remove it, and to require SASL set sessionRequireClientSASLAuth=true"),
	refuse(`ensembleAuthName`, ``, "the ensemble scheme is not supported"),
	refuse(`audit\.enable`, `false`, "there is no audit log"),
	refuse(`(group|weight)\.\d+|oraclePath`, ``, "a quorum is always a plain majority of the participants"),
}

// CheckProtections fails on any key that asks for a protection which paddock
// does not give.
func (f *File) CheckProtections() {
	for _, key := range f.Keys("") {
		for _, r := range refusals {
			if r.keys.MatchString(key) && !r.harmless.MatchString(strings.ToLower(f.values[key])) {
				f.Failf(key, "%s", r.reason)
			}
		}
	}
}
