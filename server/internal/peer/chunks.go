package peer

import (
	"io"
	"slices"
)

const chunkSize = 256 << 10

// Chunks carries the body of a snapshot over a Conn. The reader sees io.EOF
// only after the writer's Close.
type Chunks struct {
	Conn *Conn
	rest []byte
	err  error
}

func (s *Chunks) Write(p []byte) (int, error) {
	for chunk := range slices.Chunk(p, chunkSize) {
		if err := s.Conn.Send(Chunk, chunk); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

// Close marks the end of what was written.
func (s *Chunks) Close() error { return s.Conn.Send(Chunk, nil) }

func (s *Chunks) Read(p []byte) (int, error) {
	if len(s.rest) == 0 && s.err == nil {
		switch kind, data, err := s.Conn.Receive(); {
		case err != nil || kind != Chunk:
			s.err = io.ErrUnexpectedEOF
		case len(data) == 0:
			s.err = io.EOF
		default:
			s.rest = data
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, s.err
}
