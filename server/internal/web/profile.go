package web

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"runtime/pprof"
	"strconv"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// profile serves what `go tool pprof` asks for. Importing net/http/pprof would
// publish profiles, with no password, on the default mux of every program that
// embeds a server.
func profile(c *call) error {
	name := c.r.PathValue("name")
	if name == "profile" {
		return profileCPU(c)
	}
	p := pprof.Lookup(name)
	if p == nil {
		return failure{http.StatusNotFound, invalid("no profile %q: try profile, heap, allocs or goroutine", name)}
	}
	debug, _ := strconv.Atoi(c.query.Get("debug"))
	var out bytes.Buffer
	if err := p.WriteTo(&out, debug); err != nil {
		return err
	}
	return c.send(http.StatusOK, bytesType, out.Bytes())
}

func profileCPU(c *call) error {
	d, err := time.ParseDuration(cmp.Or(c.query.Get("seconds"), "30") + "s")
	if err != nil || d <= 0 || d > maxProfileTime {
		return invalid("seconds must be a positive number, up to %v", maxProfileTime.Seconds())
	}
	var out bytes.Buffer
	if err := pprof.StartCPUProfile(&out); err != nil {
		return fmt.Errorf("%w: %w", wire.ErrThrottled, err)
	}
	select {
	case <-time.After(d):
	case <-c.r.Context().Done():
	}
	pprof.StopCPUProfile()
	return c.send(http.StatusOK, bytesType, out.Bytes())
}
