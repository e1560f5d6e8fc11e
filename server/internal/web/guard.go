package web

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
)

// protect sets the headers that keep a browser from running a reply as a page
// or a script, and from handing it to another site.
func protect(h http.Header) {
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'; sandbox")
}

// screen refuses requests that a page from another site may have made, and
// paths that http.ServeMux would redirect to a different node.
func (w *Web) screen(r *http.Request) error {
	if host := (&url.URL{Host: r.Host}).Hostname(); !w.answersTo(host) {
		return forbidden("the host name %q is not this server's: add it to admin.allowedHosts (HTTPHosts)", host)
	}
	// The library lets reads pass, yet their status and timing would tell of the
	// data. So all are judged as writes, except a link to the dashboard.
	judged := *r
	if r.URL.Path != "/" {
		judged.Method = http.MethodPost
	}
	if err := w.origins.Check(&judged); err != nil {
		return forbidden("%v", err)
	}
	if path := r.URL.Path; !strings.HasPrefix(path, "/") || strings.Contains(path, "//") ||
		strings.Contains(path+"/", "/./") || strings.Contains(path+"/", "/../") {
		return invalid("the path %q must start with / and have no empty, . or .. segment", path)
	}
	return nil
}

// answersTo reports whether host is beyond the reach of DNS rebinding, where a
// site points its own name at this server. Browsers always send a host.
func (w *Web) answersTo(host string) bool {
	_, notIP := netip.ParseAddr(host)
	same := func(name string) bool { return strings.EqualFold(name, strings.TrimSuffix(host, ".")) }
	return host == "" || notIP == nil || same("localhost") || slices.ContainsFunc(w.Hosts, same)
}

func forbidden(format string, args ...any) error {
	return failure{http.StatusForbidden, fmt.Errorf("%w: %s", wire.ErrNoAuth, fmt.Sprintf(format, args...))}
}

// superOnly keeps a call for administrators.
func superOnly(serve func(*call) error) func(*call) error {
	return func(c *call) error {
		if !c.isSuper() {
			return fmt.Errorf("%w: this call needs the super user, or the user paddock with the server's secret", wire.ErrNoAuth)
		}
		return serve(c)
	}
}
