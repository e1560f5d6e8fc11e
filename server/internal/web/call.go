package web

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/front"
)

// A call is one request and its reply. Methods that answer return nil even if
// the client has gone, since there is nobody left to tell.
type call struct {
	http.ResponseWriter
	web   *Web
	r     *http.Request
	query url.Values

	conn     *front.Local // made on first use
	reserved int64        // of Web.bodies
	started  bool         // the reply has begun, so it is too late for an error
}

func (c *call) release() {
	if c.conn != nil {
		c.conn.Close()
	}
	if c.reserved > 0 {
		c.web.bodies.Release(c.reserved)
	}
}

func (c *call) credentials() (who front.Credentials, err error) {
	who.TLS = c.r.TLS
	who.Addr, _ = netip.ParseAddrPort(c.r.RemoteAddr) // an address that is not IP gives no identity
	if user, password, ok := c.r.BasicAuth(); ok {
		who.Digest = user + ":" + password
	} else if c.r.Header.Get("Authorization") != "" {
		return who, fmt.Errorf("%w: only Basic authorization is supported", wire.ErrAuthFailed)
	}
	if _, ok := c.r.Header[sessionHeader]; ok {
		who.Session, err = parseToken(c.r.Header.Get(sessionHeader))
	}
	return who, err
}

func (c *call) isSuper() bool {
	who, err := c.credentials()
	return err == nil && c.web.Front.IsSuper(who)
}

// connect gives c its connection to the front, if it has none yet.
func (c *call) connect() error {
	if c.conn != nil {
		return nil
	}
	who, err := c.credentials()
	if err != nil {
		return err
	}
	if c.conn, err = c.web.Front.Connect(c.r.Context(), who); errors.Is(err, wire.ErrConnectionLoss) {
		return errNotServing
	}
	return err
}

// do carries out a request as the caller. For czxids, see front.Local.Do.
func (c *call) do(req *wire.Request, czxids ...int64) (*wire.Response, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	resp, err := c.conn.Do(req, czxids...)
	switch {
	case errors.Is(err, wire.ErrFrameSize):
		return nil, failure{http.StatusRequestEntityTooLarge, err}
	case err != nil && req.Path != "":
		return nil, fmt.Errorf("%w: %s", err, req.Path)
	case err != nil:
		return nil, err
	}
	c.Header().Set("Paddock-Zxid", strconv.FormatInt(resp.Zxid, 10))
	return resp, nil
}

// path returns the znode that the URL names, which may not be valid.
func (c *call) path() string { return "/" + c.r.PathValue("path") }

func checkPath(path string) error {
	if err := wire.ValidatePath(path); err != nil {
		return invalid("%q: %v", path, err)
	}
	return nil
}

// flag reads a query parameter that is true if it has no value.
func (c *call) flag(name string) (bool, error) {
	if !c.query.Has(name) {
		return false, nil
	}
	value, err := strconv.ParseBool(cmp.Or(c.query.Get(name), "true"))
	if err != nil {
		return false, invalid("%s is %q, which is neither true nor false", name, c.query.Get(name))
	}
	return value, nil
}

func parseDuration(name, text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Millisecond {
		return 0, invalid("%s is %q, and must be a time of 1ms or more, such as 30s", name, text)
	}
	return d, nil
}
