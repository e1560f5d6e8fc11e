package front

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/internal/wire"
)

func (n *node) ask(word string) string {
	c := n.dial()
	defer c.Close()
	must(c.Write([]byte(word + "\n")))
	text, _ := io.ReadAll(c) // an unknown word may end in a reset
	return string(text)
}

func TestOnlyListedWordsAreAnswered(t *testing.T) {
	lone(t, Config{FourLetterWords: []string{"ruok"}}, func(t *testing.T, n *node) {
		equal(t, "ruok", n.ask("ruok"), "imok")
		equal(t, "dump", n.ask("dump"), "dump is not executed because it is not in the whitelist.\n")
		equal(t, "an unknown word", n.ask("what"), "")
		equal(t, "srvr is always allowed", strings.Contains(n.ask("srvr"), "Mode: standalone\n"), true)
	})
}

func TestWords(t *testing.T) {
	cfg := Config{FourLetterWords: []string{"*"}, Version: "v1.2.3+dirty", Settings: []string{"tickTime=2000"}, DirSizes: func() (int64, int64) { return 5, 7 }}
	ensemble(t, cfg, func(t *testing.T, nodes []*node) {
		n := nodes[0]
		c := n.connect()
		c.do(ephemeral("/e"), watching(wire.OpGetData, "/e"), watching(wire.OpGetChildren, "/"), typed(wire.OpAddWatch, "/x\ny", 0))
		for _, tc := range [][2]string{
			{"isro", "rw"},
			{"envi", "Environment:\nzookeeper.version=3.9.3-paddock-v1.2.3-dirty, built on "},
			{"stat", "\nClients:\n /" + c.LocalAddr().String() + "[1](queued=0,recved=4,sent=4)\n\nLatency"},
			{"conf", "tickTime=2000\nmembership: \nserver.1=m1:2888:3888:participant\n"},
			{"mntr", "zk_znode_count\t6\nzk_watch_count\t3\nzk_ephemerals_count\t1\n"},
			{"mntr", "zk_synced_followers\t2\n"},
			{"wchs", "1 connections watching 2 paths\nTotal watches:2\n"},
			{"wchc", "SESSION\n\t\"/x\\ny\"\n\t/e\n"},
			{"wchp", "/e\n\tSESSION\n"},
			{"dump", "Sessions with Ephemerals (1):\nSESSION:\n\t/e\n"},
			{"dirs", "datadir_size: 5\nlogdir_size: 7\n"},
			{"srvr", "Received: 4\nSent: 4\n"},
			{"srst", "Server stats reset.\n"},
			{"srvr", "Received: 0\nSent: 0\n"},
			{"crst", "Connection stats reset.\n"},
			{"cons", "recved=0,sent=0,sid=SESSION,"},
		} {
			want := strings.ReplaceAll(tc[1], "SESSION", fmt.Sprintf("%#x", c.session.SessionID))
			if got := n.ask(tc[0]); !strings.Contains(got, want) {
				t.Errorf("%s gave %q, which lacks %q", tc[0], got, want)
			}
		}
		equal(t, "creates counted after srst", n.Stats().Requests[wire.OpCreate], 1)
	})
}

func TestGoZookeeperParsesTheWords(t *testing.T) {
	n := startLone(t, Config{FourLetterWords: []string{"*"}})
	c := n.overTCP()
	c.do(create("/a"))
	servers := []string{c.RemoteAddr().(*net.TCPAddr).String()}
	stats, ok := zk.FLWSrvr(servers, handshakeTime)
	equal(t, "srvr", []any{ok, stats[0].Error, stats[0].Mode, stats[0].NodeCount}, []any{true, nil, zk.ModeStandalone, 6})
	cons, ok := zk.FLWCons(servers, handshakeTime)
	equal(t, "cons", []any{ok, len(cons[0].Clients)}, []any{true, 1})
	equal(t, "session", cons[0].Clients[0].SessionID, c.session.SessionID)
}
