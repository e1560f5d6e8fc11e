package web

import (
	"cmp"
	"embed"
	"net/http"
	"path"
)

// files holds the dashboard and the OpenAPI file.
//
//go:embed static
var files embed.FS

// contentTypes does not come from package mime, whose answers vary with the machine.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
	".yaml": "text/plain; charset=utf-8",
}

// pagePolicy lets the dashboard load from this server alone, and makes the
// browser refuse any attempt to turn a string into markup.
const pagePolicy = "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func static(c *call) error {
	name := cmp.Or(c.r.URL.Path[1:], "index.html")
	body, err := files.ReadFile("static/" + name)
	if err != nil {
		return errNoSuchCall
	}
	c.Header().Set("Content-Security-Policy", pagePolicy)
	return c.send(http.StatusOK, contentTypes[path.Ext(name)], body)
}
