package front

import (
	"crypto/rand"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// admit reports whether the replica can serve c. From then on a Reset drops c.
// The tree and c are locked.
func (c *conn) admit() bool {
	c.admitted = !c.closed && c.front.replica.Serving()
	return c.admitted
}

// handshake opens or resumes a session, and reports whether the client was
// answered. Either goes through the log, so the answer comes from a tree that
// has all that was committed before: a member that lags neither calls a live
// session expired nor shows a client older state than it has seen.
func (c *conn) handshake(req *wire.ConnectRequest) bool {
	cfg := &c.front.cfg
	timeout := min(max(time.Duration(req.TimeoutMillis)*time.Millisecond, cfg.MinSessionTimeout), cfg.MaxSessionTimeout)
	var cmd []byte
	if req.SessionID == 0 {
		var password [wire.PasswordSize]byte
		rand.Read(password[:])
		cmd = tree.OpenCommand(timeout, password)
	} else {
		cmd = tree.ResumeCommand(req.SessionID, timeout, req.Password)
	}
	c.lock()
	admitted := c.admit()
	if admitted {
		c.hello = req
		c.propose(cmd, pending{})
	}
	c.unlock()
	return admitted && c.await(func() bool { return c.hello == nil })
}

// welcome answers the handshake once its command has applied.
func (c *conn) welcome(t *tree.Tree, res *tree.Result) {
	hello := c.hello
	c.hello = nil
	if hello.LastZxidSeen > t.Zxid() {
		c.dropLocked(nil) // the client has seen another history
		return
	}
	resp := wire.ConnectResponse{HasReadOnly: hello.HasReadOnly}
	s, live := t.Session(res.Session)
	if c.finished = !live; live {
		resp.SessionID, resp.Password, resp.TimeoutMillis = s.ID, s.Password, int32(s.Timeout.Milliseconds())
		c.join(s)
		c.front.mu.Lock()
		c.front.sessions[s.ID] = c
		c.front.mu.Unlock()
	}
	out := c.buffer()
	out.b = resp.AppendFrame(out.b)
}

// join makes c's requests those of session s. c.mu is held.
func (c *conn) join(s tree.Session) {
	c.session, c.caller = s, new(*c.caller)
	c.caller.Session, c.caller.Generation = s.ID, s.Generation
}

// touch has the session renewed.
func (c *conn) touch() {
	if f := c.front; !c.heard.Load() {
		f.mu.Lock()
		defer f.mu.Unlock()
		c.heard.Store(true)
		f.heard = append(f.heard, c)
	}
}

// evict drops the connection of a session, unless it only waits for its last reply.
func (f *Front) evict(session int64) {
	f.mu.Lock()
	c := f.sessions[session]
	f.mu.Unlock()
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.finished {
		c.dropLocked(nil)
	}
}
