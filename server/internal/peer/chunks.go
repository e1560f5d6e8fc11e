package peer

import (
	"io"
	"time"
)

const (
	chunkSize    = 256 << 10
	chunkTimeout = 3 * time.Second
)

// Chunks carries the body of a snapshot over a Conn. The reader sees io.EOF
// only after the writer's Close, so a sender that finds its own file damaged
// at the very end still stops the receiver from keeping it.
type Chunks struct {
	Conn *Conn
	rest []byte
	err  error
}

func (s *Chunks) Write(p []byte) (int, error) {
	for sent := 0; sent < len(p); sent += chunkSize {
		if err := s.send(p[sent:min(sent+chunkSize, len(p))]); err != nil {
			return sent, err
		}
	}
	return len(p), nil
}

// Close marks the end of what was written.
func (s *Chunks) Close() error { return s.send(nil) }

func (s *Chunks) send(p []byte) error {
	s.Conn.Within(chunkTimeout)
	return s.Conn.Send(&Message{Kind: Chunk, Data: p})
}

func (s *Chunks) Read(p []byte) (int, error) {
	if len(s.rest) == 0 && s.err == nil {
		s.Conn.Within(chunkTimeout)
		m, err := s.Conn.Receive()
		switch {
		case err != nil || m.Kind != Chunk:
			s.err = io.ErrUnexpectedEOF
		case len(m.Data) == 0:
			s.err = io.EOF
		default:
			s.rest = m.Data
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, s.err
}
