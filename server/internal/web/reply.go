package web

import (
	"encoding/json"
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
	_, _ = c.Write(body)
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

// Write allows the reply any total time, as long as the client keeps reading.
func (c *call) Write(b []byte) (n int, err error) {
	c.started = true
	for n < len(b) && err == nil {
		_ = http.NewResponseController(c.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTime)) // fails only if the write will
		var wrote int
		wrote, err = c.ResponseWriter.Write(b[n:min(len(b), n+writeStep)])
		n += wrote
	}
	return n, err
}
