package wal

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"pgregory.net/rapid"

	"github.com/paddock-zk/paddock/server/internal/memfs"
)

func TestMain(m *testing.M) {
	// The command line, parsed later, can choose another seed.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func describeEntry(e *pb.Entry, term uint64, err error) string {
	return fmt.Sprintf("%d %d %d %q %d %v\n", e.GetIndex(), e.GetTerm(), e.GetType(), e.GetData(), term, err)
}

// describe returns all that a log tells about its entries and their neighbours.
func describe(l *Log) string {
	first, last := l.Bounds()
	text := fmt.Sprintln(first, last, l.Changes())
	for i := max(first, 1) - 1; i <= last+1; i++ {
		e, err := l.Entry(i)
		text += describeEntry(e, l.Term(i), err)
	}
	return text
}

// expect returns what describe should say of a log that holds entries.
func expect(entries []*pb.Entry) string {
	var first, last uint64
	var changes []uint64
	absent := describeEntry(nil, 0, raft.ErrCompacted)
	text := absent
	for _, e := range entries {
		first, last, text = entries[0].GetIndex(), e.GetIndex(), text+describeEntry(e, e.GetTerm(), nil)
		if e.GetType() != pb.EntryNormal {
			changes = append(changes, last)
		}
	}
	return fmt.Sprintln(first, last, changes) + text + absent
}

func TestAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		opts := Options{SegmentSize: rapid.Int64Range(40, 3000).Draw(t, "segment"), CacheSize: rapid.IntRange(1, 2000).Draw(t, "cache")}
		m := memfs.New()
		l := open(t, m, opts)
		var list []*pb.Entry
		somewhere := func(t *rapid.T) uint64 {
			first, last := l.Bounds()
			return rapid.Uint64Range(max(first, 1)-1, last+1).Draw(t, "index")
		}
		remove := func(t *rapid.T, from, to uint64) {
			check(t, l.Delete(from, to))
			list = slices.DeleteFunc(list, func(e *pb.Entry) bool { return from <= e.GetIndex() && e.GetIndex() <= to })
		}
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				_, last := l.Bounds()
				if last == 0 {
					last = rapid.Uint64Range(0, 1<<40).Draw(t, "start")
				}
				batch := make([]*pb.Entry, rapid.IntRange(0, 6).Draw(t, "count"))
				for i := range batch {
					batch[i] = &pb.Entry{
						Index: new(last + 1 + uint64(i)), Term: new(rapid.Uint64().Draw(t, "term")),
						Type: new(pb.EntryType(rapid.IntRange(0, 1).Draw(t, "type"))), Data: rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "data"),
					}
				}
				check(t, l.Append(batch))
				list = append(list, batch...)
			},
			"compact":  func(t *rapid.T) { remove(t, 0, somewhere(t)) },
			"conflict": func(t *rapid.T) { remove(t, somewhere(t), 1<<62) },
			"restart":  func(t *rapid.T) { check(t, l.Close()); l = open(t, m, opts) },
			"power loss": func(t *rapid.T) {
				m = m.Crash(rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)))
				l = open(t, m, opts)
			},
			"": func(t *rapid.T) {
				if got, want := describe(l), expect(list); got != want {
					t.Fatalf("the log holds\n%s\nwant\n%s", got, want)
				}
			},
		})
	})
}
