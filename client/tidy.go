package client

import (
	"time"

	"github.com/paddock-zk/paddock/internal/wire"
)

// tidyDelay is the longest that a delete waits for a write to travel with.
const tidyDelay = 5 * time.Millisecond

// DeleteSoon deletes an ephemeral node of the session, whose name is never used
// again, without waiting. The delete goes just ahead of the session's next write,
// so that the two share a commit and no read waits for it, or else after 5 ms.
// It is repeated after a lost connection. A node that cannot be deleted goes with the session.
func (s *Session) DeleteSoon(path string) {
	op := DeleteOp(path, AnyVersion)
	if req, err := s.client.request(&op, 0); err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.postpone(req.Path)
	}
}

// litter is the nodes that wait for DeleteSoon's delete. The session's mutex guards it.
type litter struct {
	paths []string    // as the server knows them
	timer *time.Timer // runs from the first of paths
}

func (s *Session) postpone(path string) {
	if s.litter.paths = append(s.litter.paths, path); len(s.litter.paths) == 1 {
		s.litter.timer = time.AfterFunc(tidyDelay, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.tidy()
		})
	}
}

// tidy sends the postponed deletes, if there is a connection. The caller holds s.mu.
func (s *Session) tidy() {
	if s.conn == nil || len(s.litter.paths) == 0 {
		return
	}
	for _, path := range s.litter.paths {
		k := newCall(wire.Request{Op: wire.OpDelete, Path: path, Version: AnyVersion})
		k.again = func() { s.postpone(path) }
		s.conn.send(k)
	}
	s.litter.timer.Stop()
	s.litter.paths = nil
}
