package compat

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/internal/wire/wiretest"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

const clients = 3

// A transcript holds all that each client received during one step, in order.
type transcript [clients][]wire.Response

// A side is the clients of one of the two servers under comparison.
type side struct {
	addrs    []string
	conns    [clients]*raw.Conn
	sessions []int64         // in order of creation
	times    map[int64]int64 // the time of each zxid
	began    int64
	heard    transcript
}

func newSide(addrs []string) *side {
	return &side{addrs: addrs, times: map[int64]int64{}, began: time.Now().UnixMilli()}
}

// connect gives a client a new connection to the given member, with its old
// session or a new one.
func (s *side) connect(ctx context.Context, client, member int, resume bool) error {
	session := raw.Session{Timeout: 10 * time.Minute}
	if old := s.conns[client]; old != nil {
		old.Close()
		if resume {
			session = old.Session
		}
	}
	c, err := raw.Dial(ctx, s.addrs[member%len(s.addrs)], session)
	if err != nil {
		return err
	}
	if !resume {
		s.sessions = append(s.sessions, c.Session.ID)
	}
	c.Patience = testkit.Patience
	s.conns[client] = c
	return nil
}

// exchange sends reqs in one write and records everything up to the last reply.
func (s *side) exchange(client int, reqs ...wire.Request) error {
	c := s.conns[client]
	reqs = slices.Clone(reqs)
	for i := range reqs {
		c.Send(&reqs[i])
	}
	if err := c.Flush(); err != nil {
		return err
	}
	for len(reqs) > 0 {
		var resp wire.Response
		if err := c.Recv(&resp); err != nil {
			return fmt.Errorf("no reply to %s: %w", describe(reqs[0]), err)
		}
		// This finds spare bytes and null strings, which some clients cannot take.
		frame := bytes.Clone(c.Frame())
		if !bytes.Equal(wiretest.AppendResponse(nil, &resp)[4:], frame) {
			return fmt.Errorf("%s is not encoded exactly: %x", describe(resp), frame)
		}
		if err := raw.Decode(frame, &resp); err != nil { // so that it keeps its own bytes
			return err
		}
		if resp.Xid != wire.XidEvent {
			if resp.Xid != reqs[0].Xid {
				return fmt.Errorf("%s came in place of the reply to %s", describe(resp), describe(reqs[0]))
			}
			reqs = reqs[1:]
		}
		s.heard[client] = append(s.heard[client], resp)
	}
	return nil
}

// settle brings every member up to date and collects all notifications.
func (s *side) settle() error {
	for client := range clients {
		if err := s.exchange(client, raw.Sync()); err != nil {
			return err
		}
	}
	return nil
}

// take returns what was heard since the last call, with times and session ids
// made comparable and unordered lists sorted.
func (s *side) take() (transcript, error) {
	heard := s.heard
	s.heard = transcript{}
	for _, resps := range heard {
		for resp := range walk(resps) {
			slices.Sort(resp.Children)
			slices.SortFunc(resp.Identities, func(a, b wire.Identity) int {
				return cmp.Or(cmp.Compare(a.Scheme, b.Scheme), cmp.Compare(a.ID, b.ID))
			})
			sortExpansions(resp.ACL)
			stat := &resp.Stat
			if i := slices.Index(s.sessions, stat.EphemeralOwner); i >= 0 {
				stat.EphemeralOwner = int64(i + 1)
			}
			if err := cmp.Or(s.clearTime(&stat.Ctime, stat.Czxid), s.clearTime(&stat.Mtime, stat.Mzxid)); err != nil {
				return heard, err
			}
		}
	}
	return heard, nil
}

// sortExpansions sorts each run of entries that one "auth" entry may have become.
func sortExpansions(acl []wire.ACL) {
	for len(acl) > 0 {
		n := 1
		for n < len(acl) && acl[n].Perms == acl[0].Perms && acl[n].Scheme == "digest" && acl[0].Scheme == "digest" {
			n++
		}
		slices.SortFunc(acl[:n], func(a, b wire.ACL) int { return cmp.Compare(a.ID, b.ID) })
		acl = acl[n:]
	}
}

// clearTime zeroes a time if it lies within the run and is the only one seen with its zxid.
func (s *side) clearTime(millis *int64, zxid int64) error {
	if zxid == 0 {
		return nil
	}
	if first, ok := s.times[zxid]; ok && first != *millis {
		return fmt.Errorf("zxid %#x has the times %d and %d", zxid, first, *millis)
	}
	const clockSlack = 1000
	if now := time.Now().UnixMilli(); *millis < s.began-clockSlack || *millis > now+clockSlack {
		return fmt.Errorf("zxid %#x has the time %d, outside the run (%d to %d)", zxid, *millis, s.began, now)
	}
	s.times[zxid], *millis = *millis, 0
	return nil
}

// end closes every session, so that none expires during a later run.
func (s *side) end() {
	for _, c := range s.conns {
		if c != nil {
			_ = c.End() // after a mismatch the connection may be in any state
		}
	}
}
