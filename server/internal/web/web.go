// Package web is a server's HTTP port: REST, administration, metrics and the
// dashboard. Every call on znodes goes through package front, so it meets the
// same ACLs and limits as the wire protocol. openapi.yaml describes the calls.
package web

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/front"
	"github.com/paddock-zk/paddock/server/internal/replica"
)

// Config holds a Web's settings. Fields mean what their namesakes in
// server.Config do, and the caller fills in the defaults.
type Config struct {
	Front     *front.Front
	Replica   *replica.Replica
	SyncTimes SyncTimes
	Logger    *slog.Logger

	Hosts               []string
	Pprof               bool
	MaxFrame            int
	MaxConnections      int
	MaxConnectionsPerIP int
}

// A Web answers the HTTP requests of one member. It is safe for concurrent use.
type Web struct {
	Config
	mux     http.ServeMux
	origins http.CrossOriginProtection
	bodies  *semaphore.Weighted // bytes for large request bodies
	replies *semaphore.Weighted // bytes for large replies to reads
	surveys singleflight.Group
	metrics func() http.Handler // made on first use, to keep starting quick
}

// A route is one method of a resource.
type route struct {
	serve  func(*call) error
	params string // the query parameters that it takes, separated by spaces
}

// A resource has routes by method.
type resource map[string]route

// New returns a Web for a member.
func New(cfg Config) *Web {
	w := &Web{Config: cfg, bodies: semaphore.NewWeighted(maxTotalBodies), replies: semaphore.NewWeighted(maxTotalReplies)}
	w.metrics = sync.OnceValue(w.newMetrics)
	for pattern, methods := range resources(cfg.Pprof) {
		w.mux.HandleFunc(pattern, func(rw http.ResponseWriter, r *http.Request) {
			c := &call{web: w, ResponseWriter: rw, r: r}
			defer c.release()
			if err := c.dispatch(methods); err != nil {
				c.fail(err)
			}
		})
	}
	return w
}

func resources(pprof bool) map[string]resource {
	all := map[string]resource{
		"/v1/nodes/{path...}": {
			"POST":   {create, "sequential ephemeral container ttl parents acl"},
			"GET":    {getData, "format sync"},
			"HEAD":   {exists, "sync"},
			"PUT":    {serve: setData},
			"DELETE": {serve: deleteNode},
		},
		"/v1/children/{path...}": {"GET": {getChildren, "sync"}},
		"/v1/acl/{path...}":      {"GET": {getACL, "sync"}, "PUT": {serve: setACL}},
		"/v1/watch/{path...}":    {"GET": {watch, "recursive"}},
		"/v1/transaction":        {"POST": {serve: transact}},
		"/v1/sync":               {"POST": {serve: catchUp}},
		"/v1/session":            {"POST": {openSession, "timeout"}, "PUT": {serve: heartbeat}, "DELETE": {serve: closeSession}},
		"/v1/sessions":           {"GET": {serve: listSessions}},
		"/v1/status":             {"GET": {serve: status}},
		"/v1/stats":              {"GET": {serve: stats}},

		"/v1/admin/members":      {"POST": {serve: superOnly(addMember)}},
		"/v1/admin/members/{id}": {"DELETE": {serve: superOnly(removeMember)}},
		"/v1/admin/leader":       {"POST": {serve: superOnly(handOver)}},
		"/v1/admin/backup":       {"GET": {serve: superOnly(backup)}},

		"/healthz": readable(healthy),
		"/readyz":  readable(ready),
		"/metrics": readable(metrics),
		"/":        readable(static),
	}
	if pprof {
		all["/debug/pprof/{name...}"] = resource{"GET": {superOnly(profile), "seconds debug"}}
	}
	return all
}

func readable(serve func(*call) error) resource {
	return resource{"GET": {serve: serve}, "HEAD": {serve: serve}}
}

// ServeHTTP implements http.Handler.
func (w *Web) ServeHTTP(rw http.ResponseWriter, r *http.Request) {
	protect(rw.Header())
	if err := w.screen(r); err != nil {
		(&call{ResponseWriter: rw, r: r}).fail(err)
		return
	}
	w.mux.ServeHTTP(rw, r)
}

var errNoSuchCall = failure{http.StatusNotFound, fmt.Errorf("%w: no such call; /openapi.yaml lists them", wire.ErrUnimplemented)}

// dispatch runs the route for the request's method. A parameter that the API
// does not know is an error: a misspelt "ephemeral" must not make a lasting node.
func (c *call) dispatch(methods resource) (err error) {
	route, ok := methods[c.r.Method]
	if !ok && c.r.Pattern == "/" && c.r.URL.Path != "/" {
		return errNoSuchCall
	} else if !ok {
		allowed := strings.Join(slices.Sorted(maps.Keys(methods)), ", ")
		c.Header().Set("Allow", allowed)
		return failure{http.StatusMethodNotAllowed, fmt.Errorf("%w: the method must be one of %s", wire.ErrUnimplemented, allowed)}
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return invalid("the query: %v", err)
	}
	for name := range c.query {
		if strings.HasPrefix(c.r.Pattern, "/v1/") && !slices.Contains(strings.Fields(route.params), name) {
			return invalid("unknown parameter %q; this call takes [%s]", name, route.params)
		}
	}
	return route.serve(c)
}

func healthy(c *call) error {
	if c.web.Replica.Context().Err() != nil {
		return failure{http.StatusServiceUnavailable, errors.New("the server has stopped")}
	}
	return c.text("ok\n")
}

func ready(c *call) error {
	if !c.web.Replica.Serving() {
		return errNotServing
	}
	return c.text("ok\n")
}
