package store

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/server/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

// The state file is one block, whose payload is a key (string) and a value
// (buffer) for each key in order.
const (
	stateFile  = "state"
	stateMagic = "PADDKSTA"
)

// State is a raft.StableStore for a few small values, such as the term and the
// vote. It is safe for concurrent use, and reads never wait for a write.
type State struct {
	fs     vfs.FS
	name   string
	values atomic.Pointer[map[string][]byte] // durable; replaced, never changed
	gate   gate
}

func newState(fs vfs.FS, name string) *State {
	s := &State{fs: fs, name: name, gate: newGate()}
	s.values.Store(&map[string][]byte{})
	return s
}

func (s *State) load() error {
	f, err := s.fs.Open(s.name)
	if err != nil {
		return err
	}
	defer f.Close()
	d, rest, err := readBlock(f, s.name, stateMagic)
	if err != nil {
		return err
	}
	for values := *s.values.Load(); d.Len() > 0; {
		key := d.Text()
		values[key] = d.Buffer()
	}
	if d.Err() != nil || rest.Size() > 0 {
		return wal.Damaged(s.name, "is malformed")
	}
	return nil
}

// Get returns a key's value, or nil if it has none. It never fails.
func (s *State) Get(key []byte) ([]byte, error) {
	return slices.Clone((*s.values.Load())[string(key)]), nil
}

// GetUint64 returns the value stored by SetUint64, or 0 if the key has none.
func (s *State) GetUint64(key []byte) (uint64, error) {
	switch value := (*s.values.Load())[string(key)]; len(value) {
	case 0:
		return 0, nil
	case 8:
		return binary.BigEndian.Uint64(value), nil
	}
	return 0, fmt.Errorf("%s: the value of %q is not a number", s.name, key)
}

// SetUint64 is Set for a number.
func (s *State) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

// Set durably stores a value, unless the key has it already. After an error the
// file may hold either value, so every later Set fails too.
func (s *State) Set(key, value []byte) error {
	return s.gate.do(func() error {
		values := maps.Clone(*s.values.Load())
		if old, ok := values[string(key)]; ok && bytes.Equal(old, value) {
			return nil
		}
		values[string(key)] = slices.Clone(value)
		var payload []byte
		for _, k := range slices.Sorted(maps.Keys(values)) {
			payload = wire.AppendBuffer(wire.AppendString(payload, k), values[k])
		}
		s.gate.err = vfs.WriteAtomic(s.fs, s.name, func(w io.Writer) error {
			_, err := w.Write(encodeBlock(stateMagic, payload))
			return err
		})
		if s.gate.err == nil {
			s.values.Store(&values)
		}
		return s.gate.err
	})
}
