package server

import (
	"crypto/tls"
	"fmt"
	"path/filepath"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/secret"
	"github.com/paddock-zk/paddock/server/internal/web"
)

// HTTPAddr returns the address of REST, metrics and the dashboard, or "" if that port is off.
func (s *Server) HTTPAddr() string { return address(s.http) }

func (s *Server) listenHTTP() (err error) {
	if s.http, err = s.cfg.listen("HTTP", s.cfg.HTTPAddr); err != nil {
		return fmt.Errorf("%w; HTTPAddr (--http-addr, or admin.serverPort in zoo.cfg) picks another", err)
	}
	if s.http != nil && s.cfg.HTTPTLS != nil {
		s.http = tls.NewListener(s.http, s.cfg.HTTPTLS)
	}
	return nil
}

// keepSecret gives a server that has an HTTP port but no secret one of its own,
// so that whoever can read the data directory can also administer the server.
func (c *Config) keepSecret() (err error) {
	if c.HTTPAddr == Off || !c.secret.IsZero() {
		return nil
	}
	if err := c.Host.FS.MkdirAll(c.DataDir); err != nil {
		return err
	}
	c.secret, err = secret.Private(c.Host.FS, filepath.Join(c.DataDir, admin.SecretName))
	return err
}

func (s *Server) serveHTTP() {
	c := s.cfg
	web.New(web.Config{
		Front: s.front, Replica: s.replica, SyncTimes: s.syncTimes, Logger: c.Logger, Hosts: c.HTTPHosts, Pprof: c.Pprof,
		MaxFrame: c.MaxFrame, MaxConnections: c.MaxConnections, MaxConnectionsPerIP: c.MaxConnectionsPerIP,
	}).Serve(s.http)
}
