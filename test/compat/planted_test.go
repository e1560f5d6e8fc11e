package compat

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/internal/wire/wiretest"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// A plant takes each frame that a server sends on one connection, and returns
// the bytes to send in its place.
type plant func(resp *wire.Response) []byte

// edit returns a plant that changes the replies to one op, if their code is the given one.
func edit(op wire.Op, code wire.Code, change func(*wire.Response)) func() plant {
	return func() plant {
		return func(resp *wire.Response) []byte {
			if resp.Op == op && resp.Err == code {
				change(resp)
			}
			return wiretest.AppendResponse(nil, resp)
		}
	}
}

func dropDeletions() plant {
	return func(resp *wire.Response) []byte {
		if resp.Event.Type == wire.EventDeleted {
			return nil
		}
		return wiretest.AppendResponse(nil, resp)
	}
}

func notifyAfterReply() plant {
	var held []byte
	return func(resp *wire.Response) (out []byte) {
		if resp.Xid == wire.XidEvent {
			held = wiretest.AppendResponse(held, resp)
			return nil
		}
		out, held = append(wiretest.AppendResponse(nil, resp), held...), nil
		return out
	}
}

func spareByte() plant {
	return func(resp *wire.Response) []byte {
		if resp.Op == wire.OpDelete {
			return wire.EndFrame(append(wiretest.AppendResponse(nil, resp), 0), 0)
		}
		return wiretest.AppendResponse(nil, resp)
	}
}

func TestComparisonFindsPlantedReplies(t *testing.T) {
	type r = wire.Response
	got, want := start(t, subject(), 1, nil), start(t, cluster.ZooKeeper, 1, nil)
	for i, tt := range []struct {
		name, complaint string
		newPlant        func() plant
	}{
		{"nothing", "", edit(wire.OpPing, wire.OK, func(*r) {})},
		{"a wrong code", "replies differ", edit(wire.OpDelete, wire.ErrNotEmpty, func(p *r) { p.Err = wire.ErrBadVersion })},
		{"a wrong cversion", "replies differ", edit(wire.OpExists, wire.OK, func(p *r) { p.Stat.Cversion = p.Stat.NumChildren })},
		{"empty data for null", "replies differ", edit(wire.OpGetData, wire.OK, func(p *r) { p.Data = append([]byte{}, p.Data...) })},
		{"a missing child", "replies differ", edit(wire.OpGetChildren, wire.OK, func(p *r) { p.Children = p.Children[len(p.Children)/2:] })},
		{"a wrong owner", "replies differ", edit(wire.OpCreate2, wire.OK, func(p *r) { p.Stat.EphemeralOwner *= 2 })},
		{"a short multi", "replies differ", edit(wire.OpMulti, wire.OK, func(p *r) { p.Ops = p.Ops[:min(2, len(p.Ops))] })},
		{"a stale zxid", "do not fit", edit(wire.OpSetData, wire.OK, func(p *r) { p.Zxid-- })},
		{"a stale pzxid", "do not fit", edit(wire.OpGetChildren2, wire.OK, func(p *r) { p.Stat.Pzxid = p.Stat.Czxid })},
		{"a time in seconds", "has the time", edit(wire.OpSetData, wire.OK, func(p *r) { p.Stat.Mtime /= 1000 })},
		{"a lost notification", "replies differ", dropDeletions},
		{"a late notification", "replies differ", notifyAfterReply},
		{"a spare byte", "not encoded exactly", spareByte},
	} {
		t.Run(tt.name, func(t *testing.T) {
			addrs := []string{proxy(t, got.Members[0].Addr, tt.newPlant)}
			err := compare(t.Context(), addrs, want.Addrs(), fmt.Sprint("/p", i), 1, stepsPerSeed, map[string]int{})
			if tt.complaint == "" {
				testkit.Must(t, err)
			} else if err == nil || !strings.Contains(err.Error(), tt.complaint) {
				t.Errorf("comparison = %v, want an error with %q", err, tt.complaint)
			}
		})
	}
}

// proxy returns an address that relays to server, through a new plant for each connection.
func proxy(t *testing.T, server string, newPlant func() plant) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	var wg sync.WaitGroup
	t.Cleanup(func() { l.Close(); wg.Wait() })
	wg.Go(func() {
		for {
			down, err := l.Accept()
			if err != nil {
				return
			}
			up, err := net.Dial("tcp", server)
			if err != nil {
				t.Error(err)
				down.Close()
				return
			}
			wg.Go(func() { _, _ = io.Copy(up, down); up.Close() })
			wg.Go(func() { _ = relayReplies(down, up, newPlant()); down.Close() })
		}
	})
	return l.Addr().String()
}

// relayReplies runs until either side closes.
func relayReplies(down io.Writer, up io.Reader, p plant) error {
	for handshake := true; ; handshake = false {
		frame, err := wire.ReadFrame(up, nil, wire.MaxFrame)
		if err != nil {
			return err
		}
		out := wire.AppendBuffer(nil, frame)
		if !handshake {
			var resp wire.Response
			if err := raw.Decode(frame, &resp); err != nil {
				return err
			}
			out = p(&resp)
		}
		if _, err := down.Write(out); err != nil {
			return err
		}
	}
}
