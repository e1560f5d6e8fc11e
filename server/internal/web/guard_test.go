package web_test

import (
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/server"
)

func TestOtherSitesCanNeitherWriteNorRead(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.want(201, "POST /v1/nodes/a", "kept")
		for _, header := range []string{
			"Sec-Fetch-Site: cross-site", "Sec-Fetch-Site: same-site", "Origin: http://other.example", "Origin: null", "Origin: http://member1:9",
			"Host: rebound.example:8080", "Host: localhost.example", "Host: 127.0.0.1.example",
		} {
			for _, line := range []string{"POST /v1/nodes/b", "PUT /v1/nodes/a", "DELETE /v1/nodes/a", "OPTIONS /v1/nodes/a", "GET /v1/nodes/a", "GET /v1/watch/a", "GET /metrics"} {
				s.want(403, line, "", header)
			}
		}
		for _, header := range []string{"Sec-Fetch-Site: same-origin", "Sec-Fetch-Site: none", "Origin: http://member1:8080", "Host: LocalHost.:1", "Host: [::1]:8080", "Host: 127.0.0.1"} {
			s.want(200, "GET /v1/nodes/a", "", header).is("kept")
		}
		s.want(200, "GET /", "", "Sec-Fetch-Site: cross-site") // a link to the dashboard
		s.want(403, "GET /", "", "Host: rebound.example").has("admin.allowedHosts")
	})
}

func TestDataIsNeverServedAsAPage(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.want(201, "POST /v1/nodes/page.html", "<!doctype html><p>", "Content-Type: text/html")
		h := s.want(200, "GET /v1/nodes/page.html", "", "Accept: text/html")
		if h.Get("Content-Type") != "application/octet-stream" || h.Get("X-Content-Type-Options") != "nosniff" || !strings.Contains(h.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("the headers are %v", h.Header)
		}
	})
}

func TestRequiredAuthenticationHoldsOverHTTP(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		for _, line := range []string{"GET /v1/children/", "POST /v1/session", "GET /v1/sessions", "GET /v1/watch/"} {
			s.want(401, line, "")
		}
		s.want(200, "GET /v1/children/", "", asAnn)
	}, func(c *server.Config) { c.RequireAuth = []string{"digest"} })
}

func TestMonitoringNeedsNoIdentityAndNamesNoNodeSessionOrClient(t *testing.T) {
	run(t, 3, func(t *testing.T, s *site) {
		c := s.ClientOn(t, []int{1}, client.WithDigestAuth("ann", "pw"))
		if _, err := c.Create(t.Context(), "/payroll", []byte("salaries"), client.Ephemeral); err != nil {
			t.Fatal(err)
		}
		expect(t, s.watch("/payroll", asAnn), "ready /payroll")
		ip, _, _ := net.SplitHostPort(s.raw("").LocalAddr().String())
		s.want(200, "GET /v1/sessions", "", asSuper).has(ip)
		for _, line := range []string{"GET /metrics", "GET /v1/status", "GET /v1/stats"} {
			private := regexp.MustCompile(`(?i)payroll|salaries|\bann\b|session\W?id|session=|` + regexp.QuoteMeta(ip))
			if found := private.FindString(s.want(200, line, "").body); found != "" {
				t.Errorf("%s reveals %q", line, found)
			}
		}
	}, func(c *server.Config) { c.RequireAuth = []string{"digest"} })
}

func TestLargeBodiesAreRefused(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.want(201, "POST /v1/nodes/a", strings.Repeat("x", 99_000))
		s.want(413, "PUT /v1/nodes/a", strings.Repeat("x", 100_000)) // the frame has more than the body
		s.want(413, "PUT /v1/nodes/a", strings.Repeat("x", 100_001))
		s.want(413, "POST /v1/transaction", strings.Repeat(" ", 200_001))
		s.want(431, "GET /v1/nodes/"+strings.Repeat("x", 50_000), "")
		const put = "PUT /v1/nodes/a HTTP/1.1\r\nHost: member1\r\nConnection: close\r\n"
		for request, want := range map[string]string{
			put + "Content-Length: 99999999999\r\n\r\n":                                                        " 413 ",
			put + "Transfer-Encoding: chunked\r\n\r\n20000\r\n" + strings.Repeat("x", 1<<17) + "\r\n0\r\n\r\n": " 413 ",
			put + "Content-Length: 9\r\n\r\nhalf":                                                              " 400 ",
		} {
			if reply, _ := io.ReadAll(s.raw(request)); !strings.Contains(string(reply), want) {
				t.Errorf("%.90q got %q, want%s", request, reply, want)
			}
		}
		s.want(200, "GET /v1/nodes/a?format=json", "").has(`"version":0`)
	}, func(c *server.Config) { c.MaxFrame = 100_000 })
}

func TestSilentAndSurplusConnectionsAreClosed(t *testing.T) {
	for _, limit := range []func(*server.Config){
		func(c *server.Config) { c.MaxConnections = 2 },
		func(c *server.Config) { c.MaxConnectionsPerIP = 2 },
	} {
		run(t, 1, func(t *testing.T, s *site) {
			silent := []io.Reader{s.raw(""), s.raw("GET / HT")}
			synctest.Wait()
			surplus := s.raw("GET /healthz HTTP/1.0\r\n\r\n")
			_ = surplus.SetDeadline(time.Now().Add(time.Second))
			if reply, err := io.ReadAll(surplus); len(reply) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
				t.Errorf("a third connection got %q, %v", reply, err)
			}
			began := time.Now()
			if _, _ = io.ReadAll(io.MultiReader(silent...)); time.Since(began) > 11*time.Second {
				t.Errorf("silent connections lasted %v", time.Since(began))
			}
			synctest.Wait()
			s.want(200, "GET /healthz", "")
		}, limit)
	}
}

func TestSessionsAreLimited(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		first, _ := s.session("1m"), s.session("1m")
		s.want(429, "POST /v1/session", "")
		s.want(204, "DELETE /v1/session", "", first)
		s.want(201, "POST /v1/session?timeout=9h", "").has(`"timeoutMillis":3600000`)
	}, func(c *server.Config) { c.MaxConnections = 2 })
}

func TestAWatcherThatStopsReadingIsDropped(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.raw("GET /v1/watch/?recursive HTTP/1.1\r\nHost: member1\r\n\r\n")
		synctest.Wait()
		path := "/v1/nodes/" + strings.Repeat("x", 8000)
		s.want(201, "POST "+path, "")
		for range 200 { // more than the network holds, and none of them waits for the watcher
			s.want(200, "PUT "+path, "")
		}
		s.want(200, "GET /v1/stats", "").has(`"watches":1`)
		time.Sleep(31 * time.Second)
		s.want(200, "GET /v1/stats", "").has(`"watches":0`, `"connections":0`)
	})
}

// FuzzRequests checks that no request breaks the server or gets an answer outside the API.
func FuzzRequests(f *testing.F) {
	f.Add("POST /v1/nodes/a/b/c?parents&ttl=1h&acl=ip:::1:r", "data", "Paddock-Session: 1.00")
	f.Add("PUT /v1/nodes/a", "", `If-Match: "1v0"`)
	f.Add("PUT /v1/acl/a", `{"acl":["auth::r"]}`, asAnn)
	f.Add("GET /v1/children/%2e?sync=1", "", "Origin: x")
	f.Add("POST /v1/session?timeout=2562047h", "", "Accept: */*")
	f.Add("POST /v1/admin/members", `{"line":"server.2=a:1:2"}`, asSuper)
	f.Add("POST /v1/transaction", `[{"op":"create","path":"/a/","sequential":true},{"op":"set","path":"/a","etag":"1v0","data":"AA=="}]`, "Accept: */*")
	f.Fuzz(func(t *testing.T, line, body, header string) {
		if _, target, _ := strings.Cut(line, " "); !strings.HasPrefix(target, "/v1/") {
			t.Skip()
		}
		run(t, 1, func(t *testing.T, s *site) {
			s.want(201, "POST /v1/nodes/a", "")
			resp, err := s.open(line, body, header)
			if errors.Is(err, io.EOF) {
				t.Fatal("the server dropped the connection, as it does on a panic")
			} else if err == nil { // any other error is the client's refusal to send it
				defer resp.Body.Close()
				ours := resp.Header.Get("Cache-Control") != "" // package http refuses malformed HTTP by itself
				if status := resp.StatusCode; status == 500 || status > 501 && ours || status >= 400 && ours && resp.Header.Get("Content-Type") != "application/json" {
					t.Errorf("the reply is %s with %v", resp.Status, resp.Header)
				}
			}
			s.want(200, "POST /v1/sync", "")
		})
	})
}
