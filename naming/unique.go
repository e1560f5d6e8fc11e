package naming

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/recipes"
)

// Unique reserves a name that it has never given before and never will again, even
// after Release. The prefix "worker" gives names like worker-0000000042, whose
// numbers come from a [Sequence] of that prefix.
//
// A lone call takes two writes. In a run of calls less than a second apart, each
// draws the next one's number along with its own name, and so takes one. Numbers
// may therefore be skipped, and are not in the order of different clients' calls.
func (d *Directory) Unique(ctx context.Context, prefix string, data []byte) (string, error) {
	if _, err := child(d.path, prefix); err != nil {
		return "", errs.Wrap("unique", d.path, err)
	}
	numbers := NewSequence(d.client, wire.JoinPath(wire.JoinPath(d.path, numbersDir), prefix))
	n, inRun := d.spares.take(prefix)
	for ; ; n = 0 {
		var err error
		if n == 0 {
			if n, err = numbers.Next(ctx); err != nil {
				return "", err
			}
		}
		name, next := fmt.Sprintf("%s-%010d", prefix, n), int64(0)
		err = d.run(ctx, "unique", name, func(s *client.Session, path string) error {
			ops := []client.Op{client.CreateOp(path, data, client.Parents)}
			if inRun {
				ops = append(ops, numbers.drawOp())
			}
			// Nobody else may make this name, so it is its own receipt.
			return recipes.Settle(ctx, func(ctx context.Context) error {
				results, err := s.Txn(ctx, ops...)
				if err == nil && inRun {
					next, _ = numbers.drawn(ctx, s, results[1].Stat) // without it, the next call draws its own
				}
				return err
			}, func(ctx context.Context) (bool, error) {
				_, exists, err := s.Exists(ctx, path)
				return exists, err
			})
		})
		if err == nil {
			d.spares.put(prefix, next)
			return name, nil
		} else if !errors.Is(err, ErrTaken) && !errors.Is(err, ErrNotFound) { // or the sequence was deleted
			return "", err
		}
	}
}

const (
	spareLife = time.Second
	maxSpares = 64
)

// spares is what the latest calls of Unique have left for the next, oldest first.
type spares struct {
	mu   sync.Mutex
	list []spare
}

type spare struct {
	prefix string
	number int64 // 0 if the call drew none
	left   time.Time
}

func (s *spares) take(prefix string) (number int64, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.list) > 0 && time.Since(s.list[0].left) >= spareLife {
		s.list = s.list[1:]
	}
	i := slices.IndexFunc(s.list, func(p spare) bool { return p.prefix == prefix })
	if i < 0 {
		return 0, false
	}
	number = s.list[i].number
	s.list = slices.Delete(s.list, i, i+1)
	return number, true
}

func (s *spares) put(prefix string, number int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.list) == maxSpares {
		s.list = s.list[1:]
	}
	s.list = append(s.list, spare{prefix, number, time.Now()})
}
