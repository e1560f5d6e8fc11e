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
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"go.uber.org/goleak"

	"github.com/paddock-zk/paddock/server/internal/memnet"
	"github.com/paddock-zk/paddock/server/internal/secret"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var sample = Message{Kind: Append, OK: true, Term: 3, Index: 7, LogTerm: 2, Commit: 6, Data: []byte("d"), Entries: []*raft.Log{
	{Index: 8, Term: 2, Type: raft.LogCommand, Data: []byte("command")},
	{Index: 9, Term: 3, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(raft.Configuration{Servers: []raft.Server{{ID: "1", Address: "a"}}})},
}}

func TestMessageRoundTrip(t *testing.T) {
	if got, err := decode(sample.appendFrame(nil)[4:]); err != nil || !reflect.DeepEqual(got, sample) {
		t.Errorf("decode = %+v, %v", got, err)
	}
}

func TestWhatWouldPanicRaftIsRefused(t *testing.T) {
	for name, m := range map[string]Message{
		"kind":          {Kind: kindCount},
		"entry type":    {Kind: Append, Entries: []*raft.Log{{Type: 99}}},
		"configuration": {Kind: Append, Entries: []*raft.Log{{Type: raft.LogConfiguration, Data: []byte{0xc1}}}},
		"snapshot":      {Kind: Snapshot, Data: []byte{0xc1}},
	} {
		if _, err := decode(m.appendFrame(nil)[4:]); !errors.Is(err, errMalformed) {
			t.Errorf("bad %s: %v", name, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sample.appendFrame(nil)[4:])
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, err := decode(frame)
		if err != nil {
			return
		}
		if again, err := decode(m.appendFrame(nil)[4:]); err != nil || !reflect.DeepEqual(again, m) {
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
