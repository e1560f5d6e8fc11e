package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// An event is the data of a server-sent event.
type event struct {
	Type string `json:"type"`
	Path string `json:"path"`
	Zxid int64  `json:"zxid,string"`
}

// eventBatch is how many events may share one flush.
const eventBatch = 64

// watch streams a persistent watch. The first event, ready, says that the
// watch is set. After it no change is skipped: if one would be, the stream ends.
func watch(c *call) error {
	req := &wire.Request{Op: wire.OpAddWatch, Path: c.path(), WatchType: wire.AddWatchPersistent}
	if recursive, err := c.flag("recursive"); err != nil {
		return err
	} else if recursive {
		req.WatchType = wire.AddWatchRecursive
	}
	ctx, cancel := context.WithCancel(c.r.Context())
	defer cancel()
	c.r = c.r.WithContext(ctx)
	// A watch on a node that the caller may not read would just stay silent.
	if _, err := c.read(wire.OpExists); err != nil && !errors.Is(err, wire.ErrNoNode) {
		return err
	}
	resp, err := c.do(req)
	if err != nil {
		return err
	}
	events := make(chan event, eventBatch)
	events <- event{"ready", req.Path, resp.Zxid}
	go func() {
		defer close(events)
		for e, zxid, err := c.conn.Next(); err == nil; e, zxid, err = c.conn.Next() {
			events <- event{e.Type.String(), e.Path, zxid}
		}
	}()
	c.stream(events)
	cancel()
	for range events { // until the goroutine has let go of the connection
	}
	return nil
}

// stream sends events until they end or the client stops taking them.
func (c *call) stream(events <-chan event) {
	c.Header().Set("Content-Type", "text/event-stream")
	c.Header().Set("X-Accel-Buffering", "no") // or nginx holds events back
	keepAlive := time.NewTicker(keepAliveTime)
	defer keepAlive.Stop()
	var err error
	for err == nil {
		select {
		case <-keepAlive.C:
			_, err = io.WriteString(c, ":\n\n")
		case e, ok := <-events:
			if !ok {
				return
			}
			data, _ := json.Marshal(e) // an event has only strings and a number
			_, err = fmt.Fprintf(c, "data: %s\n\n", data)
		}
		if err == nil && len(events) == 0 {
			err = http.NewResponseController(c.ResponseWriter).Flush()
		}
	}
}
