package sasl

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

var users = map[string]string{"alice": "secret", `a"b,c`: "pässword"}

// respond answers a challenge as a client would, after edit has changed its directives.
func respond(t *testing.T, challenge []byte, user, password string, edit map[string]string) []byte {
	t.Helper()
	c, err := parse(string(challenge))
	if err != nil {
		t.Fatal(err)
	}
	d := map[string]string{"username": user, "realm": c["realm"], "nonce": c["nonce"], "cnonce": "xyz", "nc": "00000001", "qop": "auth", "digest-uri": uri}
	for k, v := range edit {
		d[k] = v
	}
	d["response"] = proof(d, password, "AUTHENTICATE")
	var token []byte
	for k, v := range d {
		token = fmt.Appendf(token, "%s = %q, ", k, v)
	}
	return token
}

func TestProofMatchesTheExampleInRFC2831(t *testing.T) {
	d, err := parse(`charset=utf-8,username="chris",realm="elwood.innosoft.com",nonce="OA6MG9tEQGm2hh",nc=00000001,` +
		`cnonce="OA6MHXh6VqTrRk",digest-uri="imap/elwood.innosoft.com",qop=auth`)
	if err != nil {
		t.Fatal(err)
	}
	for method, want := range map[string]string{"AUTHENTICATE": "d388dad90d4bbd760a152321f2143af7", "": "ea40f60335c427b5527b84dbabcdfffd"} {
		if got := proof(d, "secret", method); got != want {
			t.Errorf("proof for %q = %s, want %s", method, got, want)
		}
	}
}

func TestExchange(t *testing.T) {
	for _, tc := range []struct {
		name, user, password string
		edit                 map[string]string
		ok                   bool
	}{
		{"right password", "alice", "secret", nil, true},
		{"quotes and commas in the name", `a"b,c`, "pässword", nil, true},
		{"own authzid", "alice", "secret", map[string]string{"authzid": "alice"}, true},
		{"another's authzid", "alice", "secret", map[string]string{"authzid": "root"}, false},
		{"wrong password", "alice", "guess", nil, false},
		{"unknown user without a password", "bob", "", nil, false},
		{"another nonce", "alice", "secret", map[string]string{"nonce": "old"}, false},
		{"another service", "alice", "secret", map[string]string{"digest-uri": "imap/host"}, false},
		{"wrapping", "alice", "secret", map[string]string{"qop": "auth-conf"}, false},
		{"oversized", "alice", "secret", map[string]string{"cnonce": strings.Repeat("x", maxResponse)}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			e := New(users)
			challenge, _, _ := e.Step(nil)
			token := respond(t, challenge, tc.user, tc.password, tc.edit)
			reply, user, err := e.Step(token)
			if !tc.ok {
				if !errors.Is(err, ErrRefused) || user != "" {
					t.Fatalf("got user %q, error %v; want a refusal", user, err)
				}
				return
			}
			if err != nil || user != tc.user || !strings.HasPrefix(string(reply), "rspauth=") {
				t.Fatalf("got %q, user %q, error %v", reply, user, err)
			}
			for range 2 {
				if _, user, _ := e.Step(token); user != "" {
					t.Fatal("a replayed response was accepted")
				}
			}
		})
	}
}

func FuzzStep(f *testing.F) {
	f.Add([]byte(`username="alice",realm="zk-sasl-md5",nonce="n",cnonce="c",nc=00000001,qop=auth,digest-uri="zookeeper/zk-sasl-md5",response=00`))
	f.Add([]byte(`a="\`))
	f.Add([]byte(`,,=,=`))
	f.Fuzz(func(t *testing.T, token []byte) {
		e := &Exchange{users: users, nonce: "n"}
		if _, user, err := e.Step(token); user != "" || !errors.Is(err, ErrRefused) {
			t.Fatalf("got user %q, error %v; want a refusal", user, err)
		}
	})
}
