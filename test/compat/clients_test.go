package compat

import (
	"os/exec"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

// saslKeys returns the settings that let the user ann in with the password "a b".
func saslKeys(t *testing.T) keys {
	return keys{
		"authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"java.security.auth.login.config": tempFile(t, "server.jaas", `Server {
	org.apache.zookeeper.server.auth.DigestLoginModule required
	user_ann="a b";
};`),
	}
}

func TestZkCli(t *testing.T) {
	c := start(t, subject(), 3, nil)
	cli := zkCli(t, c.ConnectString())
	cli.ask("create /app hello", "^Created /app$")
	cli.ask("create -s /app/job- x", "^Created /app/job-0000000000$")
	cli.ask("create -e /app/me", "^Created /app/me$")
	cli.ask("create -c /app/box", "^Created /app/box$")
	cli.ask("create -t 600000 /app/brief", "^Created /app/brief$")
	cli.ask("create /app", "^Node already exists: /app$")
	cli.ask("ls /app", `^\[box, brief, job-0000000000, me\]$`)
	cli.ask("get -s -w /app", `(?s)^hello$.*^cversion = 4$.*^numChildren = 4$`)
	cli.say("addWatch /tree")
	cli.say("addauth digest ann:a")
	cli.ask("create /private s auth::cdrwa", "^Created /private$")
	cli.ask("getAcl /private", `^'digest,'ann:\S+\n: cdrwa$`)

	failOver(t, c)
	cli.expect(`(?s)state:Disconnected.*state:SyncConnected`)

	cli.ask("getEphemerals /app", `^\[/app/me\]$`)
	cli.ask("get /private", "^s$")
	cli.ask("whoami", "^digest: ann$")
	cli.ask("set -v 0 /app again", "type:NodeDataChanged path:/app$")
	cli.ask("set -v 0 /app stale", "^version No is not valid : /app$")
	cli.ask("create /tree", "type:NodeCreated path:/tree$")
	cli.ask("create /tree/leaf", "type:NodeCreated path:/tree/leaf$")
	cli.ask("removewatches /tree -a", "type:PersistentWatchRemoved path:/tree$")
	cli.ask("sync /app", "^Sync is OK$")
	cli.ask("getAllChildrenNumber /app", "^4$")
	cli.ask("config", `(?s)^server\.1=.*^server\.2=.*^server\.3=.*^version=[0-9a-f]+$`)
	cli.ask("delete /app", "^Node not empty: /app$")
	cli.say("deleteall /app")
	cli.ask("ls -R /", `(?s)^/$\n^/private$\n^/tree$\n^/zookeeper$`)
}

func TestZkCliWithSASL(t *testing.T) {
	c := start(t, subject(), 1, saslKeys(t))
	login := func(password string) *program {
		return zkCli(t, c.ConnectString(), "-Djava.security.auth.login.config="+tempFile(t, "client.jaas",
			`Client { org.apache.zookeeper.server.auth.DigestLoginModule required username="ann" password="`+password+`"; };`))
	}
	cli := login("a b")
	cli.expect("state:SaslAuthenticated")
	cli.ask("create /private s auth::cdrwa", "^Created /private$")
	cli.ask("getAcl /private", `^'sasl,'ann\n: cdrwa$`)
	login("wrong").expect("state:AuthFailed")
}

func TestCClient(t *testing.T) {
	c := start(t, subject(), 3, nil)
	// Without stdbuf the C library would keep what it prints to a pipe.
	cli := launch(t, exec.Command("stdbuf", "-oL", need(t, "/usr/lib/zookeeper/bin/cli_mt", "zookeeper-bin"), "-h", c.ConnectString()))
	session := cli.expect(`Got a new session id: 0x([0-9a-f]+)$`)
	cli.ask("create /c", `name = /c$`)
	cli.ask("create2 +s /c/n-", `(?s)name = /c/n-0000000000$.*ephemeralOwner = 0$`)
	cli.ask("create +e /c/me", `name = /c/me$`)
	cli.ask("create2 +c /c/box", `(?s)name = /c/box$.*ephemeralOwner = 0$`)
	cli.ask("create +t=600000 /c/brief", `name = /c/brief$`)
	cli.ask("create /c", `rc = -110$`)
	cli.ask("set /c hello", `(?s)version=1\t.*ephemeralOwner = 0$`)
	cli.ask("get /c", `(?s)value_len = 5\nhello.*ephemeralOwner = 0$`) // and watches it

	failOver(t, c)
	cli.expect("SESSION_EVENT state = CONNECTED_STATE")

	do(t, dial(t, c.Members[0].Addr), raw.Set("/c", nil), raw.Create("/c/other", nil, wire.ModePersistent))
	cli.expect("CHANGED_EVENT state = CONNECTED_STATE for path /c$")
	cli.ask("sync /c", `name = /c$`)
	cli.ask("get /c/me", "ephemeralOwner = "+session+"$")
	cli.ask("ls2 /c", `(?s)^\tother$.*ephemeralOwner = 0$`)
	cli.ask("delete /c/other", "CHILD_EVENT state = CONNECTED_STATE for path /c$")
}

func TestJavaClientAndCurator(t *testing.T) {
	c := start(t, subject(), 3, nil)
	p := java(t, "Recipes.java", c.ConnectString())
	p.expect("^ready$")
	failOver(t, c)
	p.ask("go on", "^done$")
}

func TestKazoo(t *testing.T) {
	c := start(t, subject(), 3, saslKeys(t))
	p := python(t, "recipes.py", c.ConnectString())
	p.expect("^ready$")
	failOver(t, c)
	p.ask("go on", "^done$")
}
