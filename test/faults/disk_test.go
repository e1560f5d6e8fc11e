package faults

import (
	"fmt"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// The kernel refuses the write that passes RLIMIT_FSIZE part of the way through,
// as it does on a full disk. Unlike a small file system, that needs no privilege.
func TestAProcessOutOfDiskStopsAndLosesNothing(t *testing.T) {
	cramped := true
	c := cluster.StartT(t, cluster.Options{Wrap: func(_ int, argv []string) []string {
		if cramped {
			return append([]string{"prlimit", fmt.Sprint("--fsize=", 2*mib)}, argv...)
		}
		return argv
	}})
	m, data := c.Members[0], strings.Repeat("x", 30*kib)
	stored := 0
	for conn := dial(t, m); ; stored++ {
		if _, err := conn.Do(raw.Create(fmt.Sprint("/n", stored), []byte(data), wire.ModePersistent)); err != nil {
			break
		} else if stored*len(data) > 2*mib {
			t.Fatal("more was acknowledged than the disk holds")
		}
	}
	eventually(t, func() error {
		if m.Running() {
			return fmt.Errorf("%v still runs", m)
		}
		return nil
	})
	if log := m.Log(); stored == 0 || !strings.Contains(log, ".wal: file too large") || strings.Contains(log, "panic") {
		t.Fatalf("after %d writes, the server did not stop with the file's name and the cause", stored)
	}

	cramped = false
	testkit.Must(t, c.Start(testkit.Bounded(t)))
	conn := dial(t, m)
	for i := range stored {
		if got := do(t, conn, raw.Get(fmt.Sprint("/n", i))); string(got.Data) != data {
			t.Errorf("node %d came back with %d other bytes", i, len(got.Data))
		}
	}
	do(t, conn, raw.Create("/after", []byte(data), wire.ModePersistent))
}
