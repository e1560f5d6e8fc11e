package front

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tcp"
)

func TestHandshake(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		for asked, want := range map[int32]int32{-1: 4000, 5000: 5000, 1 << 30: 40000} {
			c := n.dial()
			c.greet(wire.ConnectRequest{TimeoutMillis: asked, HasReadOnly: asked > 0})
			equal(t, "timeout", c.session.TimeoutMillis, want)
			equal(t, "the readOnly byte", c.session.HasReadOnly, asked > 0)
		}
		owner := n.connect()
		thief, guess := n.dial(), owner.resumption()
		guess.Password = make([]byte, wire.PasswordSize)
		equal(t, "answered", thief.greet(guess), true)
		equal(t, "answer to a wrong password", thief.session, wire.ConnectResponse{})
		thief.expectClose()
		owner.do(ephemeral("/e"))

		ahead := wire.ConnectRequest{LastZxidSeen: owner.zxid + 100, SessionID: 12345}
		equal(t, "a client from the future is answered", n.dial().greet(ahead), false)

		again := n.dial()
		again.greet(owner.resumption())
		equal(t, "resumed session", again.session, owner.session)
		owner.expectClose()
		again.do(get("/e"))
	})
}

func TestRequestsMayFollowTheHandshakeAtOnceAndByteByByte(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		for _, chunk := range []int{1, 1 << 20} {
			c := n.dial()
			path := fmt.Sprint("/", chunk)
			stream := append(new(wire.ConnectRequest).AppendFrame(nil), c.encode(create(path), get(path))...)
			for ; len(stream) > 0; synctest.Wait() {
				stream = stream[must(c.Write(stream[:min(chunk, len(stream))])):]
			}
			must(wire.ReadFrame(c.in, nil, 36))
			c.expect("create", "getData v0")
		}
	})
}

func TestPingsKeepASessionAndSilenceEndsIt(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c := n.connect()
		c.do(ephemeral("/e"))
		for range 4 {
			time.Sleep(25 * time.Second)
			c.send(ping)
			c.expect("ping")
		}
		time.Sleep(31 * time.Second)
		c.expectClose()
		late := n.dial()
		equal(t, "answered", late.greet(c.resumption()), true)
		equal(t, "answer after expiry", late.session, wire.ConnectResponse{})
	})
}

func TestCloseSessionIsTheLastRequest(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c := n.connect()
		c.send(ephemeral("/e"), watching(wire.OpExists, "/e"), wire.Request{Op: wire.OpCloseSession}, create("/late"))
		c.expect("create", "exists", "event deleted /e", "closeSession")
		c.expectClose()
		other := n.connect()
		other.send(get("/late"))
		other.expect("getData NoNode")
	})
}

func TestMalformedRequests(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c := n.connect()
		c.ops[7], c.ops[8] = wire.OpSetData, wire.OpGetData
		must(c.Write([]byte{0, 0, 0, 9, 0, 0, 0, 7, 0, 0, 0, 5, 1, 0, 0, 0, 9, 0, 0, 0, 8, 0, 0, 0, 4, 1}))
		c.expect("setData MarshallingError", "getData MarshallingError")
		c.send(create("/a"), wire.Request{Op: 77}, create("/b"))
		c.expect("create")
		resp := c.recv()
		equal(t, "reply to an unknown op", []any{resp.Err, resp.Zxid}, []any{wire.ErrUnimplemented, -1})
		c.expectClose()
		for _, length := range []int32{-1, 7, wire.MaxFrame + 1} {
			c := n.connect()
			must(c.Write(wire.AppendInt32(nil, length)))
			c.expectClose()
		}
	})
}

func TestPipelinedRequestsSeeExactlyWhatWasSentBefore(t *testing.T) {
	ensemble(t, Config{}, func(t *testing.T, nodes []*node) {
		rng := rand.New(rand.NewPCG(3, 4))
		c, value := nodes[1].connect(), "v0"
		c.do(create("/a"))
		var reqs []wire.Request
		var want []string
		for i := range 5 * maxRequests {
			switch rng.IntN(5) {
			case 0, 1:
				value = fmt.Sprint(i)
				reqs, want = append(reqs, set("/a", value)), append(want, "setData")
			case 2:
				reqs, want = append(reqs, barrier), append(want, "sync")
			default:
				reqs, want = append(reqs, get("/a")), append(want, "getData "+value)
			}
		}
		c.pour(c.encode(reqs...))
		for _, w := range want {
			c.expect(w)
		}
	})
}

func TestPingsOvertakeSlowWrites(t *testing.T) {
	lone(t, Config{}, func(t *testing.T, n *node) {
		c := n.connect()
		resume := n.stallDisk()
		c.send(create("/a"), get("/a"), ping, set("/a", "v1"), ping)
		c.expect("ping", "ping")
		equal(t, "requests in flight", n.Stats().Outstanding, 3)
		resume()
		c.expect("create", "getData v0", "setData")
	})
}

func TestALaggingMemberAnswersAResumeOnlyWhenCaughtUp(t *testing.T) {
	ensemble(t, Config{}, func(t *testing.T, nodes []*node) {
		leader, lagger := nodes[0], nodes[1]
		leader.net.SetDelay(leader.name, lagger.name, 150*time.Millisecond)
		old := leader.connect()
		old.do(create("/a"), set("/a", "v1"))
		c := lagger.dial()
		equal(t, "answered", c.greet(old.resumption()), true)
		equal(t, "session", c.session, old.session)
		c.send(get("/a"))
		c.expect("getData v1")
		old.expectClose()
	})
}

func TestAWriteOnAnAbandonedConnectionIsNotApplied(t *testing.T) {
	ensemble(t, Config{}, func(t *testing.T, nodes []*node) {
		leader, slow := nodes[0], nodes[1]
		old := slow.connect()
		leader.net.SetDelay(slow.name, leader.name, 150*time.Millisecond)
		old.send(create("/stale"))
		c := leader.dial()
		c.greet(old.resumption())
		old.expectClose()
		time.Sleep(time.Second)
		c.send(barrier, get("/stale"))
		c.expect("sync", "getData NoNode")
	})
}

func TestAMemberWithoutAQuorumSendsClientsAway(t *testing.T) {
	ensemble(t, Config{FourLetterWords: []string{"*"}}, func(t *testing.T, nodes []*node) {
		n := nodes[1]
		c := n.connect()
		n.net.Partition(n.name, nodes[0].name)
		n.net.Partition(n.name, nodes[2].name)
		c.send(create("/a"))
		time.Sleep(10 * time.Second)
		c.expectClose()
		equal(t, "a handshake is answered", n.dial().greet(c.resumption()), false)
		equal(t, "words", []string{n.ask("ruok"), n.ask("isro"), n.ask("srvr")},
			[]string{"imok", "null", "This ZooKeeper instance is not currently serving requests\n"})
		n.net.HealAll()
	})
}

// overTCP returns a client on a loopback socket, which takes the path of writes that never block.
func (n *node) overTCP() *client {
	l := must(tcp.Listen("127.0.0.1:0"))
	go n.Serve(l)
	return newClient(n.t, must(net.Dial("tcp", l.Addr().String()))).open()
}

func TestLargeRepliesStayWholeOnARealSocket(t *testing.T) {
	c := startLone(t, Config{}).overTCP()
	c.do(create("/a"))
	for round := range 2 {
		value := fmt.Sprintf("%0*d", 900_000, round)
		c.send(set("/a", value))
		for range 20 {
			c.send(get("/a"))
		}
		c.expect("setData")
		for range 20 {
			equal(t, "the value is intact", string(c.recv().Data) == value, true)
		}
	}
}

func FuzzConnection(f *testing.F) {
	c := &client{ops: map[int32]wire.Op{}}
	f.Add(true, c.encode(create("/a"), watching(wire.OpGetData, "/a"), login("a:b"), multi(set("/a", "x"), remove("/a")), ping))
	f.Add(true, c.encode(typed(wire.OpAddWatch, "", 1), wire.Request{Op: wire.OpSASL}, wire.Request{Op: wire.OpCloseSession}))
	f.Add(true, c.encode(wire.Request{Op: wire.OpSetWatches2, Watches: &wire.Watches{Data: []string{"/", "x"}}},
		wire.Request{Op: wire.OpReconfig, Reconfig: &wire.Reconfig{Joining: "server.1=a:1:2"}}))
	f.Add(false, new(wire.ConnectRequest).AppendFrame(nil))
	f.Add(false, []byte("dump"))
	f.Fuzz(func(t *testing.T, greet bool, stream []byte) {
		lone(t, Config{FourLetterWords: []string{"*"}, SASLUsers: map[string]string{}, Reconfig: true}, func(t *testing.T, n *node) {
			c := n.dial()
			if greet {
				c.open()
			}
			c.pour(stream)
			synctest.Wait()
			n.connect().do(barrier)
		})
	})
}

func BenchmarkRead(b *testing.B) {
	for _, depth := range []int{1, 32} {
		b.Run(fmt.Sprint("depth=", depth), func(b *testing.B) {
			c := startLone(b, Config{}).overTCP()
			c.do(create("/a"), set("/a", fmt.Sprintf("%0100d", 0)))
			must(0, c.SetReadDeadline(time.Time{}))
			var burst, frame []byte
			for range depth {
				burst = append(burst, c.encode(get("/a"))...)
			}
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if i%depth == 0 {
					must(c.Write(burst))
				}
				frame = must(wire.ReadFrame(c.in, frame, wire.MaxFrame))
			}
		})
	}
}

func TestABacklogOfEventsArrivesInOrder(t *testing.T) {
	n := startLone(t, Config{})
	slow, c := n.overTCP(), n.connect()
	slow.do(typed(wire.OpAddWatch, "/", wire.AddWatchRecursive))
	path := func(i int) string { return fmt.Sprintf("/%0*d", 100_000, i) }
	const events = 100 // more than the socket holds
	for i := range events {
		c.do(create(path(i)))
	}
	for i := range events {
		equal(t, "the event is the next", slow.recv().Event.Path == path(i), true)
	}
	slow.do(barrier)
}
