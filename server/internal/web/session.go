package web

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/front"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

// sessionHeader carries a session's token: its id, a dot, and its password in
// hexadecimal. That is all there is to a session, so any member can serve it.
const sessionHeader = "Paddock-Session"

// defaultTimeout is that of the SDK.
const defaultTimeout = "15s"

func parseToken(token string) (s front.Session, err error) {
	id, digits, _ := strings.Cut(token, ".")
	password, passwordErr := hex.DecodeString(digits)
	if s.ID, err = strconv.ParseInt(id, 10, 64); err != nil || s.ID == 0 || passwordErr != nil || len(password) != len(s.Password) {
		return s, invalid("%s does not hold a token from POST /v1/session", sessionHeader)
	}
	copy(s.Password[:], password)
	return s, nil
}

// A session is an entry of the list of sessions, or with a token a new one.
type session struct {
	ID            int64  `json:"id,string"`
	Token         string `json:"token,omitempty"`
	TimeoutMillis int64  `json:"timeoutMillis"`
	Connection    *link  `json:"connection,omitempty"`
}

// A link is a session's connection to this member.
type link struct {
	Addr     string `json:"addr,omitempty"` // for administrators only
	Since    int64  `json:"since"`
	Requests uint64 `json:"requests"`
	Watches  int    `json:"watches"`
}

func (w *Web) counts() tree.Counts {
	defer w.Replica.RUnlock()
	return w.Replica.RLock().Counts()
}

func openSession(c *call) error {
	timeout, err := parseDuration("timeout", cmp.Or(c.query.Get("timeout"), defaultTimeout))
	if err != nil {
		return err
	}
	who, err := c.credentials()
	if err != nil {
		return err
	}
	// These sessions need no connection, so the limit on connections would not bound them.
	if limit := c.web.MaxConnections * max(1, len(c.web.Replica.Status().Members)); c.web.counts().Sessions >= limit {
		return fmt.Errorf("%w: there are %d sessions already", wire.ErrThrottled, limit)
	}
	who.Session = front.Session{}
	s, err := c.web.Front.OpenSession(c.r.Context(), who, timeout)
	if errors.Is(err, wire.ErrConnectionLoss) {
		return errNotServing // a session that nobody knows of is as good as none
	} else if err != nil {
		return err
	}
	return c.json(http.StatusCreated, session{ID: s.ID, Token: fmt.Sprintf("%d.%x", s.ID, s.Password), TimeoutMillis: s.Timeout.Milliseconds()})
}

// heartbeat goes through the log, so its success proves that the session was
// alive, and renewed, after the request was sent.
func heartbeat(c *call) error { return c.onSession(wire.OpSync) }

func closeSession(c *call) error { return c.onSession(wire.OpCloseSession) }

func (c *call) onSession(op wire.Op) error {
	if _, err := parseToken(c.r.Header.Get(sessionHeader)); err != nil {
		return err
	}
	if _, err := c.do(&wire.Request{Op: op}); err != nil {
		return err
	}
	return c.noContent()
}

// listSessions lists the ensemble's newest sessions.
func listSessions(c *call) error {
	if err := c.connect(); err != nil {
		return err
	}
	links, super := map[int64]*link{}, c.isSuper()
	for _, conn := range c.web.Front.Connections() {
		links[conn.Session] = &link{Since: conn.Since.UnixMilli(), Requests: conn.Received, Watches: conn.Watches}
		if super {
			links[conn.Session].Addr = conn.Addr.String()
		}
	}
	all := []session{}
	for s := range c.web.Replica.RLock().Sessions() {
		all = append(all, session{ID: s.ID, TimeoutMillis: s.Timeout.Milliseconds(), Connection: links[s.ID]})
	}
	c.web.Replica.RUnlock()
	slices.SortFunc(all, func(a, b session) int { return cmp.Compare(b.ID, a.ID) })
	return c.json(http.StatusOK, struct {
		Total    int       `json:"total"`
		Sessions []session `json:"sessions"`
	}{len(all), all[:min(len(all), maxListedSessions)]})
}
