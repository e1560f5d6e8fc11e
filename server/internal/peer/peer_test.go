package peer

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/goleak"
	"google.golang.org/protobuf/proto"

	"github.com/paddock-zk/paddock/server/internal/memnet"
	"github.com/paddock-zk/paddock/server/internal/secret"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func entry(index, term uint64) *pb.Entry {
	return &pb.Entry{Index: &index, Term: &term, Data: []byte("command")}
}

func message(kind pb.MessageType, term uint64, entries ...*pb.Entry) *pb.Message {
	return &pb.Message{Type: &kind, Term: &term, Index: new(uint64(7)), Entries: entries}
}

func encode(m *pb.Message) []byte { return AppendRaft(nil, m)[5:] }

var sample = message(pb.MsgApp, 3, entry(8, 2), entry(9, 3))

func TestMessageRoundTrip(t *testing.T) {
	if got, err := DecodeRaft(encode(sample)); err != nil || !proto.Equal(got, sample) {
		t.Errorf("DecodeRaft = %+v, %v", got, err)
	}
}

func TestWhatWouldMisleadRaftIsRefused(t *testing.T) {
	for name, data := range map[string][]byte{
		"a local message":         encode(message(pb.MsgStorageApplyResp, 1)),
		"a proposal":              encode(message(pb.MsgProp, 1)),
		"a snapshot with no body": encode(message(pb.MsgSnap, 1)),
		"no term":                 encode(message(pb.MsgVote, 0)),
		"a gap":                   encode(message(pb.MsgApp, 1, entry(8, 1), entry(10, 1))),
		"an entry of the future":  encode(message(pb.MsgApp, 1, entry(8, 2))),
		"half a message":          encode(sample)[:15],
	} {
		if _, err := DecodeRaft(data); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(sample))
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := DecodeRaft(data)
		if err != nil {
			return
		}
		if again, err := DecodeRaft(encode(m)); err != nil || !proto.Equal(again, m) {
			t.Errorf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func secure(t *testing.T, text string) *tls.Config {
	if text == "" {
		return nil
	}
	file := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(file, []byte(strings.Repeat(text, 32)), 0o600); err != nil {
		t.Fatal(err)
	}
	s, err := secret.Load(file)
	if err != nil {
		t.Fatal(err)
	}
	return s.TLS()
}

// pair connects two members that have the given secrets.
func pair(t *testing.T, dialer, acceptor string) (client, server *Conn, err error) {
	host := memnet.New().Host("h")
	l, err := host.Listen("h:1")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	ctx, cancel := context.WithCancel(context.Background())
	t.Cleanup(cancel)
	accepted, acceptorTLS := make(chan error), secure(t, acceptor)
	go func() {
		raw, err := l.Accept()
		if err == nil {
			server, err = Server(ctx, raw, acceptorTLS)
		}
		if err == nil {
			err = server.Greet(Hello{ID: 2})
		}
		accepted <- err
	}()
	var raw net.Conn
	if raw, err = host.Dial(ctx, "h:1"); err != nil {
		t.Fatal(err)
	}
	client, _ = Client(ctx, raw, secure(t, dialer), Hello{ID: 1})
	err = <-accepted
	return client, server, err
}

func TestOnlyTheSameSecretIsGreeted(t *testing.T) {
	for _, tc := range [][2]string{{"", ""}, {"a", "a"}, {"a", "b"}, {"", "a"}, {"a", ""}} {
		client, server, err := pair(t, tc[0], tc[1])
		if want := tc[0] == tc[1]; (err == nil) != want || (client != nil) != want {
			t.Errorf("secrets %q: %v", tc, err)
		} else if want && (client.Peer.ID != 2 || server.Peer.ID != 1) {
			t.Errorf("greetings %+v and %+v", client.Peer, server.Peer)
		}
	}
}

func TestChunksEndOnlyWhenTheWriterSaysSo(t *testing.T) {
	body := bytes.Repeat([]byte("snapshot"), chunkSize/3)
	for _, want := range []error{nil, io.ErrUnexpectedEOF} {
		client, server, _ := pair(t, "", "")
		go func() {
			defer client.Close()
			w := &Chunks{Conn: client}
			if _, err := w.Write(body); err == nil && want == nil {
				w.Close()
			}
		}()
		if got, err := io.ReadAll(&Chunks{Conn: server}); !errors.Is(err, want) || !bytes.Equal(got, body) {
			t.Errorf("read %d of %d bytes, then %v; want %v", len(got), len(body), err, want)
		}
	}
}

func TestPostNeverBlocksAndKeepsOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server, _ := pair(t, "a", "a")
		start := time.Now()
		for i := range 100 {
			client.Post(AppendMessage(nil, Forward, bytes.Repeat([]byte{byte(i)}, 100<<10)))
		}
		for i := range 100 {
			if kind, data, err := server.Receive(); kind != Forward || bytes.Count(data, []byte{byte(i)}) != 100<<10 {
				t.Fatalf("message %d: kind %d, %d bytes, %v", i, kind, len(data), err)
			}
		}
		if waited := time.Since(start); waited > 0 {
			t.Errorf("waited %v", waited)
		}
	})
}

func TestPeerThatIsSilentOrDoesNotReadIsGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server, _ := pair(t, "", "")
		start := time.Now()
		if _, _, err := server.Receive(); !errors.Is(err, os.ErrDeadlineExceeded) || time.Since(start) < Timeout || time.Since(start) > 2*Timeout {
			t.Errorf("Receive = %v after %v", err, time.Since(start))
		}
		if err := client.Send(Chunk, make([]byte, 8<<20)); !errors.Is(err, net.ErrClosed) {
			t.Errorf("Send = %v", err)
		}
	})
}
