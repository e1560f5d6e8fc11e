package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/internal/version"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/replica"
)

// status may be asked by anyone and dials every member, so callers share a survey.
func status(c *call) error {
	s, _, _ := c.web.surveys.Do("", func() (any, error) { return c.web.survey(c.web.Replica.Context()), nil })
	return c.json(http.StatusOK, s)
}

func (w *Web) survey(ctx context.Context) admin.Status {
	reports, own := w.Replica.Survey(ctx), w.Replica.Status()
	var furthest uint64
	for _, r := range reports {
		furthest = max(furthest, r.Status.Applied)
	}
	s := admin.Status{ID: own.ID, Leader: own.Leader, Version: version.String(), Members: []admin.Member{}}
	for _, r := range reports {
		s.Members = append(s.Members, describeMember(r, furthest))
	}
	slices.SortFunc(s.Members, func(a, b admin.Member) int { return a.ID - b.ID })
	return s
}

func describeMember(r replica.Report, furthest uint64) admin.Member {
	m := admin.Member{ID: r.Member.ID, Client: r.Member.Client, Voter: !r.Member.Observer, Tree: admin.TreeUnknown}
	if r.Member.Host != "" {
		m.Line, m.Peer = r.Member.String(), r.Member.PeerAddr()
	}
	if r.Err != nil {
		m.Role, m.Error = admin.Unreachable, r.Err.Error()
		return m
	}
	m.Role, m.Term, m.Zxid, m.Lag = r.Status.Role, r.Status.Term, r.Status.Zxid, int64(furthest-r.Status.Applied)
	m.Digest = fmt.Sprintf("%016x", r.Status.Digest)
	if r.Agrees != nil && *r.Agrees {
		m.Tree = admin.TreeAgrees
	} else if r.Agrees != nil {
		m.Tree = admin.TreeDiffers
	}
	return m
}

func addMember(c *call) error {
	body, err := decodeAs[admin.Joining](c)
	if err != nil {
		return err
	}
	m, err := member.ParseLine(body.Line)
	if err != nil {
		return invalid("%v", err)
	}
	return c.reconfigure(replica.Change{Join: []member.Member{m}})
}

func removeMember(c *call) error {
	id, err := strconv.Atoi(c.r.PathValue("id"))
	members := c.web.Replica.Status().Members
	if err != nil || len(members) > 0 && !slices.ContainsFunc(members, func(m member.Member) bool { return m.ID == id }) {
		return invalid("there is no member %q", c.r.PathValue("id"))
	}
	return c.reconfigure(replica.Change{Leave: []int{id}})
}

func (c *call) reconfigure(change replica.Change) error {
	change.FromVersion = wire.AnyVersion
	if err := c.web.Replica.Reconfigure(c.r.Context(), change); err != nil {
		return err
	}
	return c.json(http.StatusOK, c.web.survey(c.r.Context()))
}

func handOver(c *call) error {
	body, err := decodeAs[admin.HandOver](c)
	if err != nil {
		return err
	}
	if err := c.web.Replica.Transfer(c.r.Context(), body.ID); err != nil {
		return err
	}
	// Once this member has synced, it knows the new leader.
	if _, err := c.sync(); err != nil {
		return err
	}
	return c.json(http.StatusOK, c.web.survey(c.r.Context()))
}

func backup(c *call) error {
	c.Header().Set("Content-Type", bytesType)
	err := c.web.Replica.Backup(c.r.Context(), c)
	if err != nil && c.started {
		panic(http.ErrAbortHandler) // breaks the connection, so that half a backup does not pass for a whole one
	} else if err != nil {
		return errNotServing
	}
	return nil
}
