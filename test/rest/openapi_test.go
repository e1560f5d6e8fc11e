package rest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/server"
)

// A checker sends requests, and holds them and their replies to the OpenAPI file.
type checker struct {
	t      *testing.T
	url    string
	doc    *openapi3.T
	router routers.Router
	seen   map[string]bool // by operation and status
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newChecker(t *testing.T, addr string) *checker {
	c := &checker{t: t, url: "http://" + addr, seen: map[string]bool{}}
	resp, err := http.Get(c.url + "/openapi.yaml")
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	c.doc = must(openapi3.NewLoader().LoadFromIoReader(resp.Body))
	c.router = must(legacy.NewRouter(c.doc)) // validates the file
	return c
}

var options = &openapi3filter.Options{IncludeResponseStatus: true, AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}

// call takes headers as names and values in turn. Of a stream it reads one line.
func (c *checker) call(status int, line, body string, headers ...string) (http.Header, []byte) {
	c.t.Helper()
	method, target, _ := strings.Cut(line, " ")
	req := must(http.NewRequestWithContext(c.t.Context(), method, c.url+target, strings.NewReader(body)))
	if req.Header.Set("Content-Type", "application/json"); strings.HasPrefix(target, "/v1/nodes/") {
		req.Header.Set("Content-Type", "application/octet-stream")
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	escaped := req.Clone(req.Context()) // the router would take %2F for a slash
	escaped.URL.Path = req.URL.EscapedPath()
	route, params, err := c.router.FindRoute(escaped)
	if err != nil {
		c.t.Fatalf("%s: %v", line, err)
	}
	input := &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route, Options: options}
	if err := openapi3filter.ValidateRequest(c.t.Context(), input); err != nil {
		c.t.Errorf("%s: %v", line, err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		c.t.Fatal(err)
	}
	defer resp.Body.Close()
	var reply []byte
	stream := resp.Header.Get("Content-Type") == "text/event-stream"
	if stream {
		reply = must(bufio.NewReader(resp.Body).ReadBytes('\n'))
	} else {
		reply = must(io.ReadAll(resp.Body))
	}
	if resp.StatusCode != status {
		c.t.Fatalf("%s = %d %s, want %d", line, resp.StatusCode, reply, status)
	}
	err = openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: status, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(reply)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: stream},
	})
	if err != nil {
		c.t.Errorf("%s: %v", line, err)
	}
	c.seen[fmt.Sprint(route.Operation.OperationID, " ", status)] = true
	return resp.Header, reply
}

func (c *checker) nodes() {
	created, _ := c.call(201, "POST /v1/nodes/a?acl=world:anyone:cdrwa", "data")
	c.call(201, "POST /v1/nodes/a?sequential=true&parents=true&ttl=1h", "")
	c.call(409, "POST /v1/nodes/a?container=true", "")
	c.call(200, "GET /v1/nodes/a", "")
	c.call(200, "GET /v1/nodes/a?format=json&sync=true", "")
	c.call(200, "HEAD /v1/nodes/a", "")
	c.call(200, "PUT /v1/nodes/a", "new", "If-Match", created.Get("ETag"))
	c.call(412, "PUT /v1/nodes/a", "new", "If-Match", created.Get("ETag"))
	c.call(412, "DELETE /v1/nodes/a", "", "If-Match", created.Get("ETag"))
	acl, _ := c.call(200, "GET /v1/acl/a", "")
	c.call(204, "PUT /v1/acl/a", `{"acl":["ip:127.0.0.0/8:cdrwa"]}`, "If-Match", acl.Get("ETag"))
	c.call(412, "PUT /v1/acl/a", `{"acl":["world:anyone:r"]}`, "If-Match", acl.Get("ETag"))
	c.call(200, "POST /v1/transaction", `[{"op":"create","path":"/a/b","text":"x"},{"op":"set","path":"/a","data":"AA=="},{"op":"check","path":"/a","version":2}]`)
	c.call(404, "POST /v1/transaction", `[{"op":"delete","path":"/none"}]`)
	c.call(200, "GET /v1/children/a", "")
	c.call(409, "DELETE /v1/nodes/a", "")
	c.call(204, "DELETE /v1/nodes/a%2Fb", "")
	for _, line := range []string{"POST /v1/nodes/none%2Fb", "GET /v1/nodes/none", "HEAD /v1/nodes/none", "PUT /v1/nodes/none", "DELETE /v1/nodes/none", "GET /v1/children/none", "GET /v1/acl/none"} {
		c.call(404, line, "")
	}
	_, first := c.call(200, "GET /v1/watch/a?recursive=true", "")
	var event map[string]any
	if err := json.Unmarshal(bytes.TrimPrefix(first, []byte("data: ")), &event); err != nil {
		c.t.Fatal(err)
	} else if err := c.doc.Components.Schemas["Event"].Value.VisitJSON(event); err != nil {
		c.t.Error(err)
	}
}

func (c *checker) sessions() {
	var session struct{ Token string }
	if _, reply := c.call(201, "POST /v1/session?timeout=30s", ""); json.Unmarshal(reply, &session) != nil {
		c.t.Fatalf("the session is %s", reply)
	}
	c.call(201, "POST /v1/nodes/e?ephemeral=true", "", "Paddock-Session", session.Token)
	c.call(200, "GET /v1/sessions", "")
	for _, status := range []int{204, 410} {
		c.call(status, "PUT /v1/session", "", "Paddock-Session", session.Token)
		c.call(status, "DELETE /v1/session", "", "Paddock-Session", session.Token)
	}
}

func (c *checker) administration(dataDir string) {
	req := &http.Request{Header: http.Header{}}
	user, secret, _ := strings.Cut(must(admin.ReadSecret(filepath.Join(dataDir, admin.SecretName))), ":")
	req.SetBasicAuth(user, secret)
	super := []string{"Authorization", req.Header.Get("Authorization")}

	c.call(401, "GET /v1/admin/backup", "")
	c.call(200, "GET /v1/admin/backup", "", super...)
	_, reply := c.call(200, "GET /v1/status", "")
	var status admin.Status
	if err := json.Unmarshal(reply, &status); err != nil {
		c.t.Fatal(err)
	}
	c.call(200, "POST /v1/admin/leader", fmt.Sprintf(`{"id":%d}`, status.Leader), super...)
	c.call(200, "DELETE /v1/admin/members/3", "", super...)
	c.call(200, "POST /v1/admin/members", fmt.Sprintf(`{"line":%q}`, status.Members[2].Line), super...)
}

func TestEveryCallAndReplyIsAsTheOpenAPIFileSays(t *testing.T) {
	dir := t.TempDir()
	e := must(server.StartEnsemble(t.Context(), 3, server.Config{DataDir: dir, Addr: "127.0.0.1:0", HTTPAddr: "127.0.0.1:0"}))
	defer e.Close()
	c := newChecker(t, e[0].HTTPAddr())
	c.nodes()
	c.sessions()
	c.administration(dir)
	for _, line := range []string{"POST /v1/sync", "GET /v1/stats", "GET /healthz", "GET /readyz", "GET /metrics"} {
		c.call(200, line, "")
	}
	if err := e[1:].Close(); err != nil {
		t.Fatal(err)
	}
	if resp, err := http.Post(c.url+"/v1/sync", "", nil); err == nil { // it returns when the member gives up
		resp.Body.Close()
	}
	c.call(503, "GET /readyz", "")
	c.call(200, "GET /v1/status", "")

	for _, item := range c.doc.Paths.Map() {
		for _, op := range item.Operations() {
			for status := range op.Responses.Map() {
				if status != "default" && !c.seen[op.OperationID+" "+status] {
					t.Errorf("no call of %s was answered with %s", op.OperationID, status)
				}
			}
		}
	}
}
