package member

import (
	"strings"
	"testing"
)

var lines = map[string]string{
	"server.1=zk1:2888:3888":                               "server.1=zk1:2888:3888:participant",
	" server.2 = zk2 : 2888 : 3888 : Observer ; 2181 ":     "server.2=zk2:2888:3888:observer;0.0.0.0:2181",
	"server.3=10.0.0.3:2888:3888:participant;10.0.0.3:218": "server.3=10.0.0.3:2888:3888:participant;10.0.0.3:218",
	"server.4=[fe80::1%eth0]:2888:3888;[::]:2181":          "server.4=[fe80::1%eth0]:2888:3888:participant;[::]:2181",
}

func TestLinesAreWrittenAsZooKeeperDoes(t *testing.T) {
	for line, want := range lines {
		if m, err := ParseLine(line); err != nil || m.String() != want {
			t.Errorf("ParseLine(%q) = %v, %v; want %s", line, m, err, want)
		}
	}
}

func TestBadLinesNameTheCause(t *testing.T) {
	for line, want := range map[string]string{
		"server.one=a:1:2":         "server.N=",
		"server.0=a:1:2":           "the id",
		"server.1=a:1":             "host:peerPort:electionPort",
		"server.1=::1:1:2":         "host:peerPort:electionPort",
		"server.1=a:1:1":           "must differ",
		"server.1=a:1:65536":       `port "65536"`,
		"server.1=a:1:2:witness":   `role "witness"`,
		"server.1=a:1:2|b:1:2":     "several addresses",
		"server.1=a:1:2;2181;2281": `port "2181;2281"`,
		"server.1=a\nversion:1:2":  "neither a host name",
	} {
		if _, err := ParseLine(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("ParseLine(%q): error %v, want one with %q", line, err, want)
		}
	}
}

func TestOnlyLiteralLoopbackCounts(t *testing.T) {
	for host, want := range map[string]bool{"localhost": true, "127.0.0.2": true, "::1": true, "0.0.0.0": false, "localhost.example": false} {
		if got := (Member{Host: host}).Loopback(); got != want {
			t.Errorf("Loopback of %s = %t", host, got)
		}
	}
}

// FuzzParseLine checks that what is accepted is one line, which reads back the same.
func FuzzParseLine(f *testing.F) {
	for line := range lines {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		m, err := ParseLine(line)
		if err != nil {
			return
		}
		if again, err := ParseLine(m.String()); err != nil || again != m || strings.ContainsAny(m.String(), "\r\n,\\") {
			t.Errorf("%q reads back as %q, %v", m, again, err)
		}
	})
}
