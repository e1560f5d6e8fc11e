package wal

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	boltdb "github.com/hashicorp/raft-boltdb/v2"
	"pgregory.net/rapid"

	"github.com/paddock-zk/paddock/server/internal/vfs"
)

func TestMain(m *testing.M) {
	// The command line, parsed later, can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// describe returns all that a store tells about its entries and their neighbours.
func describe(t *rapid.T, s raft.LogStore) string {
	first, err := s.FirstIndex()
	check(t, err)
	last, err := s.LastIndex()
	check(t, err)
	text := fmt.Sprintln(first, last)
	for i := max(first, 1) - 1; i <= last+1; i++ {
		var e raft.Log
		err := s.GetLog(i, &e)
		text += fmt.Sprintf("%d %d %d %q %q %v %v\n", e.Index, e.Term, e.Type, e.Data, e.Extensions, e.AppendedAt.UTC(), err)
	}
	return text
}

func TestAgreesWithBolt(t *testing.T) {
	bolt, err := boltdb.New(boltdb.Options{Path: filepath.Join(t.TempDir(), "bolt"), NoSync: true})
	check(t, err)
	defer bolt.Close()
	rapid.Check(t, func(t *rapid.T) {
		check(t, bolt.DeleteRange(0, 1<<62))
		opts := Options{SegmentSize: rapid.Int64Range(40, 3000).Draw(t, "segment"), CacheSize: rapid.IntRange(1, 2000).Draw(t, "cache")}
		m := vfs.NewMem()
		l := open(t, m, opts)
		appendSome := func(t *rapid.T) {
			_, last := l.Bounds()
			if last == 0 {
				last = rapid.Uint64Range(0, 1<<40).Draw(t, "start")
			}
			batch := make([]*raft.Log, rapid.IntRange(0, 6).Draw(t, "count"))
			for i := range batch {
				batch[i] = &raft.Log{
					Index: last + 1 + uint64(i), Term: rapid.Uint64().Draw(t, "term"), Type: raft.LogType(rapid.Byte().Draw(t, "type")),
					Data:       rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "data"),
					Extensions: rapid.SliceOfN(rapid.Byte(), 0, 3).Draw(t, "extensions"),
					AppendedAt: rapid.SampledFrom([]time.Time{{}, time.Unix(1.7e9, 123)}).Draw(t, "time"),
				}
			}
			check(t, errors.Join(l.Append(batch), bolt.StoreLogs(batch)))
		}
		somewhere := func(t *rapid.T) uint64 {
			first, last := l.Bounds()
			return rapid.Uint64Range(max(first, 1)-1, last+1).Draw(t, "index")
		}
		deleteRange := func(t *rapid.T, from, to uint64) {
			check(t, errors.Join(l.DeleteRange(from, to), bolt.DeleteRange(from, to)))
		}
		t.Repeat(map[string]func(*rapid.T){
			"append":   appendSome,
			"store":    func(t *rapid.T) { appendSome(t); check(t, l.Sync()) },
			"compact":  func(t *rapid.T) { deleteRange(t, 0, somewhere(t)) },
			"conflict": func(t *rapid.T) { deleteRange(t, somewhere(t), 1<<62) },
			"restart":  func(t *rapid.T) { check(t, l.Close()); l = open(t, m, opts) },
			"power loss": func(t *rapid.T) {
				check(t, l.Sync())
				m = m.Crash(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))
				l = open(t, m, opts)
			},
			"": func(t *rapid.T) {
				if got, want := describe(t, l), describe(t, bolt); got != want {
					t.Fatalf("the log holds\n%s\nand bolt holds\n%s", got, want)
				}
			},
		})
	})
}
