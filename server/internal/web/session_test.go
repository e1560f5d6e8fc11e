package web_test

import (
	"strings"
	"testing"
	"time"
)

func TestHeartbeatsKeepASessionOnAnyMember(t *testing.T) {
	run(t, 3, func(t *testing.T, s *site) {
		session := s.session("3s")
		s.on(2).want(201, "POST /v1/nodes/e?ephemeral", "", session)
		for i := range 6 {
			time.Sleep(2 * time.Second)
			s.on(1+i%3).want(204, "PUT /v1/session", "", session)
		}
		s.want(200, "HEAD /v1/nodes/e", "")
		s.want(410, "DELETE /v1/session", "", session[:len(session)-32]+strings.Repeat("0", 32))
		time.Sleep(4 * time.Second)
		s.want(404, "HEAD /v1/nodes/e", "")
		s.want(410, "PUT /v1/session", "", session).has("SessionExpired")
		s.want(410, "POST /v1/nodes/late", "", session)
	})
}

func TestClosingASessionDeletesItsNodes(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		session := s.session("1m")
		s.want(201, "POST /v1/nodes/e?ephemeral", "", session)
		s.want(204, "DELETE /v1/session", "", session)
		s.want(404, "HEAD /v1/nodes/e", "")
	})
}

func TestTheListOfSessionsKeepsSecrets(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.session("1m")
		s.Client(t)
		if list := s.want(200, "GET /v1/sessions", "").has(`"total":2`, `"connection"`); strings.Contains(list.body, "token") || strings.Contains(list.body, "addr") {
			t.Errorf("anyone is told %s", list.body)
		}
		s.want(200, "GET /v1/sessions", "", asSuper).has(`"addr"`)
	})
}

func TestWatches(t *testing.T) {
	run(t, 3, func(t *testing.T, s *site) {
		node, subtree := s.on(2).watch("/a"), s.on(3).watch("/a?recursive")
		s.want(201, "POST /v1/nodes/a", "")
		time.Sleep(90 * time.Second) // longer than any timeout on a request
		s.want(201, "POST /v1/nodes/a/private?acl=auth::r", "", asAnn)
		s.want(201, "POST /v1/nodes/a/b", "")
		s.want(200, "PUT /v1/nodes/a", "")
		s.want(204, "DELETE /v1/nodes/a/b", "")
		expect(t, node, "ready /a", "created /a", "children /a", "children /a", "changed /a", "children /a")
		expect(t, subtree, "ready /a", "created /a", "created /a/b", "changed /a", "deleted /a/b")
	})
}

func TestAMemberThatIsCutOffSaysSo(t *testing.T) {
	run(t, 3, func(t *testing.T, s *site) {
		session, next := s.session("1m"), s.watch("/a")
		s.want(200, "GET /readyz", "")
		s.Isolate(1)
		s.want(504, "PUT /v1/session", "", session).has("ConnectionLoss")
		expect(t, next, "ready /a", "end")
		for _, line := range []string{"GET /readyz", "GET /v1/nodes/", "POST /v1/nodes/a", "POST /v1/session", "GET /v1/admin/backup"} {
			s.want(503, line, "", asSuper)
		}
		s.want(200, "GET /healthz", "")
		s.want(200, "GET /metrics", "").has("paddock_serving 0", `paddock_role{role="looking"} 1`)
		s.want(200, "GET /v1/status", "").has("looking", "unreachable")
	})
}
