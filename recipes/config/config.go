// Package config provides a typed value that is kept in a node and read from memory.
package config

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/errs"
	"github.com/paddock-zk/paddock/internal/latest"
	"github.com/paddock-zk/paddock/recipes"
	"github.com/paddock-zk/paddock/recipes/cache"
)

var (
	// ErrInvalid means that a value does not encode or decode, or fails its check.
	ErrInvalid = errors.New("invalid value")
	// ErrClosed means that the Value has been closed.
	ErrClosed = cache.ErrClosed
)

type options[T any] struct {
	encode func(T) ([]byte, error)
	decode func([]byte) (T, error)
	check  func(T) error
}

// An Option changes how a Value is stored or checked. Its functions may be
// called from several goroutines at once.
type Option[T any] func(*options[T])

// WithCodec stores the value in another form than JSON. Decode must not modify its argument.
func WithCodec[T any](encode func(T) ([]byte, error), decode func([]byte) (T, error)) Option[T] {
	return func(o *options[T]) { o.encode, o.decode = encode, decode }
}

// WithCheck makes a value invalid, on reading and on writing, if check fails.
func WithCheck[T any](check func(T) error) Option[T] {
	return func(o *options[T]) { o.check = check }
}

// A Value is a T that is stored in a node, as JSON by default, and followed in the
// background. While the node is missing it is the fallback. While the node's data
// is invalid it is the last good value. It may be shared by goroutines.
//
// During a disconnect the last value stays, and after a reconnect or an expiry it
// catches up. Set and Update wait out both. They are applied once, or fail with
// [client.ErrUnknownOutcome] if the session ends before the client can find out;
// see [recipes.Update].
type Value[T any] struct {
	opts     options[T]
	client   *client.Client
	path     string
	fallback T
	cache    *cache.Cache
	done     chan struct{}

	mu      sync.Mutex // held to write to current
	seen    *client.Node
	current *latest.Cell[reading[T]]
}

// A reading is the last good value, and what is wrong with the node's data now.
type reading[T any] struct {
	value   T
	invalid error
	zxid    int64 // of that data
}

// New starts to follow the value at path. It does not wait; see [Value.Wait].
func New[T any](c *client.Client, path string, fallback T, opts ...Option[T]) *Value[T] {
	v := &Value[T]{
		opts: options[T]{
			encode: func(value T) ([]byte, error) { return json.Marshal(value) },
			decode: func(data []byte) (value T, err error) {
				err = json.Unmarshal(data, &value)
				return value, err
			},
			check: func(T) error { return nil },
		},
		client: c, path: path, fallback: fallback, cache: cache.NewNode(c, path),
		done: make(chan struct{}), current: latest.New(reading[T]{value: fallback}),
	}
	for _, opt := range opts {
		opt(&v.opts)
	}
	if !c.Go(func(context.Context) { v.follow() }) {
		v.follow() // the cache stops with the client
	}
	return v
}

func (v *Value[T]) follow() {
	defer close(v.done)
	for _, err := range v.cache.Observe(context.Background()) {
		v.load(err)
	}
}

// load brings the value up to date with the cache, or ends it if that has stopped.
func (v *Value[T]) load(stopped error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if stopped != nil {
		v.current.End(stopped)
		return
	}
	node := v.cache.Get(v.path)
	if v.seen != nil && v.seen.Exists == node.Exists && v.seen.Stat == node.Stat {
		return
	}
	v.seen = &node
	if !node.Exists {
		v.current.Store(reading[T]{value: v.fallback})
	} else if value, err := v.parse(node.Data); err != nil {
		v.current.Store(reading[T]{v.Get(), errs.Wrap("config", v.path, err), node.Stat.Mzxid})
	} else {
		v.current.Store(reading[T]{value: value, zxid: node.Stat.Mzxid})
	}
}

func (v *Value[T]) parse(data []byte) (T, error) {
	value, err := v.opts.decode(data)
	if err == nil {
		err = v.opts.check(value)
	}
	return value, invalid(err)
}

func invalid(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrInvalid, err)
}

// Wait waits until the node has been read for the first time, and returns [Value.Err].
func (v *Value[T]) Wait(ctx context.Context) error {
	r, err := v.current.Wait(ctx)
	return cmp.Or(err, r.invalid)
}

// Get returns the value from memory: the fallback until a good one has been read.
// Callers share the maps, slices and pointers in it, and must not modify them.
func (v *Value[T]) Get() T {
	r, _ := v.current.Load()
	return r.value
}

// Err returns nil, or why Get does not return what the node holds: [ErrInvalid]
// until the data is good again, or for good a Close, a closed client or a refusal.
func (v *Value[T]) Err() error {
	r, err := v.current.Load()
	return cmp.Or(err, r.invalid)
}

// Observe yields Get and Err once the node has been read, and after each change.
// A slow reader skips to the latest. The sequence goes on after [ErrInvalid], and
// ends with any other error, such as that of ctx.
func (v *Value[T]) Observe(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for r, err := range v.current.All(ctx) {
			if !yield(r.value, cmp.Or(err, r.invalid)) {
				return
			}
		}
	}
}

// Set stores value, whatever the node held. Get then returns it or a later one,
// unless ctx ended first.
func (v *Value[T]) Set(ctx context.Context, value T) error {
	data, err := v.format(value)
	var zxid int64
	if err == nil {
		err = v.client.Run(ctx, func(s *client.Session) (err error) {
			writes := []client.Op{client.SetOp(v.path, data, client.AnyVersion), client.CreateOp(v.path, data, client.Parents)}
			for try := 0; try == 0 || errs.Overtaken(err); try++ {
				zxid, err = recipes.Commit(ctx, s, v.path, writes[try%2])
			}
			return err
		})
	}
	if err == nil {
		v.catchUp(ctx, zxid)
	}
	return errs.Wrap("set", v.path, err)
}

// Update is like Set for what change makes of the stored value, or of the fallback
// if there is none. Change gets a copy of its own, and is called again if another
// writer came between. If it fails, or the stored value is invalid, nothing is written.
func (v *Value[T]) Update(ctx context.Context, change func(T) (T, error)) error {
	zxid, err := recipes.Update(ctx, v.client, v.path, func(old client.Node) (_ []byte, err error) {
		var value T
		if old.Exists {
			value, err = v.parse(old.Data)
		} else {
			value, err = v.copyFallback()
		}
		if err == nil {
			value, err = change(value)
		}
		if err != nil {
			return nil, err
		}
		return v.format(value)
	})
	if err == nil {
		v.catchUp(ctx, zxid)
	}
	return errs.Wrap("update", v.path, err)
}

func (v *Value[T]) copyFallback() (value T, err error) {
	data, err := v.opts.encode(v.fallback)
	if err == nil {
		value, err = v.opts.decode(data)
	}
	return value, invalid(err)
}

// format encodes a value, and checks the data as every reader will.
func (v *Value[T]) format(value T) ([]byte, error) {
	data, err := v.opts.encode(value)
	if err != nil {
		return nil, invalid(err)
	}
	_, err = v.parse(data)
	return data, err
}

// watchPatience is how long a writer waits for the watch to bring its own write.
const watchPatience = 50 * time.Millisecond

// catchUp waits until Get has the write with this zxid, or something later.
func (v *Value[T]) catchUp(ctx context.Context, zxid int64) {
	brief, cancel := context.WithTimeout(ctx, watchPatience)
	defer cancel()
	for r, err := range v.current.All(brief) {
		if err == nil && r.zxid >= zxid {
			return
		}
	}
	// The node may have been deleted since, which leaves no zxid. The write stands even if Refresh fails.
	if v.cache.Refresh(ctx) == nil {
		v.load(nil)
	}
}

// Close stops following the node. It may be called again, and returns nil.
func (v *Value[T]) Close() error {
	v.cache.Close()
	<-v.done
	return nil
}
