package web_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/server/servertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// Values of the Authorization header.
const (
	asSuper = "Authorization: Basic c3VwZXI6dGVzdA==" // super:test
	asAnn   = "Authorization: Basic YW5uOnB3"         // ann:pw
	asBob   = "Authorization: Basic Ym9iOnB3"         // bob:pw
)

// A site is the HTTP port of one in-memory member.
type site struct {
	*servertest.Server
	t    *testing.T
	addr string
	http *http.Client
}

// run runs a test on fake time, against the first of some members.
func run(t *testing.T, members int, test func(*testing.T, *site), opts ...servertest.Option) {
	synctest.Test(t, func(t *testing.T) { test(t, start(t, members, opts...)) })
}

func start(t *testing.T, members int, opts ...servertest.Option) *site {
	opts = append([]servertest.Option{func(c *server.Config) {
		host := fmt.Sprint("member", c.ID)
		c.HTTPAddr, c.HTTPHosts, c.SuperDigest = host+":8080", []string{host}, "super:D/InIHSb7yEEbrWz8b9l71RjZJU="
	}}, opts...)
	s := &site{t: t}
	if members == 1 {
		s.Server = servertest.Start(t, opts...)
	} else {
		s.Server = servertest.StartEnsemble(t, members, opts...)
	}
	s.http = &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) { return s.Dial(ctx, addr) },
	}}
	t.Cleanup(s.http.CloseIdleConnections)
	return s.on(1)
}

// on returns the site of another member.
func (s *site) on(id int) *site {
	return &site{Server: s.Server, t: s.t, addr: fmt.Sprintf("member%d:8080", id), http: s.http}
}

func (s *site) admin() admin.Client {
	return admin.Client{Addr: s.addr, Auth: "super:test", HTTP: s.http}
}

// open sends a request such as "GET /v1/sync", with header lines.
func (s *site) open(line, body string, headers ...string) (*http.Response, error) {
	method, target, _ := strings.Cut(line, " ")
	req, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.addr+target, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if req.Header.Add(name, value); name == "Host" {
			req.Host = value
		}
	}
	return s.http.Do(req)
}

type reply struct {
	t *testing.T
	http.Header
	status int
	body   string
}

func (s *site) try(line, body string, headers ...string) reply {
	s.t.Helper()
	resp, err := s.open(line, body, headers...)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return reply{s.t, resp.Header, resp.StatusCode, string(text)}
}

// want sends a request, and fails the test unless the reply has this status.
func (s *site) want(status int, line, body string, headers ...string) reply {
	s.t.Helper()
	r := s.try(line, body, headers...)
	if r.status != status {
		s.t.Fatalf("%.100s %q = %d %.200s, want %d", line, headers, r.status, r.body, status)
	}
	return r
}

// has checks that the body holds each of parts.
func (r reply) has(parts ...string) reply {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.body, part) {
			r.t.Errorf("the reply lacks %s:\n%s", part, r.body)
		}
	}
	return r
}

func (r reply) is(body string) {
	r.t.Helper()
	if r.body != body {
		r.t.Errorf("the reply is %q, want %q", r.body, body)
	}
}

func (r reply) ifMatch() string { return "If-Match: " + r.Get("ETag") }

// session opens a session and returns the header that names it.
func (s *site) session(timeout string) string {
	s.t.Helper()
	var opened struct{ Token string }
	if err := json.Unmarshal([]byte(s.want(201, "POST /v1/session?timeout="+timeout, "").body), &opened); err != nil {
		s.t.Fatal(err)
	}
	return "Paddock-Session: " + opened.Token
}

// watch returns a function that gives the type and path of the next event, or "end".
func (s *site) watch(target string, headers ...string) (next func() string) {
	s.t.Helper()
	resp, err := s.open("GET /v1/watch"+target, "", headers...)
	if err != nil || resp.StatusCode != http.StatusOK {
		s.t.Fatal(resp, err)
	}
	s.t.Cleanup(func() { resp.Body.Close() })
	lines := bufio.NewScanner(resp.Body)
	return func() string {
		for lines.Scan() {
			var e struct{ Type, Path string }
			if data, ok := strings.CutPrefix(lines.Text(), "data: "); ok && json.Unmarshal([]byte(data), &e) == nil {
				return e.Type + " " + e.Path
			}
		}
		return "end"
	}
}

// raw opens a connection and sends text on it.
func (s *site) raw(text string) net.Conn {
	s.t.Helper()
	c, err := s.Dial(s.t.Context(), s.addr)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { c.Close() })
	_, _ = io.WriteString(c, text) // the server may have refused it already
	return c
}

func expect(t *testing.T, next func() string, events ...string) {
	t.Helper()
	for _, want := range events {
		if got := next(); got != want {
			t.Fatalf("the next event is %q, want %q", got, want)
		}
	}
}
