package web_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/server/internal/tree"
)

func TestAdministrationNeedsTheSuperUser(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		for _, line := range []string{"GET /v1/admin/backup", "POST /v1/admin/members", "DELETE /v1/admin/members/1", "POST /v1/admin/leader", "GET /debug/pprof/heap"} {
			s.want(401, line, "")
			s.want(403, line, "", asAnn)
			s.want(403, line, "", "Authorization: Basic cGFkZG9jazo=") // paddock, with no secret
		}
		if _, err := s.admin().HandOver(t.Context(), 0); !errors.Is(err, wire.ErrUnimplemented) {
			t.Errorf("HandOver on a standalone server: %v", err)
		}
		s.want(200, "GET /debug/pprof/goroutine?debug=1", "", asSuper).has("web.profile")
		s.want(404, "GET /debug/pprof/", "", asSuper).has("heap")
	}, func(c *server.Config) { c.Pprof, c.SkipACL = true, true })
	run(t, 1, func(t *testing.T, s *site) { s.want(404, "GET /debug/pprof/heap", "", asSuper) })
}

func roles(s *admin.Status, err error) string {
	if err != nil {
		return err.Error()
	}
	var words []string
	for _, m := range s.Members {
		words = append(words, fmt.Sprintf("%d:%s", m.ID, m.Role))
	}
	return strings.Join(words, " ")
}

func TestStatusAndMembership(t *testing.T) {
	run(t, 3, func(t *testing.T, s *site) {
		ctx, c := t.Context(), s.admin()
		check := func(got, want string) {
			t.Helper()
			if got != want {
				t.Fatalf("got %s, want %s", got, want)
			}
		}
		check(roles(c.HandOver(ctx, 2)), "1:follower 2:leader 3:follower")
		s.want(201, "POST /v1/nodes/a", "")
		time.Sleep(time.Second)
		status, _ := c.Status(ctx)
		for _, m := range status.Members {
			if m.Tree != admin.TreeAgrees || m.Lag != 0 || m.Zxid == 0 || m.Digest != status.Members[0].Digest || status.Leader != 2 {
				t.Errorf("%+v in %+v", m, status)
			}
		}
		check(roles(c.RemoveMember(ctx, 9)), `BadArguments: there is no member "9"`)
		check(roles(c.RemoveMember(ctx, 3)), "1:follower 2:leader")
		check(roles(c.AddMember(ctx, status.Members[2].Line)), "1:follower 2:leader 3:follower")
		s.Stop(3)
		time.Sleep(time.Second)
		check(roles(c.Status(ctx)), "1:follower 2:leader 3:unreachable")
		s.on(2).want(200, "GET /metrics", "").has(`paddock_member_up{member="1"} 1`, `paddock_member_up{member="3"} 0`, `paddock_member_lag_entries{member="1"} 0`, "paddock_elections_total ")
	})
}

func TestBackup(t *testing.T) {
	run(t, 3, func(t *testing.T, s *site) {
		for i := range 4 {
			s.want(201, fmt.Sprint("POST /v1/nodes/n", i), strings.Repeat("x", 300_000))
		}
		var file bytes.Buffer
		if err := s.on(2).admin().Backup(t.Context(), &file); err != nil {
			t.Fatal(err)
		}
		copied, err := tree.Read(&file)
		if err != nil {
			t.Fatal(err)
		}
		s.want(200, "GET /v1/status", "").has(fmt.Sprintf("%016x", copied.Digest()))

		if err := s.admin().Backup(t.Context(), &stalling{}); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a backup that was cut short gave %v", err)
		}
	})
}

// stalling is a writer that hangs for a minute the first time.
type stalling struct{ woken bool }

func (s *stalling) Write(b []byte) (int, error) {
	if !s.woken {
		time.Sleep(time.Minute)
		s.woken = true
	}
	return len(b), nil
}

func TestMetrics(t *testing.T) {
	run(t, 1, func(t *testing.T, s *site) {
		s.want(201, "POST /v1/nodes/a?ephemeral", "", s.session("1m"))
		s.want(200, "GET /v1/nodes/a", "")
		s.want(200, "GET /v1/stats", "").has(`"reads":1,"writes":1`)
		expect(t, s.watch("/a"), "ready /a")
		page := s.want(200, "GET /metrics", "").has(`paddock_requests_total{op="getData"} 1`, `paddock_request_seconds_bucket{le="+Inf"} 4`,
			"paddock_sessions 1", "paddock_ephemeral_nodes 1", "paddock_watches 1", "paddock_log_sync_seconds_count ", "go_goroutines")
		if strings.Contains(page.body, "paddock_log_sync_seconds_count 0") {
			t.Error("no sync was timed")
		}
	})
}
