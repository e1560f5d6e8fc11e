package main

import (
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/server"
)

func TestNamesAndIDs(t *testing.T) {
	_, c := standalone(t, server.Config{})
	c.prints("worker-0000000001\n", "name /names/worker 10.0.0.7")
	c.prints("10.0.0.7", "get /names/worker-0000000001")
	c.ok("name /names/worker-0000000001 --release")
	c.prints(`"worker-0000000002"`+"\n", "name /names/worker --json")
	c.prints("mercury\n", "name /names/mercury --exact")
	c.fails(exitConflict, "taken", "name /names/mercury --exact")
	c.fails(exitNoNode, "not found", "name /names/venus --release")
	c.prints("1\n2\n", "id /ids/builds --count 2")
	c.prints("3\n", "id /ids/builds")
}

func TestQueue(t *testing.T) {
	_, c := standalone(t, server.Config{})
	c.fails(exitBusy, "no item", "queue take /q --no-wait")
	c.fails(exitBusy, "gave up waiting after 20ms", "queue take /q --wait 20ms")
	c.ok("queue put /q later --delay 1h")
	c.reading("plain").ok("queue put /q --file -")
	c.ok("queue put /q urgent --priority 5")
	c.prints(`{"claimed":0,"delayed":1,"ready":2}`+"\n", "queue len /q --json")
	c.prints(`{"data":"urgent","priority":5,"deliveries":1}`+"\n", "queue take /q --json")
	c.prints("plain", "queue take /q")
	c.prints("1\n", "queue len /q")
	consumer := c.start("queue take /q")
	c.ok("queue put /q awaited")
	if got := consumer.exits(0, ""); got != "awaited" {
		t.Errorf("the waiting consumer got %q", got)
	}
}

func TestBarriers(t *testing.T) {
	_, c := standalone(t, server.Config{})
	c.ok("barrier set /gates/deploy")
	waiter := c.start("barrier wait /gates/deploy")
	c.fails(exitBusy, "gave up", "barrier wait /gates/deploy --wait 50ms")
	c.ok("barrier lift /gates/deploy")
	waiter.exits(0, "")

	c.fails(exitBusy, "gave up", "barrier meet /start --parties 2 --wait 50ms")
	first := c.start("barrier meet /start --parties 2")
	c.ok("barrier meet /start --parties 2")
	first.exits(0, "")
}

func TestHoldersShowsDataAsText(t *testing.T) {
	s, c := standalone(t, server.Config{})
	c.prints("", "holders /l")
	c.prints("[]\n", "holders /l --json")
	must(lock.New(connect(t, s.Addr()), "/l", lock.WithData([]byte("a\tb\n\x1b"))).Lock(t.Context()))
	if rows := strings.Split(c.ok("holders /l"), "\n"); len(rows) != 3 || !strings.HasPrefix(rows[1], `holds  "a\tb\n\x1b"  20`) {
		t.Errorf("holders printed %q", rows)
	}
}
