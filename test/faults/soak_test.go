package faults

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/trial"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

var soak = flag.Duration("soak", 0, "run TestSoak for this long, at least 10m")

// TestSoak compares each member's peaks in the last quarter of the run with
// those in the second. By then the log has been compacted several times.
func TestSoak(t *testing.T) {
	if *soak == 0 {
		t.Skip("needs -soak")
	}
	c := cluster.StartT(t, cluster.Options{Size: 3, HTTP: true, Keys: keys{"snapSizeLimitInKb": "16384"}})
	record := trial.New()
	var clients []*client.Client
	for _, m := range c.Members {
		clients = append(clients, connect(t, m.Addr))
	}
	testkit.Must(t, record.Start(t.Context(), trial.Config{Clients: clients, Root: "/trial", Pace: 200 * time.Millisecond}))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var visitors errgroup.Group
	var visits int
	visitors.Go(func() error {
		for ; sleep(ctx, 50*time.Millisecond); visits++ {
			if err := visit(t.Context(), c.Members[visits%len(c.Members)], visits); err != nil {
				record.Note("visit %d: %v", visits, err)
			}
		}
		return nil
	})

	const disk, samples = "disk_bytes", 240
	history := map[string][]float64{}
	for range samples {
		sleep(ctx, *soak/samples)
		for _, m := range c.Members {
			now := metrics(t, m)
			now[disk] = float64(diskUse(t, m))
			for _, name := range []string{memory, descriptors, goroutines, disk} {
				key := fmt.Sprint(m, ", ", name)
				history[key] = append(history[key], now[name])
			}
		}
	}
	stop()
	testkit.Must(t, visitors.Wait())
	record.Finish(testkit.Bounded(t))
	testkit.Must(t, record.Check())
	awaitAgreement(t, c)

	last := metrics(t, c.Members[0])
	t.Logf("%d visits, %.0f log entries, term %.0f, rounds %v", visits, last["paddock_applied_index"], last["paddock_term"], record.Rounds())
	for key, values := range history {
		var peaks []float64
		for quarter := range slices.Chunk(values, samples/4) {
			peaks = append(peaks, slices.Max(quarter))
		}
		t.Logf("%s: peaks by quarter %.0f", key, peaks)
		if peaks[3] > 1.25*peaks[1]+5 {
			t.Errorf("%s grew from %.0f to %.0f", key, peaks[1], peaks[3])
		}
	}
}

// visit is a short-lived client that leaves a node and a watch behind. Every
// other one just hangs up, so that its session must expire.
func visit(ctx context.Context, m *cluster.Member, n int) error {
	conn, err := raw.Dial(ctx, m.Addr, raw.Session{Timeout: 4 * time.Second})
	if err != nil {
		return err
	}
	defer conn.Close()
	path := fmt.Sprint("/visitor-", n)
	_, err = conn.Do(raw.Create(path, make([]byte, 32*kib), wire.ModeEphemeral))
	if err == nil {
		_, err = conn.Do(wire.Request{Op: wire.OpAddWatch, Path: path + "/never"})
	}
	if n%2 == 0 {
		return errors.Join(err, conn.End())
	}
	return err
}
