package web

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// do carries out a request as the caller. For czxids, see front.Local.DoIf.
func (c *call) do(req *wire.Request, czxids ...int64) (*wire.Response, error) {
	if err := c.connect(); err != nil {
		return nil, err
	}
	resp, err := c.conn.DoIf(req, czxids)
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

func tooLarge(limit int) error {
	return failure{http.StatusRequestEntityTooLarge, invalid("the request is over the limit of %d bytes", limit)}
}

// body reads the request's body, which may have up to limit bytes.
func (c *call) body(limit int) ([]byte, error) {
	if c.r.ContentLength > int64(limit) {
		return nil, tooLarge(limit)
	}
	// Memory is charged as bytes arrive, so a client cannot claim it by a mere promise.
	var data bytes.Buffer
	for from := http.MaxBytesReader(c.ResponseWriter, c.r.Body, int64(limit)); ; c.reserved += bodyStep {
		_, err := io.CopyN(&data, from, bodyStep)
		if _, over := errors.AsType[*http.MaxBytesError](err); over {
			return nil, tooLarge(limit)
		} else if errors.Is(err, io.EOF) {
			return data.Bytes(), nil
		} else if err != nil {
			return nil, invalid("read the body: %v", err)
		} else if !c.web.bodies.TryAcquire(bodyStep) {
			return nil, fmt.Errorf("%w: too many large requests at once", wire.ErrThrottled)
		}
	}
}

// decode hands a decoder of the JSON body to read, which must consume all of it.
func (c *call) decode(read func(*json.Decoder) error) error {
	data, err := c.body(jsonGrowth * c.web.MaxFrame)
	if err != nil {
		return err
	}
	d := json.NewDecoder(bytes.NewReader(data))
	d.DisallowUnknownFields()
	if err := read(d); err != nil {
		return invalidJSON(err)
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return invalid("the body has text after its JSON value")
	}
	return nil
}

// invalidJSON gives a code to an error of package json.
func invalidJSON(err error) error {
	if _, coded := errors.AsType[wire.Code](err); coded {
		return err
	}
	return invalid("the JSON body: %v", err)
}

// decodeAs reads a JSON body into a T.
func decodeAs[T any](c *call) (v T, err error) {
	err = c.decode(func(d *json.Decoder) error { return d.Decode(&v) })
	return v, err
}

func (c *call) send(status int, contentType string, body []byte) error {
	c.Header().Set("Content-Type", contentType)
	c.Header().Set("Content-Length", strconv.Itoa(len(body)))
	c.WriteHeader(status)
	_, _ = c.paced().Write(body)
	return nil
}

func (c *call) text(body string) error {
	return c.send(http.StatusOK, "text/plain; charset=utf-8", []byte(body))
}

func (c *call) json(status int, v any) error {
	body, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return c.send(status, "application/json", append(body, '\n'))
}

func (c *call) noContent() error {
	c.WriteHeader(http.StatusNoContent)
	return nil
}

// paced returns a writer of the reply that allows any total time, as long as
// the client keeps reading.
func (c *call) paced() io.Writer { return pacedWriter{c.ResponseWriter} }

type pacedWriter struct{ w http.ResponseWriter }

func (p pacedWriter) Write(b []byte) (n int, err error) {
	for len(b) > 0 && err == nil {
		_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(stallTime)) // fails only if the write will
		var wrote int
		wrote, err = p.w.Write(b[:min(len(b), writeStep)])
		n, b = n+wrote, b[wrote:]
	}
	return n, err
}
