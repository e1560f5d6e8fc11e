package tree

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
)

// fill returns a tree with n sequential children of one parent, each of 100 bytes.
func fill(n int, mode wire.CreateMode) (*Tree, *Caller) {
	tree := New()
	c := open(tree)
	tree.Apply(0, command(c, createRequest("/bench", 0)))
	req := createRequest("/bench/n-", mode)
	req.Data = make([]byte, 100)
	cmd := command(c, req)
	for range n {
		tree.Apply(0, cmd)
	}
	return tree, c
}

func forSizes(b *testing.B, f func(b *testing.B, n int), sizes ...int) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) { f(b, n) })
	}
}

func BenchmarkApply(b *testing.B) {
	const path = "/bench/n-0000000007"
	for _, tc := range []struct {
		name string
		reqs []wire.Request
	}{
		{"setData", []wire.Request{{Op: wire.OpSetData, Path: path, Data: make([]byte, 100), Version: wire.AnyVersion}}},
		{"probe", []wire.Request{{Op: wire.OpMulti, Ops: []wire.Request{{Op: wire.OpCheck, Path: path}}}}},
		{"create+delete", []wire.Request{createRequest("/bench/lock", wire.ModeEphemeral), {Op: wire.OpDelete, Path: "/bench/lock"}}},
	} {
		b.Run(tc.name, func(b *testing.B) {
			tree, c := fill(1000, wire.ModeSequential)
			c.Identities = []wire.Identity{{Scheme: "ip", ID: "127.0.0.1"}}
			var cmds [][]byte
			for _, req := range tc.reqs {
				cmds = append(cmds, command(c, req))
			}
			b.ReportAllocs()
			for b.Loop() {
				for _, cmd := range cmds {
					if code := tree.Apply(0, cmd).Err; code != wire.OK {
						b.Fatal(code)
					}
				}
			}
		})
	}
}

func BenchmarkReadReply(b *testing.B) {
	tree, c := fill(100_000, wire.ModeSequential)
	for _, req := range []wire.Request{{Op: wire.OpGetData, Path: "/bench/n-0000000007"}, {Op: wire.OpGetChildren, Path: "/bench"}} {
		b.Run(req.Op.String(), func(b *testing.B) {
			var buf []byte
			for b.Loop() {
				buf, _ = tree.AppendReadReply(buf[:0], c, &req)
			}
		})
	}
}

func BenchmarkFill(b *testing.B) {
	forSizes(b, func(b *testing.B, n int) {
		var tree *Tree
		for b.Loop() {
			tree, _ = fill(n, wire.ModeSequential)
		}
		var mem runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&mem)
		b.ReportMetric(float64(mem.HeapAlloc)/float64(tree.Counts().Nodes), "heap-B/node")
	}, 300_000, 3_000_000)
}

func BenchmarkEndSession(b *testing.B) {
	forSizes(b, func(b *testing.B, n int) {
		for b.Loop() {
			b.StopTimer()
			tree, c := fill(n, wire.ModeEphemeralSequential)
			b.StartTimer()
			tree.Apply(0, command(c, wire.Request{Op: wire.OpCloseSession}))
		}
	}, 10_000, 100_000)
}

func BenchmarkSnapshot(b *testing.B) {
	tree, _ := fill(1_000_000, wire.ModeSequential)
	b.Run("pause", func(b *testing.B) {
		for b.Loop() {
			tree.Snapshot()
		}
	})
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			if _, err := tree.Snapshot().WriteTo(io.Discard); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func BenchmarkLoad(b *testing.B) {
	tree, _ := fill(300_000, wire.ModeSequential)
	stream := encode(b, tree.Snapshot())
	for b.Loop() {
		if _, err := Read(bytes.NewReader(stream)); err != nil {
			b.Fatal(err)
		}
	}
}
