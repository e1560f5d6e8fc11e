package web

import (
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"
)

func (c *call) send(status int, contentType string, body []byte) error {
	// A write has happened by now, so only a read can still be refused.
	if size := int64(min(len(body), maxTotalReplies)); size > bodyStep && status == http.StatusOK && c.r.Method == http.MethodGet {
		if !c.web.replies.TryAcquire(size) {
			return errBusy
		}
		defer c.web.replies.Release(size)
	}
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
