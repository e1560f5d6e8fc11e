package link

import (
	"bufio"
	"bytes"
	"context"
	"math"
	"net"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// backlog is how many frames each direction holds before its sender must wait.
const backlog = 1024

// A relay carries one connection.
type relay struct {
	link *Link
	ctx  context.Context
	cut  context.CancelFunc

	awaited map[int32][]func() // hooks by xid; guarded by link.mu
}

// open is the client's dialer.
func (l *Link) open(ctx context.Context, addr string) (net.Conn, error) {
	if err := l.passable(ctx); err != nil {
		return nil, err
	}
	server, err := l.dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	theirs, ours := net.Pipe()
	r := &relay{link: l, awaited: map[int32][]func(){}}
	r.ctx, r.cut = context.WithCancel(l.ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.relays[r] = true
	r.carry(ours, server, true)
	r.carry(server, ours, false)
	l.workers.Go(func() {
		<-r.ctx.Done()
		ours.Close()
		server.Close()
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.relays, r)
	})
	return theirs, nil
}

// A packet is a frame on its way, or else the sender's close.
type packet struct {
	frame []byte
	due   time.Time
}

// carry starts one direction of the relay.
func (r *relay) carry(from, to net.Conn, outward bool) {
	l, packets := r.link, make(chan packet, backlog)
	l.workers.Go(func() {
		for in, err := bufio.NewReader(from), error(nil); err == nil; {
			var p packet
			if p.frame, err = wire.ReadFrame(in, nil, math.MaxInt32); err != nil {
				p.frame = nil
			}
			if outward {
				l.mu.Lock()
				p.due = time.Now().Add(l.delay)
				l.mu.Unlock()
			}
			select {
			case packets <- p:
			case <-r.ctx.Done():
				return
			}
		}
	})
	l.workers.Go(func() {
		defer r.cut()
		for first := true; ; first = false {
			frame := r.next(packets)
			if frame == nil {
				return
			}
			for _, hook := range r.inspect(frame, outward, first) {
				hook()
			}
			if l.passable(r.ctx) != nil {
				return
			}
			if _, err := to.Write(wire.AppendBuffer(nil, frame)); err != nil {
				return
			}
		}
	})
}

// next waits for a frame to arrive, and returns nil when the connection has ended.
func (r *relay) next(packets <-chan packet) []byte {
	var p packet
	select {
	case p = <-packets:
	case <-r.ctx.Done():
	}
	if wait := time.Until(p.due); wait > 0 {
		select {
		case <-time.After(wait):
		case <-r.ctx.Done():
		}
	}
	if r.link.passable(r.ctx) != nil {
		return nil
	}
	return p.frame
}

// inspect notes a frame and returns the hooks that are due before it passes.
func (r *relay) inspect(frame []byte, outward, first bool) (hooks []func()) {
	l := r.link
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case first && !outward:
		var granted wire.ConnectResponse
		if granted.Decode(frame) == nil && granted.SessionID != 0 {
			l.session = granted
		}
	case !outward:
		xid := wire.NewDecoder(frame).Int32()
		hooks = r.awaited[xid]
		delete(r.awaited, xid)
		if l.fuse == 1 {
			hooks = append(hooks, r.cut)
		}
		l.fuse = max(l.fuse-1, 0)
	case !first:
		var req wire.Request
		if req.Decode(frame) != nil || isUpkeep(req, frame) {
			break
		}
		req.Data = nil
		l.requests = append(l.requests, req)
		hooks, r.awaited[req.Xid] = l.before[len(l.requests)], l.after[len(l.requests)]
	}
	return hooks
}

var probes = [][]byte{wire.WriteProbe.AppendFrame(nil), wire.IdleProbe.AppendFrame(nil)}

func isUpkeep(req wire.Request, frame []byte) bool {
	switch req.Op {
	case wire.OpDelete:
		return strings.HasSuffix(req.Path, "-"+wire.ReceiptMarker)
	case wire.OpPing, wire.OpAuth, wire.OpSetWatches, wire.OpRemoveWatches, wire.OpCloseSession:
		return true
	}
	const length, xid = 4, 4
	return bytes.Equal(frame[xid:], probes[0][length+xid:]) || bytes.Equal(frame[xid:], probes[1][length+xid:])
}
