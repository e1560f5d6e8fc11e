package web_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

func TestANodesLife(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.want(404, "GET /v1/nodes/a", "").has(`"error":"NoNode"`, "/a")
		s.want(404, "HEAD /v1/nodes/a", "")
		s.want(201, "POST /v1/nodes/a", "\x00\xff").has(`"path":"/a"`, `"czxid":"1"`)
		s.want(409, "POST /v1/nodes/a", "").has("NodeExists")
		s.want(200, "GET /v1/nodes/a", "").is("\x00\xff")
		s.want(200, "GET /v1/nodes/a?format=json&sync", "").has(`"data":"AP8="`, `"dataLength":2`)
		s.want(200, "PUT /v1/nodes/a", "").has(`"version":1`)
		s.want(200, "GET /v1/nodes/a", "", "Accept: application/json").has(`"data":""`)
		s.want(200, "GET /v1/children/a", "").has(`"children":[]`)
		if got := s.want(201, "POST /v1/nodes/a/x%20%3F%25%C3%A9", "").has("/a/x ?%é").Get("Location"); got != "/v1/nodes/a/x%20%3F%25%C3%A9" {
			t.Errorf("Location is %s", got)
		}
		s.want(201, "POST /v1/nodes/a/?sequential", "").has(`"/a/0000000001"`)
		s.want(200, "GET /v1/children/a", "").has(`["0000000001","x ?%é"]`)
		s.want(200, "GET /v1/children/", "").has(`["a","zookeeper"]`)
		if h := s.want(200, "HEAD /v1/nodes/a", ""); h.Get("Paddock-Num-Children") != "2" || h.Get("Paddock-Version") != "1" {
			t.Errorf("the headers are %v", h.Header)
		}
		s.want(409, "DELETE /v1/nodes/a", "").has("NotEmpty")
		s.want(204, "DELETE /v1/nodes/a/0000000001", "")
		s.want(404, "DELETE /v1/nodes/a/0000000001", "")
	})
}

func TestContainerAndTTLNodesGoAway(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.want(201, "POST /v1/nodes/p/container?container&parents", "")
		s.want(201, "POST /v1/nodes/q/ttl?ttl=1s&parents", "")
		s.want(201, "POST /v1/nodes/p/container/child", "")
		s.want(204, "DELETE /v1/nodes/p/container/child", "")
		s.want(201, "POST /v1/nodes/p/ttl-?ttl=1s&sequential", "")
		s.want(201, "POST /v1/nodes/p/lasts?ttl=1h", "")
		time.Sleep(3 * time.Minute)
		s.want(200, "GET /v1/children/p", "").has(`["lasts"]`)
		s.want(200, "GET /v1/children/q", "").has(`[]`)
	})
}

func TestParents(t *testing.T) {
	run(t, 3, func(t *testing.T, s *site) {
		s.want(404, "POST /v1/nodes/a/b/c", "")
		var creating sync.WaitGroup
		for i := range 12 {
			creating.Go(func() { s.on(1+i%3).want(201, "POST /v1/nodes/a/b/c/n-?parents&sequential", "") })
		}
		creating.Wait()
		s.want(200, "GET /v1/children/a/b/c?sync", "").has(`"numChildren":12`)

		s.want(201, "POST /v1/nodes/own/key?parents&acl=auth::cdrwa", "", asAnn)
		s.want(403, "DELETE /v1/nodes/own/key", "", asBob)
		s.want(403, "POST /v1/nodes/x/y?parents&acl=world:anyone:r", "", asAnn)
		s.want(413, "POST /v1/nodes"+strings.Repeat("/x", 4000)+"?parents", "")
		s.want(404, "HEAD /v1/nodes/x", "") // neither failure left a parent behind
	})
}

func TestIfMatchIsNotFooledByANodeMadeAgain(t *testing.T) {
	run(t, 3, func(t *testing.T, s *site) {
		old := s.want(201, "POST /v1/nodes/a", "first")
		oldACL := s.want(200, "GET /v1/acl/a", "")
		s.want(204, "DELETE /v1/nodes/a", "", old.ifMatch())
		fresh := s.want(201, "POST /v1/nodes/a", "second")

		s.want(412, "PUT /v1/nodes/a", "stale", old.ifMatch()).has("BadVersion")
		s.want(412, "DELETE /v1/nodes/a", "", old.ifMatch())
		s.want(412, "PUT /v1/acl/a", `{"acl":["world:anyone:r"]}`, oldACL.ifMatch())
		for _, op := range []string{"set", "check", "delete"} {
			s.want(412, "POST /v1/transaction", fmt.Sprintf(`[{"op":"check","path":"/"},{"op":%q,"path":"/a","etag":%q}]`, op, old.Get("ETag"))).has(`"op":1`)
		}
		s.on(2).want(200, "GET /v1/nodes/a?sync", "").is("second")

		s.want(200, "PUT /v1/nodes/a", "third", fresh.ifMatch())
		s.want(412, "PUT /v1/nodes/a", "stale", fresh.ifMatch())
		s.want(200, "PUT /v1/nodes/a", "fourth", "If-Match: *")
		s.Restart() // the conditions are in the log
		s.on(3).want(200, "GET /v1/nodes/a?format=json&sync", "").has(`"version":2`)
	})
}

func TestCompareAndSwapLosesNoUpdate(t *testing.T) {
	run(t, 3, func(t *testing.T, s *site) {
		s.want(201, "POST /v1/nodes/n", "0")
		var adding sync.WaitGroup
		for i := range 15 {
			adding.Go(func() {
				for member, status := s.on(1+i%3), 412; status == 412; {
					read := member.want(200, "GET /v1/nodes/n?sync", "")
					n, _ := strconv.Atoi(read.body)
					status = member.try("PUT /v1/nodes/n", strconv.Itoa(n+1), read.ifMatch()).status
				}
			})
		}
		adding.Wait()
		s.want(200, "GET /v1/nodes/n?sync", "").is("15")
	})
}

func TestTransactions(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.want(200, "POST /v1/transaction", `[]`).has(`"results":[]`)
		s.want(200, "POST /v1/transaction", `[
			{"op":"create","path":"/a","container":true},
			{"op":"create","path":"/a/n-","sequential":true,"ephemeral":true,"data":"AP8="},
			{"op":"set","path":"/a","text":"é","version":0},
			{"op":"check","path":"/a","version":1}]`, s.session("10s")).has(`"/a/n-0000000000"`, `"etag":"\"3v1\""`, `{"path":"/a"}]`)
		s.want(200, "GET /v1/nodes/a/n-0000000000", "").is("\x00\xff")
		s.want(409, "POST /v1/transaction", `[{"op":"set","path":"/a"},{"op":"delete","path":"/a"},{"op":"check","path":"/b"}]`).has("NotEmpty", `"op":1`)
		s.want(200, "GET /v1/nodes/a", "").is("é")
	})
}

func TestACLs(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.want(201, "POST /v1/nodes/a?acl=auth::cdrwa", "private", asAnn)
		for _, line := range []string{"GET /v1/nodes/a", "HEAD /v1/nodes/a", "PUT /v1/nodes/a", "POST /v1/nodes/a/b", "GET /v1/children/a", "GET /v1/acl/a", "GET /v1/watch/a"} {
			if s.want(401, line, "").Get("WWW-Authenticate") == "" {
				t.Errorf("%s does not ask for credentials", line)
			}
			s.want(403, line, "", asBob)
		}
		s.want(200, "GET /v1/nodes/a", "", asSuper).is("private")
		read := s.want(200, "GET /v1/acl/a", "", asAnn).has(`"digest:ann:`, `=:cdrwa"`)
		s.want(400, "PUT /v1/acl/a", `{"acl":[]}`, asAnn).has("InvalidACL")
		s.want(204, "PUT /v1/acl/a", `{"acl":["auth::a","world:anyone:r"]}`, asAnn, read.ifMatch())
		s.want(412, "PUT /v1/acl/a", `{"acl":["auth::a"]}`, asAnn, read.ifMatch())
		s.want(200, "GET /v1/acl/a", "").has(`["digest:ann:x:a","world:anyone:r"]`)
		s.want(401, "GET /v1/nodes/a", "", "Authorization: Bearer x").has("AuthFailed")
	})
}

func TestBadRequestsAreRefusedByNameAndChangeNothing(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		before := s.want(201, "POST /v1/nodes/a", "").Get("Paddock-Zxid")
		for _, bad := range [][4]string{ // request, body, header, part of the message
			{"POST /v1/nodes/b?ephemral", "", "", "ephemral"},
			{"POST /v1/nodes/b?ephemeral", "", "", "Paddock-Session"},
			{"POST /v1/nodes/b?sequential=maybe", "", "", "maybe"},
			{"POST /v1/nodes/b?container&ttl=1s", "", "", "at most one"},
			{"POST /v1/nodes/b?ttl=30", "", "", "such as 30s"},
			{"POST /v1/nodes/b?ttl=", "", "", "such as 30s"},
			{"POST /v1/nodes/b?acl=", "", "", "scheme:id"},
			{"POST /v1/nodes/b?a;b", "", "", "query"},
			{"POST /v1/nodes/b", "", "Paddock-Session: ", "token"},
			{"POST /v1/nodes/b/", "", "", "must not end"},
			{"POST /v1/nodes/b%00", "", "", "U+0000"},
			{"DELETE /v1/nodes/b/../a", "", "", "segment"},
			{"DELETE /v1/nodes/b/%2e%2e/a", "", "", "segment"},
			{"DELETE /v1/nodes//a", "", "", "segment"},
			{"GET /v1/nodes/a?format=html", "", "", "html"},
			{"PUT /v1/nodes/a", "", `If-Match: W/"1v0"`, "ETag"},
			{"PUT /v1/nodes/a", "", `If-Match: "1a0"`, "ETag"},
			{"PUT /v1/nodes/a", "", "If-Match: ", "ETag"},
			{"PUT /v1/nodes/a", "", "If-None-Match: *", "only condition"},
			{"PUT /v1/acl/a", `{"acl":["world:anyone:r"]} x`, "", "after"},
			{"PUT /v1/session", "", "", "token"},
			{"POST /v1/transaction", `{}`, "", "array"},
			{"POST /v1/transaction", `[{"op":"delete","path":"/a"}`, "", "JSON"},
			{"POST /v1/transaction", `[{"op":"delete","path":"/a","revision":3}]`, "", "revision"},
			{"POST /v1/transaction", `[{"op":"delete","path":"/a"},{}]`, "", `"op":1`},
			{"POST /v1/transaction", `[{"op":"set","path":"/a","ephemeral":true}]`, "", "does not take"},
			{"POST /v1/transaction", `[{"op":"set","path":"/a","text":"","data":""}]`, "", "not both"},
		} {
			var headers []string
			if bad[2] != "" {
				headers = append(headers, bad[2])
			}
			s.want(400, bad[0], bad[1], headers...).has(`"error":"BadArguments"`, bad[3])
		}
		s.want(404, "POST /v2/nodes/b", "").has("openapi")
		if allow := s.want(405, "PATCH /v1/nodes/a", "").Get("Allow"); allow != "DELETE, GET, HEAD, POST, PUT" {
			t.Errorf("Allow is %q", allow)
		}
		s.want(200, "POST /v1/sync", "").has(`"zxid":"` + before + `"`)
	})
}
