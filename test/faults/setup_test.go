package faults

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

type keys = map[string]string

// sleep waits for d, and reports whether ctx still lasts.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// eventually polls other processes until check passes.
func eventually(t *testing.T, check func() error) {
	t.Helper()
	ctx := testkit.Bounded(t)
	for err := check(); err != nil; err = check() {
		if !sleep(ctx, 20*time.Millisecond) {
			t.Fatalf("gave up waiting: %v", err)
		}
	}
}

// connect returns an SDK client that is closed when the test ends.
func connect(t *testing.T, servers string, opts ...client.Option) *client.Client {
	t.Helper()
	c, err := client.Connect(testkit.Bounded(t), servers, opts...)
	testkit.Must(t, err)
	t.Cleanup(func() { c.Close() })
	return c
}

// dial opens a session whose socket is closed when the test ends.
func dial(t *testing.T, m *cluster.Member) *raw.Conn {
	t.Helper()
	c, err := raw.Dial(testkit.Bounded(t), m.Addr, raw.Session{Timeout: time.Hour})
	testkit.Must(t, err)
	c.Patience = testkit.Patience
	t.Cleanup(func() { c.Close() })
	return c
}

// do sends requests that must succeed, one at a time, and returns the last reply.
func do(t *testing.T, c *raw.Conn, reqs ...wire.Request) (resp wire.Response) {
	t.Helper()
	for _, req := range reqs {
		var err error
		if resp, err = c.Do(req); err != nil {
			t.Fatalf("%s %.60s: %v", req.Op, req.Path, err)
		}
	}
	return resp
}

// Series of /metrics.
const (
	memory      = "process_resident_memory_bytes"
	descriptors = "process_open_fds"
	cpuSeconds  = "process_cpu_seconds_total"
	goroutines  = "go_goroutines"
)

// metrics returns a member's series by name.
func metrics(t *testing.T, m *cluster.Member) map[string]float64 {
	t.Helper()
	req, err := http.NewRequestWithContext(testkit.Bounded(t), http.MethodGet, "http://"+m.HTTPAddr+"/metrics", nil)
	testkit.Must(t, err)
	resp, err := http.DefaultClient.Do(req)
	testkit.Must(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	testkit.Must(t, err)
	series := map[string]float64{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) == 2 {
			series[fields[0]], err = strconv.ParseFloat(fields[1], 64)
			testkit.Must(t, err)
		}
	}
	return series
}

// awaitMetric waits until a member's series has a value.
func awaitMetric(t *testing.T, m *cluster.Member, name string, want int) {
	t.Helper()
	eventually(t, func() error {
		if got, ok := metrics(t, m)[name]; !ok || int(got) != want {
			return fmt.Errorf("%s is %v, want %d", name, got, want)
		}
		return nil
	})
}

// diskUse returns the size of a member's files.
func diskUse(t *testing.T, m *cluster.Member) (bytes int64) {
	t.Helper()
	testkit.Must(t, filepath.WalkDir(m.DataDir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			bytes += info.Size()
		} else if errors.Is(err, fs.ErrNotExist) { // compacted since the listing
			return nil
		}
		return err
	}))
	return bytes
}

// awaitAgreement waits until all members have one digest at one zxid.
func awaitAgreement(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	ctx := testkit.Bounded(t)
	eventually(t, func() error {
		status, err := admin.Client{Addr: c.Members[0].HTTPAddr}.Status(ctx)
		if err != nil {
			return err
		}
		for _, m := range status.Members {
			first := status.Members[0]
			if len(status.Members) != len(c.Members) || m.Digest == "" || m.Digest != first.Digest || m.Zxid != first.Zxid {
				return fmt.Errorf("the members do not agree: %+v", status.Members)
			}
		}
		return nil
	})
}

// pipeline sends n requests without waiting for replies, which must all be successes.
func pipeline(c *raw.Conn, n int, request func(i int) wire.Request) error {
	var sender errgroup.Group
	sender.Go(func() error { return send(c, n, request) })
	var resp wire.Response
	for answered := 0; answered < n; {
		if err := c.Recv(&resp); err != nil || resp.Err.Err() != nil {
			c.Close()
			return errors.Join(err, resp.Err.Err(), sender.Wait())
		}
		if resp.Xid != wire.XidEvent {
			answered++
		}
	}
	return sender.Wait()
}

// send sends n requests and reads nothing.
func send(c *raw.Conn, n int, request func(i int) wire.Request) error {
	for i := range n {
		req := request(i)
		if c.Send(&req); i%100 == 99 || i == n-1 || len(req.Data) > kib {
			if err := c.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}
