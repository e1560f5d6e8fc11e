package web

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
)

// Serve answers HTTP/1 on l until the member stops. It then closes l and every
// connection, and waits for the calls in progress.
func (w *Web) Serve(l net.Listener) {
	ctx := w.Replica.Context()
	conns := &connections{cfg: &w.Config, perIP: map[string]int{}}
	srv := &http.Server{
		Handler: w, Protocols: new(http.Protocols), ErrorLog: log.New(errorLog{w.Logger}, "", 0),
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTime, ReadTimeout: requestTime,
		WriteTimeout: requestTime + stallTime, IdleTimeout: idleTime,
		BaseContext: func(net.Listener) context.Context { return ctx }, ConnState: conns.track,
	}
	srv.Protocols.SetHTTP1(true)
	conns.running.Go(func() {
		<-ctx.Done()
		srv.Close()
	})
	if err := srv.Serve(l); !errors.Is(err, http.ErrServerClosed) && ctx.Err() == nil {
		w.Logger.Error("the HTTP port has failed", "error", err)
	}
	conns.running.Wait()
}

// connections counts the open connections, and closes a new one that is over a limit.
type connections struct {
	cfg     *Config
	running sync.WaitGroup

	mu    sync.Mutex
	total int
	perIP map[string]int
}

func (cs *connections) track(c net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		cs.running.Add(1)
		if !cs.count(c, 1) {
			c.Close()
		}
	case http.StateClosed:
		cs.count(c, -1)
		cs.running.Done()
	}
}

// count reports whether the connections are within their limits after the change.
func (cs *connections) count(c net.Conn, change int) bool {
	ip, _, _ := net.SplitHostPort(c.RemoteAddr().String())
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.total += change
	if cs.perIP[ip] += change; cs.perIP[ip] == 0 {
		delete(cs.perIP, ip)
	}
	return cs.total <= cs.cfg.MaxConnections && (cs.cfg.MaxConnectionsPerIP == 0 || cs.perIP[ip] <= cs.cfg.MaxConnectionsPerIP)
}

// errorLog passes on what package http logs. Any port scan or TCP health check
// fails a TLS handshake, so that is no cause for a warning.
type errorLog struct{ log *slog.Logger }

func (e errorLog) Write(line []byte) (int, error) {
	text, level := strings.TrimSpace(string(line)), slog.LevelWarn
	if strings.HasPrefix(text, "http: TLS handshake error") {
		level = slog.LevelDebug
	}
	e.log.Log(context.Background(), level, "HTTP error", "error", text)
	return len(line), nil
}
