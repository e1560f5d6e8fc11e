package front

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// Credentials say who a caller in this process acts for. The zero value is anonymous.
type Credentials struct {
	Addr    netip.AddrPort       // gives the ip identity
	Digest  string               // user:password, or paddock:<secret>
	TLS     *tls.ConnectionState // a verified client certificate gives the x509 identity
	Session Session              // optional; ephemerals need one
}

// A Session is what it takes to act for a session.
type Session struct {
	ID       int64
	Password [wire.PasswordSize]byte
	Timeout  time.Duration // as granted
}

// A Local is a connection without a socket, under the same rules as any other
// except the limit per address. It is cheap enough to make for one request, and
// is not safe for concurrent use.
//
// Its errors wrap a wire.Code: ErrThrottled if there are too many connections,
// and ErrConnectionLoss, which leaves the outcome of a write unknown, if the
// member is not serving, the context has ended or too many events are unread.
type Local struct {
	c      *conn
	stop   func() bool
	frames []byte          // taken from c but not decoded
	events []wire.Response // that came before a reply
}

// Connect returns a Local that works until ctx ends. It must be closed. Naming
// a session renews it, and does not disturb the session's other users; if it
// has ended or the password is wrong, the error is wire.ErrSessionExpired.
func (f *Front) Connect(ctx context.Context, who Credentials) (*Local, error) {
	c := f.newConn(who.Addr, nil)
	if err := f.register(c); err != nil {
		return nil, err
	}
	l := &Local{c: c, stop: context.AfterFunc(ctx, func() { c.drop(nil) })}
	if err := l.begin(who); err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Local) begin(who Credentials) error {
	c := l.c
	code := c.present(who)
	c.lock()
	if code == wire.OK && !c.authenticated() {
		code = wire.ErrAuthRequired
	} else if code == wire.OK && !c.admit() {
		code = wire.ErrConnectionLoss
	}
	c.unlock()
	if code != wire.OK || who.Session.ID == 0 || c.borrow(who.Session) {
		return code.Err()
	}
	// Only a member that has caught up may say that a session has ended.
	if _, err := l.Do(&wire.Request{Op: wire.OpSync}); err != nil || c.borrow(who.Session) {
		return err
	}
	return wire.ErrSessionExpired
}

// present gives c the identities in who.
func (c *conn) present(who Credentials) wire.Code {
	c.trustCertificate(who.TLS)
	if who.Digest == "" {
		return wire.OK
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.authenticate("digest", []byte(who.Digest))
}

// borrow lets c act for a session without resuming it.
func (c *conn) borrow(claimed Session) bool {
	s, live := c.lock().Session(claimed.ID)
	defer c.unlock()
	if !live || subtle.ConstantTimeCompare(s.Password[:], claimed.Password[:]) != 1 {
		return false
	}
	c.join(s)
	c.touch()
	return true
}

// IsSuper reports whether who is a super user or knows the ensemble's secret.
// It works while the member is not serving.
func (f *Front) IsSuper(who Credentials) bool {
	c := f.newConn(who.Addr, nil)
	return c.present(who) == wire.OK && c.isSuper()
}

// OpenSession starts a session, which lives while calls name it at least once a timeout.
func (f *Front) OpenSession(ctx context.Context, who Credentials, timeout time.Duration) (Session, error) {
	l, err := f.Connect(ctx, who)
	if err != nil {
		return Session{}, err
	}
	defer l.Close()
	if !l.c.handshake(&wire.ConnectRequest{TimeoutMillis: int32(min(max(timeout, 0), f.cfg.MaxSessionTimeout).Milliseconds())}) {
		return Session{}, wire.ErrConnectionLoss
	}
	return Session{l.c.session.ID, l.c.session.Password, l.c.session.Timeout}, nil
}

// Do carries out a request and returns the reply, or the reply's code as an
// error. A multi that fails is no error: its reply has the code of each op.
// A request above Config.MaxFrame fails with wire.ErrFrameSize.
//
// Given czxids, the ops of a write also fail with wire.ErrBadVersion unless
// their nodes have these, in order. Any may be tree.AnyCzxid.
func (l *Local) Do(req *wire.Request, czxids ...int64) (*wire.Response, error) {
	c, numbered := l.c, *req
	numbered.Xid = 1
	frame := numbered.Append(nil)
	if limit := c.front.cfg.MaxFrame; len(frame) > limit {
		return nil, fmt.Errorf("%w: %w: %d bytes, and the limit is %d", wire.ErrBadArguments, wire.ErrFrameSize, len(frame), limit)
	}
	c.mu.Lock()
	c.caller = new(*c.caller)
	c.caller.Czxids = czxids
	c.mu.Unlock()
	if c.finished || !c.submit(frame, c.front.now()) {
		return nil, wire.ErrConnectionLoss
	}
	for {
		resp, err := l.receive(req.Op)
		if err == nil && resp.Xid == wire.XidEvent {
			l.events = append(l.events, *resp)
		} else if err = cmp.Or(err, resp.Err.Err()); err != nil {
			return nil, err
		} else {
			return resp, nil
		}
	}
}

// Next waits for the next event of the watches that Do has set, and returns it with the zxid of its change.
func (l *Local) Next() (wire.Event, int64, error) {
	if len(l.events) > 0 {
		resp := l.events[0]
		l.events = l.events[1:]
		return resp.Event, resp.Zxid, nil
	}
	resp, err := l.receive(wire.OpError)
	return resp.Event, resp.Zxid, err
}

// receive waits for the next frame.
func (l *Local) receive(op wire.Op) (*wire.Response, error) {
	resp := new(wire.Response)
	arrived := func() bool {
		if out := l.c.takeBuffer(); out != nil {
			l.frames = slices.Clone(out.b) // replies alias it
			out.recycle()
			l.c.charge()
		}
		return len(l.frames) > 0
	}
	if len(l.frames) == 0 && !l.c.await(arrived) {
		return resp, wire.ErrConnectionLoss
	}
	d := wire.NewDecoder(l.frames)
	err := resp.Decode(d.Buffer(), op)
	l.frames = d.Rest()
	return resp, err
}

// Close ends l and its watches, but not its session. It may be called twice.
func (l *Local) Close() {
	if l.stop != nil {
		l.stop()
		l.stop = nil
		l.c.release()
	}
}
