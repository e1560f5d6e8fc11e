package compat

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// Each pattern must fit ZooKeeper's answer too, which keeps the patterns honest.
func TestFourLetterWordsHaveZooKeepersShapes(t *testing.T) {
	const (
		banner = `\AZookeeper version: 3\.\d+\.\d+-.*, built on .*\n`
		counts = `Latency min/avg/max: \d+/[\d.]+/\d+\nReceived: \d+\nSent: \d+\nConnections: \d+\nOutstanding: \d+\n` +
			`Zxid: 0x[0-9a-f]+\nMode: standalone\nNode count: 6\n\z`
		client = ` /127\.0\.0\.1:\d+\[\d\]\(queued=\d+,recved=\d+,sent=\d+`
	)
	shapes := map[string][]string{
		"ruok": {`\Aimok\z`},
		"isro": {`\Arw\z`},
		"srvr": {banner + counts},
		"stat": {banner + `Clients:\n(` + client + `\)\n)+\n` + counts},
		"cons": {`^` + client + `,sid=SESSION,lop=\w+,est=\d+,to=600000,lcxid=0x\w+,lzxid=0x\w+,lresp=\d+,llat=\d+,minlat=\d+,avglat=\d+,maxlat=\d+\)$`},
		"envi": {`\AEnvironment:\nzookeeper\.version=3\.`, `^host\.name=.`, `^os\.name=.`},
		"conf": {`^clientPort=PORT$`, `^tickTime=2000$`, `^minSessionTimeout=4000$`, `^maxSessionTimeout=600000$`, `^maxClientCnxns=0$`, `^dataDir=/`, `^serverId=\d+$`},
		"mntr": {
			`\A(zk_[^\t\n]+\t.*\n)+\z`, `^zk_version\t3\.`, `^zk_server_state\tstandalone$`, `^zk_znode_count\t6$`, `^zk_watch_count\t1$`,
			`^zk_ephemerals_count\t1$`, `^zk_global_sessions\t1$`, `^zk_num_alive_connections\t[1-9]`, `^zk_avg_latency\t[\d.]+$`,
			`^zk_packets_received\t[1-9]`, `^zk_outstanding_requests\t\d+$`, `^zk_approximate_data_size\t[1-9]`,
		},
		"wchs": {`\A1 connections watching 1 paths\nTotal watches:1\n\z`},
		"wchc": {`\ASESSION\n\t/me\n`},
		"wchp": {`\A/me\n\tSESSION\n`},
		"dump": {`SESSION:\n\t/me\n`},
		"dirs": {`\Adatadir_size: \d+\nlogdir_size: \d+\n\z`},
	}
	for _, kind := range []cluster.Kind{subject(), cluster.ZooKeeper} {
		m := start(t, kind, 1, nil).Members[0]
		conn := dial(t, m.Addr)
		do(t, conn, raw.Create("/me", []byte("x"), wire.ModeEphemeral), wire.Request{Op: wire.OpGetData, Path: "/me", Watch: true})
		_, port, _ := strings.Cut(m.Addr, ":")
		fill := strings.NewReplacer("SESSION", fmt.Sprintf("%#x", conn.Session.ID), "PORT", port)
		check := func(word string, patterns ...string) {
			answer, err := m.Word(t.Context(), word)
			testkit.Must(t, err)
			for _, pattern := range patterns {
				if !regexp.MustCompile("(?m)" + fill.Replace(pattern)).MatchString(answer) {
					t.Errorf("%s: %s does not match %s:\n%.2000s", kind, word, pattern, answer)
				}
			}
		}
		for word, patterns := range shapes {
			check(word, patterns...)
		}
		check("srst", `\AServer stats reset\.\n\z`)
		check("crst", `\AConnection stats reset\.\n\z`)
		check("cons", `recved=0,sent=0,sid=SESSION`)
	}
}

func TestZkServerStatusWithTheDefaultWhitelist(t *testing.T) {
	m := start(t, subject(), 1, keys{"4lw.commands.whitelist": "srvr"}).Members[0]
	cmd := exec.Command(need(t, "/usr/share/zookeeper/bin/zkServer.sh", "zookeeper"), "status", m.Config)
	cmd.Env = append(os.Environ(), "JMXDISABLE=true")
	launch(t, cmd).expect("^Mode: standalone$")
	if got, err := m.Word(t.Context(), "ruok"); got != "ruok is not executed because it is not in the whitelist.\n" {
		t.Errorf("ruok = %q, %v", got, err)
	}
}
