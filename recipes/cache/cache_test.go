package cache

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/sdktest"
)

func TestMain(m *testing.M) { sdktest.Main(m) }

// A model writes to the server, and remembers the data of each node.
type model struct {
	t      *testing.T
	client *client.Client
	data   map[string]string
}

func newModel(t *testing.T, e *sdktest.Env) *model { return &model{t, e.Client(), map[string]string{}} }

// put writes a node, and its missing parents.
func (m *model) put(p, data string) {
	op := client.SetOp(p, []byte(data), client.AnyVersion)
	if _, exists := m.data[p]; !exists {
		op = client.CreateOp(p, []byte(data))
		if _, exists := m.data[path.Dir(p)]; !exists && path.Dir(p) != "/" {
			m.put(path.Dir(p), "")
		}
	}
	sdktest.Is(m.t, m.client.Batch(m.t.Context(), op)[0].Err, nil)
	m.data[p] = data
}

func (m *model) remove(p string) {
	sdktest.Is(m.t, m.client.DeleteAll(m.t.Context(), p), nil)
	maps.DeleteFunc(m.data, func(other, _ string) bool { return below(other, p) })
}

func below(p, root string) bool { return p == root || p != "/" && below(path.Dir(p), root) }

// compare returns how nodes differ from what a cache of /r with this scope should have.
func (m *model) compare(sc scope, nodes map[string]client.Node) error {
	got, want := map[string]string{}, maps.Clone(m.data)
	for p, node := range nodes {
		got[p] = string(node.Data)
	}
	maps.DeleteFunc(want, func(p, _ string) bool {
		return ![]bool{nodeScope: p == "/r", childrenScope: path.Dir(p) == "/r", treeScope: below(p, "/r")}[sc]
	})
	if !maps.Equal(got, want) {
		return fmt.Errorf("the cache has %v, want %v", got, want)
	}
	return nil
}

func (m *model) await(e *sdktest.Env, c *Cache) {
	m.t.Helper()
	e.Eventually(func() error { return m.compare(c.scope, c.Snapshot()) })
}

func forEachScope(t *testing.T, test func(t *testing.T, sc scope)) {
	for sc, name := range []string{nodeScope: "node", childrenScope: "children", treeScope: "tree"} {
		t.Run(name, func(t *testing.T) { test(t, scope(sc)) })
	}
}

// replay builds a copy of c from its changes, checks that they follow from one
// another, and returns a way to read the copy.
func replay(t *testing.T, c *Cache) func() map[string]client.Node {
	var mu sync.Mutex
	var wg sync.WaitGroup
	nodes := map[string]client.Node{}
	t.Cleanup(wg.Wait)
	wg.Go(func() {
		for changes, err := range c.Observe(t.Context()) {
			if err != nil && t.Context().Err() == nil {
				t.Error(err)
			}
			mu.Lock()
			for _, ch := range changes {
				if !same(ch.Old, nodes[ch.Path]) || same(ch.Old, ch.New) || ch.New.Exists && ch.New.Stat.Mzxid < ch.Old.Stat.Mzxid {
					t.Errorf("%+v does not follow from %+v", ch, nodes[ch.Path])
				}
				if nodes[ch.Path] = ch.New; !ch.New.Exists {
					delete(nodes, ch.Path)
				}
			}
			for p := range nodes {
				if c.scope == treeScope && p != c.root && !nodes[path.Dir(p)].Exists {
					t.Errorf("%s has no parent", p)
				}
			}
			mu.Unlock()
		}
	})
	return func() map[string]client.Node {
		mu.Lock()
		defer mu.Unlock()
		return maps.Clone(nodes)
	}
}

func TestConvergesAfterRandomChangesAndFaults(t *testing.T) {
	forEachScope(t, func(t *testing.T, sc scope) {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
				sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
					rng, m, cl := rand.New(rand.NewPCG(seed, 0)), newModel(t, e), e.Client()
					c := start(cl, "/r", sc)
					copied := replay(t, c)
					for range 8 {
						fault := rng.IntN(4)
						if fault > 1 {
							e.Link(cl).Partition()
						}
						for i := range 25 {
							p := []string{"/r", "/r", "/r", "/rest"}[rng.IntN(4)]
							for range rng.IntN(4) {
								p += "/" + []string{"a", "a-", "b"}[rng.IntN(3)]
							}
							if rng.IntN(4) == 0 {
								m.remove(p)
							} else {
								m.put(p, fmt.Sprint(rng.Int()))
							}
							if fault == 1 && i == 20 {
								e.Link(cl).Cut()
							}
						}
						switch fault {
						case 2:
							e.Link(cl).Cut()
						case 3:
							e.Expire(cl)
						}
						e.Link(cl).Heal()
						m.await(e, c)
						e.Eventually(func() error { return m.compare(sc, copied()) })
					}
				})
			})
		}
	})
}

func TestConvergesWithAFaultAtEveryStep(t *testing.T) {
	forEachScope(t, func(t *testing.T, sc scope) {
		sdktest.AtEveryStep(t, func(t *testing.T, s *sdktest.Step) {
			m, cl := newModel(t, s.Env), s.Client()
			m.put("/r/a/x", "1")
			ctx := s.Arm(cl)
			c := start(cl, "/r", sc)
			if err := c.Wait(ctx); err == nil {
				sdktest.Is(t, m.compare(sc, c.Snapshot()), nil)
			} else {
				sdktest.Is(t, err, context.Canceled)
			}
			m.remove("/r")
			m.await(s.Env, c)
			m.put("/r/b", "2")
			if err := c.Refresh(ctx); err == nil {
				sdktest.Is(t, m.compare(sc, c.Snapshot()), nil)
			} else {
				sdktest.Is(t, err, context.Canceled)
			}
			m.await(s.Env, c)
			sdktest.Is(t, c.Err(), nil)
		})
	})
}

func TestAChangeAtEveryStepOfTheLoadIsSeen(t *testing.T) {
	forEachScope(t, func(t *testing.T, sc scope) {
		for n := range []int{nodeScope: 3, childrenScope: 3, treeScope: 6}[sc] {
			t.Run(fmt.Sprint(n+1), func(t *testing.T) {
				sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
					m, cl := newModel(t, e), e.Client()
					m.put("/r/a/x", "old")
					reached, resume := make(chan struct{}), make(chan struct{})
					e.Link(cl).BeforeReply(n+1, func() {
						close(reached)
						<-resume
					})
					c := start(cl, "/r", sc)
					<-reached
					m.remove("/r")
					m.put("/r/a/y", "new")
					m.put("/r/b", "new")
					m.put("/r", "new")
					close(resume)
					m.await(e, c)
				})
			})
		}
	})
}

// The parent is read as missing, and the child, a moment later, as there.
func TestAChildNeverComesWithoutItsParent(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		m := newModel(t, e)
		m.put("/r/a/x", "1")
		c := NewTree(e.Client(), "/r")
		m.await(e, c)
		c.Close()
		c.apply([]entry{{path: "/r/a"}, {"/r/a/x", client.Node{Exists: true, Data: []byte("2")}}})
		if c.Len() != 1 || len(c.children) != 0 {
			t.Errorf("the cache has %v, and the index %v", c.Snapshot(), c.children)
		}
	})
}

func TestASlowReaderGetsTheNetChangeAndHoldsUpNobody(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		m := newModel(t, e)
		m.put("/r/kept", "first")
		c := NewChildren(e.Client(), "/r")
		next, stop := iter.Pull2(c.Observe(t.Context()))
		defer stop()
		_, err, _ := next()
		sdktest.Is(t, err, nil)
		for i := range 5 {
			m.put("/r/kept", fmt.Sprint(i))
			m.put("/r/brief", "")
			m.await(e, c)
			m.remove("/r/brief")
			m.await(e, c)
		}
		changes, err, _ := next()
		if len(changes) != 1 || string(changes[0].Old.Data) != "first" || string(changes[0].New.Data) != "4" {
			t.Errorf("got %+v, %v; want one change, from first to 4", changes, err)
		}
		if paths := c.Children("/r"); !slices.Equal(paths, []string{"/r/kept"}) || c.Get("/r/brief").Exists {
			t.Errorf("the children are %q", paths)
		}
	})
}

// ZooKeeper 3.8 has one kind of watch per connection and path.
func TestCachesOfOnePathShareAClient(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		m, cl := newModel(t, e), e.Client()
		caches := []*Cache{NewTree(cl, "/r"), NewChildren(cl, "/r"), NewNode(cl, "/r")}
		for i := range caches {
			m.put("/r/a", fmt.Sprint(i))
			m.put("/r", fmt.Sprint(i))
			for _, c := range caches[i:] {
				m.await(e, c)
			}
			caches[i].Close()
		}
	})
}

func TestUnreadableNodesAreLeftOut(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		m, ctx := newModel(t, e), t.Context()
		m.put("/r/secret/x", "1")
		c := NewTree(e.Client(), "/r")
		m.await(e, c)
		_, err := m.client.SetACL(ctx, "/r/secret", []client.ACL{client.WorldACL(client.PermAll &^ client.PermRead)}, client.AnyVersion)
		sdktest.Is(t, err, nil)
		sdktest.Is(t, c.Refresh(ctx), nil)
		m.put("/r/secret/y", "2")
		m.put("/r/open", "3")
		maps.DeleteFunc(m.data, func(p, _ string) bool { return below(p, "/r/secret") })
		m.await(e, c)
		for _, sc := range []scope{nodeScope, childrenScope, treeScope} {
			sdktest.Is(t, start(m.client, "/r/secret", sc).Wait(ctx), client.ErrNoAuth)
		}
	})
}

func TestTheRootCanBeCached(t *testing.T) {
	sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
		m := newModel(t, e)
		tree, children := NewTree(m.client, "/"), NewChildren(m.client, "/")
		sdktest.Is(t, errors.Join(tree.Wait(t.Context()), children.Wait(t.Context())), nil)
		m.data["/"] = ""
		m.put("/", "root")
		m.put("/a/b", "")
		e.Eventually(func() error {
			if tree.Len() != 3 || children.Len() != 1 || !slices.Equal(tree.Children("/"), []string{"/a"}) {
				return fmt.Errorf("the tree has %v, and the children are %v", tree.Snapshot(), children.Snapshot())
			}
			return nil
		})
	})
}

func TestRefreshOnAServerThatIsBehindCatchesUp(t *testing.T) {
	sdktest.Simulate(t, 3, func(t *testing.T, e *sdktest.Env) {
		leader := e.Server.Leader()
		behind := leader%3 + 1
		m, c := &model{t, e.ClientOn(leader), map[string]string{}}, NewTree(e.ClientOn(behind), "/r")
		sdktest.Is(t, c.Wait(t.Context()), nil)
		e.Server.Isolate(behind)
		m.put("/r/a", "1")
		time.AfterFunc(time.Second, func() { e.Server.Rejoin(behind) })
		sdktest.Is(t, c.Refresh(t.Context()), nil)
		sdktest.Is(t, m.compare(treeScope, c.Snapshot()), nil)
	})
}

func TestEndsSayWhy(t *testing.T) {
	forEachScope(t, func(t *testing.T, sc scope) {
		sdktest.Run(t, func(t *testing.T, e *sdktest.Env) {
			m, cl, ctx := newModel(t, e), e.Client(), t.Context()
			m.put("/r/a", "1")
			sdktest.Is(t, start(cl, "r/", sc).Wait(ctx), client.ErrInvalidPath)
			closed, orphaned := start(cl, "/r", sc), start(cl, "/r", sc)
			sdktest.Is(t, errors.Join(closed.Wait(ctx), orphaned.Wait(ctx)), nil)

			e.Link(cl).Partition()
			var last error
			for _, last = range closed.Observe(ctx) {
				closed.Close()
			}
			sdktest.Is(t, last, ErrClosed)
			sdktest.Is(t, closed.Refresh(ctx), ErrClosed)
			sdktest.Is(t, m.compare(sc, closed.Snapshot()), nil)

			e.Link(cl).Heal()
			cl.Close()
			sdktest.Is(t, orphaned.Err(), client.ErrClosed)
			sdktest.Is(t, start(cl, "/r", sc).Wait(ctx), client.ErrClosed)
		})
	})
}

// fill makes n nodes of 100 bytes below /r, spread over this many parents.
func fill(t testing.TB, c *client.Client, n, parents int) {
	ops := []client.Op{client.CreateOp("/r", nil)}
	for i := range n {
		p := fmt.Sprintf("/r/%d/%d", i%parents, i)
		if i < parents {
			p = fmt.Sprint("/r/", i)
		}
		ops = append(ops, client.CreateOp(p, make([]byte, 100)))
	}
	for chunk := range slices.Chunk(ops, 500) {
		_, err := c.Txn(t.Context(), chunk...)
		sdktest.Is(t, err, nil)
	}
}

func TestLoadingIsPipelinedAndAChangeCostsOneRead(t *testing.T) {
	sdktest.Simulate(t, 1, func(t *testing.T, e *sdktest.Env) {
		const trip = 10 * time.Millisecond
		writer, cl := e.Client(), e.Client()
		fill(t, writer, 5000, 50)
		e.Link(cl).SetDelay(trip)
		began, c := time.Now(), NewTree(cl, "/r")
		sdktest.Is(t, c.Wait(t.Context()), nil)
		trips, sent := time.Since(began)/trip, len(e.Link(cl).Requests())
		if c.Len() != 5001 || trips > 20 || sent > 5060 {
			t.Errorf("loaded %d nodes in %d round trips and %d requests", c.Len(), trips, sent)
		}
		for _, err := range c.Observe(t.Context()) {
			sdktest.Is(t, err, nil)
			if !c.Get("/r/7/57").Exists {
				break
			}
			sdktest.Is(t, writer.Delete(t.Context(), "/r/7/57", client.AnyVersion), nil)
		}
		if more := len(e.Link(cl).Requests()) - sent; more != 1 {
			t.Errorf("one change cost %d requests", more)
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	for _, size := range []struct{ nodes, parents int }{{10_000, 100}, {100_000, 100}, {100_000, 100_000}} {
		b.Run(fmt.Sprintf("nodes=%d/top=%d", size.nodes, size.parents), func(b *testing.B) {
			cl, stop := sdktest.Connect()
			defer stop()
			fill(b, cl, size.nodes, size.parents)
			for b.Loop() {
				c := NewTree(cl, "/r")
				sdktest.Is(b, c.Wait(b.Context()), nil)
				c.Close()
			}
		})
	}
}
