package election

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

// ErrNoLeader means that nobody stands.
var ErrNoLeader = errors.New("no leader")

// A Candidate leads, or waits to. What others read of it may be out of date by
// the time they act; only the leader's own [Term] knows that it leads.
type Candidate struct {
	Data  []byte
	Token int64     // that its term has, or will have
	Since time.Time // when it stood, by the server's clock
}

func candidate(data []byte, stat client.Stat) Candidate {
	return Candidate{data, stat.Czxid, time.UnixMilli(stat.Ctime)}
}

// Candidates returns all who stand, the leader first.
func (e *Election) Candidates(ctx context.Context) ([]Candidate, error) {
	line, err := e.line.Occupants(ctx)
	candidates := make([]Candidate, len(line))
	for i, o := range line {
		candidates[i] = candidate(o.Data, o.Stat)
	}
	return candidates, err
}

// Leader returns who leads, or fails with [ErrNoLeader]. It sees all that was
// committed before the call.
func (e *Election) Leader(ctx context.Context) (Candidate, error) {
	for {
		places, err := e.line.List(ctx)
		if err != nil {
			return Candidate{}, err
		} else if len(places) == 0 {
			return Candidate{}, errs.Wrap("leader", e.line.Path, ErrNoLeader)
		}
		data, stat, err := e.line.Client.Get(ctx, wire.JoinPath(e.line.Path, places[0].Name))
		if err == nil {
			return candidate(data, stat), nil
		} else if !errors.Is(err, client.ErrNoNode) {
			return Candidate{}, err
		}
	}
}

// Observe yields the leader now, and whenever the leader or its data changes,
// through any outage or change of session. While nobody stands it yields a
// Candidate whose Token is 0. A slow reader skips to the latest state. The
// sequence ends with an error: that of ctx, of a closed client, or a refusal.
func (e *Election) Observe(ctx context.Context) iter.Seq2[Candidate, error] {
	return func(yield func(Candidate, error) bool) {
		last := Candidate{Token: -1}
		err := e.line.Client.Run(ctx, func(s *client.Session) error {
			// A new session's server may be behind, and show a leader that was already replaced.
			if err := s.Sync(ctx); err != nil {
				return err
			}
			for {
				now, w, err := e.watchLeader(ctx, s)
				if err != nil {
					return err
				}
				if (now.Token != last.Token || !bytes.Equal(now.Data, last.Data)) && !yield(now, nil) {
					w.Stop()
					return nil
				}
				last = now
				if _, err := w.Wait(ctx); err != nil {
					return err
				}
			}
		})
		if err != nil {
			yield(Candidate{}, err)
		}
	}
}

// watchLeader reads the leader, and watches its node alone, so that observers
// sleep while candidates come and go. With no leader it watches for one.
func (e *Election) watchLeader(ctx context.Context, s *client.Session) (Candidate, *client.Watch, error) {
	for {
		names, _, w, err := s.ChildrenW(ctx, e.line.Path)
		if errors.Is(err, client.ErrNoNode) {
			var exists bool
			if _, exists, w, err = s.ExistsW(ctx, e.line.Path); exists {
				w.Stop()
				continue
			}
		}
		places := recipes.Places(names)
		if err != nil || len(places) == 0 {
			return Candidate{}, w, err
		}
		w.Stop()
		data, stat, w, err := s.GetW(ctx, wire.JoinPath(e.line.Path, places[0].Name))
		if !errors.Is(err, client.ErrNoNode) {
			return candidate(data, stat), w, err
		}
	}
}
