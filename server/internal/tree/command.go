package tree

import (
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// A command is one byte for its type and then fields in the wire encoding.
// Commands are stored in the log, so a layout never changes; a new layout takes
// a new type.
//
//	open:    timeoutMs:i32 password:buf
//	resume:  session:i64 timeoutMs:i32 password:buf
//	expire:  session:i64 commands:i64
//	sweep:   path:str
//	request: session:i64 generation:i64 super:bool ttl:bool sasl:bool x509:bool
//	         [scheme:str id:str], and then the client's request frame
//	guarded: [czxid:i64], and then the fields of a request
const (
	cmdOpen byte = 1 + iota
	cmdResume
	cmdExpire
	cmdSweep
	cmdRequest
	cmdGuarded
)

// OpenCommand returns a command that starts a session. The password should be random.
func OpenCommand(timeout time.Duration, password [wire.PasswordSize]byte) []byte {
	return wire.AppendBuffer(appendTimeout([]byte{cmdOpen}, timeout), password[:])
}

// ResumeCommand returns a command that hands a session to a new connection. If
// the session has ended or the password is wrong, the result has
// ErrSessionExpired and no session, and nothing changes.
func ResumeCommand(id int64, timeout time.Duration, password []byte) []byte {
	if len(password) != wire.PasswordSize {
		password = nil // it cannot match, so keep it out of the log
	}
	return wire.AppendBuffer(appendTimeout(wire.AppendInt64([]byte{cmdResume}, id), timeout), password)
}

// ExpireCommand returns a command that ends s, unless another command for it
// has been applied since s was read.
func ExpireCommand(s Session) []byte {
	return wire.AppendInt64(wire.AppendInt64([]byte{cmdExpire}, s.ID), s.Commands)
}

// AppendRequestCommand appends a command that carries out a client's request: a
// sync, or any op for which IsWrite holds. The frame is without its length.
func AppendRequestCommand(b []byte, c *Caller, frame []byte) []byte {
	if len(c.Czxids) == 0 {
		b = append(b, cmdRequest)
	} else {
		b = wire.AppendInt32(append(b, cmdGuarded), int32(len(c.Czxids)))
		for _, czxid := range c.Czxids {
			b = wire.AppendInt64(b, czxid)
		}
	}
	b = wire.AppendInt64(wire.AppendInt64(b, c.Session), c.Generation)
	for _, flag := range [...]bool{c.Super, c.TTL, c.SASL, c.X509} {
		b = wire.AppendBool(b, flag)
	}
	return append(wire.AppendIdentities(b, c.Identities), frame...)
}

func appendTimeout(b []byte, timeout time.Duration) []byte {
	return wire.AppendInt32(b, int32(timeout.Milliseconds()))
}

func decodeTimeout(d *wire.Decoder) time.Duration { return time.Duration(d.Int32()) * time.Millisecond }

// Apply carries out a command at the given Unix time. A malformed command
// changes nothing and gets ErrMarshalling. Apply keeps no reference to cmd, and
// the result is valid until the tree next changes.
func (t *Tree) Apply(nowMillis int64, cmd []byte) *Result {
	t.begin(nowMillis)
	if len(cmd) == 0 || t.dispatch(cmd[0], wire.NewDecoder(cmd[1:])) != nil {
		t.txn.Err = wire.ErrMarshalling
	}
	return t.finish()
}

// dispatch decodes a command and, if it is well formed, carries it out.
func (t *Tree) dispatch(typ byte, d *wire.Decoder) error {
	switch typ {
	case cmdOpen:
		if timeout, password := decodeTimeout(d), d.Buffer(); d.Err() == nil {
			t.openSession(timeout, password)
		}
	case cmdResume:
		if id, timeout, password := d.Int64(), decodeTimeout(d), d.Buffer(); d.Err() == nil {
			t.resumeSession(id, timeout, password)
		}
	case cmdExpire:
		if id, commands := d.Int64(), d.Int64(); d.Err() == nil {
			t.expireSession(id, commands)
		}
	case cmdSweep:
		if path := d.Text(); d.Err() == nil {
			t.sweep(path)
		}
	case cmdRequest, cmdGuarded:
		var czxids []int64
		if typ == cmdGuarded {
			for n := d.Int32(); n > 0 && d.Err() == nil; n-- {
				czxids = append(czxids, d.Int64())
			}
		}
		c := Caller{
			Czxids: czxids, Session: d.Int64(), Generation: d.Int64(),
			Super: d.Bool(), TTL: d.Bool(), SASL: d.Bool(), X509: d.Bool(), Identities: d.Identities(),
		}
		if d.Err() == nil {
			t.txn.Err = t.request(&c, d.Rest())
		}
	default:
		return wire.ErrMarshalling
	}
	return d.Err()
}

// request carries out a client's request. Any write that is well formed and of
// the current generation takes a zxid, even if it fails, as in ZooKeeper.
func (t *Tree) request(c *Caller, frame []byte) wire.Code {
	live := t.live[c.Session]
	if live != nil {
		s := t.sessions.edit(live.slot)
		if s.Generation != c.Generation {
			t.txn.Outcome = Moved
			return wire.ErrSessionMoved
		}
		s.Commands++
		t.txn.report(Answered, s)
	}
	req := wire.Request{Ops: t.txn.ops[:0]}
	if req.Decode(frame) != nil || !req.Op.IsWrite() && req.Op != wire.OpSync {
		return wire.ErrMarshalling
	}
	if req.Op != wire.OpSync {
		t.zxid++
	}
	switch {
	case live == nil && (c.Session != 0 || req.Op == wire.OpCloseSession):
		return wire.ErrSessionExpired
	case req.Op == wire.OpSync:
		t.txn.Reply = wire.AppendString(t.txn.Reply, req.Path)
	case req.Op == wire.OpCloseSession:
		t.endSession(c.Session)
	case req.Op == wire.OpMulti:
		t.multi(c, req.Ops)
	default:
		return t.write(c, &req, c.czxidFor(0))
	}
	return wire.OK
}
