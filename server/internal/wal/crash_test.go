package wal

import (
	"bytes"
	"math/rand/v2"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/paddock-zk/paddock/server/internal/memfs"
)

// Each run is cut short after a few operations, often while Open repairs what the run before left.
func TestCrashesInARowLoseNothing(t *testing.T) {
	for seed := range uint64(100) {
		rng, m := rand.New(rand.NewPCG(seed, 0)), memfs.New()
		check(t, m.MkdirAll(dir))
		var kept []*pb.Entry // acknowledged, and never asked to go
		for range 40 {
			left, disk := rng.IntN(80), m
			disk.SetHook(func(memfs.Op) error {
				if left--; left < 0 {
					m = disk.Crash([]*rand.Rand{nil, rng}[rng.IntN(2)])
				}
				return nil
			})
			l, err := Open(disk, dir, Options{SegmentSize: 20000})
			for _, want := range kept {
				if err == nil {
					var got *pb.Entry
					if got, err = l.Entry(want.GetIndex()); err == nil && !bytes.Equal(got.Data, want.Data) {
						t.Fatalf("seed %d: entry %d has changed", seed, want.GetIndex())
					}
				}
			}
			for err == nil {
				if len(kept) > 8 {
					n := 1 + rng.IntN(len(kept)-1)
					kept = kept[n:]
					err = l.Delete(0, kept[0].GetIndex()-1)
					continue
				}
				_, last := l.Bounds()
				entries := batch(last+1, last+2)
				entries[0].Data = bytes.Repeat([]byte{byte(rng.Int())}, rng.IntN(9000))
				if err = l.Append(entries); err == nil {
					kept = append(kept, entries...)
				}
			}
			if m == disk {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	}
}
