package server

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/server/internal/tcp"
)

func TestZeroConfigIsPrivateAndComplete(t *testing.T) {
	c, err := Config{}.resolve()
	if err != nil {
		t.Fatal(err)
	}
	if c.Addr != "127.0.0.1:2181" || c.HTTPAddr != "127.0.0.1:8080" || c.SecureAddr != Off || c.LogDir != "paddock-data" ||
		c.MinSessionTimeout != 4*time.Second || c.MaxSessionTimeout != 40*time.Second ||
		c.DisableTTL || !slices.Equal(c.FourLetterWords, []string{"ruok", "srvr", "mntr"}) {
		t.Errorf("resolved to %+v", c)
	}
}

func TestBadSettingIsRejectedByName(t *testing.T) {
	local := Member{ID: 1, Host: "127.0.0.1", PeerPort: 2888, ElectionPort: 3888}
	remote := Member{ID: 2, Host: "zk2", PeerPort: 2888, ElectionPort: 3888}
	twin, observer := local, local
	twin.ID, observer.Observer = 2, true
	for _, tc := range []struct {
		want string
		cfg  Config
	}{
		{"Addr", Config{Addr: "2181"}},
		{"HTTPAddr", Config{HTTPAddr: ":80800"}},
		{"SecureAddr needs TLS", Config{SecureAddr: ":2281"}},
		{"Tick", Config{Tick: 2000}},
		{"MaxSessionTimeout is 40s", Config{MinSessionTimeout: time.Minute}},
		{"MaxFrame", Config{MaxFrame: 1 << 30}},
		{"MaxConnectionsPerIP", Config{MaxConnectionsPerIP: -1}},
		{"SuperDigest", Config{SuperDigest: "super"}},
		{`"world" is not`, Config{RequireAuth: []string{"world"}}},
		{"needs SASLUsers", Config{RequireAuth: []string{"sasl"}}},
		{"SecretFile", Config{SecretFile: "testdata/absent"}},
		{"no server.3", Config{ID: 3, Members: []Member{local}}},
		{"listed twice", Config{ID: 1, Members: []Member{local, local}}},
		{"same peer address", Config{ID: 1, Members: []Member{local, twin}}},
		{"no member is a participant", Config{ID: 1, Members: []Member{observer}}},
		{"add the line secretFile=", Config{ID: 1, Members: []Member{local, remote}}},
		{"add the line secretFile=", Config{ID: 1, Members: []Member{local}, ListenOnAllIPs: true}},
		{"add the line secretFile=", Config{ID: 1, Members: []Member{local, remote}, Host: Host{Listen: tcp.Listen}}},
	} {
		if _, err := tc.cfg.resolve(); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("error %v, want one with %q", err, tc.want)
		}
	}
}
