package store

import (
	"encoding/json"
	"io"
	"reflect"

	"github.com/paddock-zk/paddock/server/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/wal"
)

// The state file is one block, whose payload is a State in JSON.
const (
	stateFile  = "state"
	stateMagic = "PADDKSTA"
)

// A State says whose data directory this is, and what that member has promised.
type State struct {
	ID         int
	Standalone bool
	Birth      uint64   // tells this directory from a wiped one with the same ID
	Founders   []uint64 // the births of the ensemble's first voters; empty until joined
	MayVote    bool     // a founder, or has once caught up

	Term, Vote uint64
	LastChange uint64 // the index of the last change of membership that was applied
}

// State returns the durable state. It never waits for a write.
func (s *Store) State() State { return *s.state.Load() }

func (s *Store) loadState() error {
	return s.readFile(stateFile, stateMagic, func(name string, payload []byte, rest *io.SectionReader) error {
		if json.Unmarshal(payload, s.state.Load()) != nil || rest.Size() > 0 {
			return wal.Damaged(name, "is malformed")
		}
		return nil
	})
}

// Update durably changes the state, unless change leaves it as it is. After an
// error the file may hold either, so every later Update fails too.
func (s *Store) Update(change func(*State)) error {
	return s.stateGate.Do(func() error {
		next := s.State()
		if change(&next); reflect.DeepEqual(next, s.State()) {
			return nil
		}
		payload, err := json.Marshal(next)
		if err == nil {
			err = vfs.WriteAtomic(s.fs, s.path(stateFile), func(w io.Writer) error {
				_, err := w.Write(encodeBlock(stateMagic, payload))
				return err
			})
		}
		if err == nil {
			s.state.Store(&next)
		}
		return err
	})
}
