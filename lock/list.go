package lock

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/recipes"
)

// A Contender holds a lock or waits for it.
type Contender struct {
	Path    string // of its node
	Holds   bool
	Reader  bool
	Host    string // Host and PID are set if Data has the default form
	PID     int
	Data    []byte
	Since   time.Time // when it asked, by the server's clock
	Session int64
}

// List returns who holds and who waits for the mutex, read-write lock or
// semaphore at path, in order. It is for people and for Revoke: by the time it
// returns, the line may have moved.
func List(ctx context.Context, c *client.Client, path string) ([]Contender, error) {
	line, err := recipes.Line{Client: c, Path: path}.Occupants(ctx)
	contenders := make([]Contender, len(line))
	onlyReaders := true
	for i, o := range line {
		onlyReaders = onlyReaders && isReader(o.Place)
		contenders[i] = Contender{
			Path: o.Path, Holds: onlyReaders || i < sizeOf(o.Place), Reader: isReader(o.Place),
			Data: o.Data, Since: time.UnixMilli(o.Stat.Ctime), Session: o.Stat.EphemeralOwner,
		}
		if digits, host, ok := strings.Cut(string(o.Data), "@"); ok {
			if pid, err := strconv.Atoi(digits); err == nil {
				contenders[i].PID, contenders[i].Host = pid, host
			}
		}
	}
	return contenders, err
}

// Revoke asks a contender to release, as Curator's Revoker does: the request
// replaces its Data, and closes its Hold.Revoked. The holder is free to ignore
// that. A contender that has already left is no error.
func Revoke(ctx context.Context, c *client.Client, whom Contender) error {
	return recipes.Revoke(ctx, c, whom.Path)
}
