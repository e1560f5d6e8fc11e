package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

// rest has each worker GET or PUT a node of its own.
func rest(method string, workers, size int) measure {
	return onWire(1, func(ctx context.Context, s *site, conns []*raw.Conn) (float64, error) {
		web := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: workers}}
		defer web.CloseIdleConnections()
		var steps []step
		for i := range workers {
			node, value := fmt.Sprint(s.root, "/", i), noise(size)
			if _, err := conns[0].Do(raw.Create(node, value, wire.ModeEphemeral)); err != nil {
				return 0, err
			}
			if method == http.MethodGet {
				value = nil
			}
			url := "http://" + s.cluster.Members[i%len(s.addrs)].HTTPAddr + "/v1/nodes" + node
			steps = append(steps, func(ctx context.Context) error { return call(ctx, web, method, url, value) })
		}
		if err := each(s.cluster.Members, func(i int, _ *cluster.Member) error { return s.catchUp(ctx, i) }); err != nil {
			return 0, err
		}
		return s.rate(ctx, steps)
	})
}

// catchUp waits until a member has all that was written: opening a session does that.
func (s *site) catchUp(ctx context.Context, member int) error {
	c, err := s.dial(ctx, member)
	if err != nil {
		return err
	}
	return c.End()
}

func call(ctx context.Context, web *http.Client, method, url string, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	resp, err := web.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s", method, url, resp.Status)
	}
	_, err = io.Copy(io.Discard, resp.Body)
	return err
}

// command times one run of paddock, or of zkCli.sh, on a node with the given
// number of children. The word PATH in line stands for that node.
func command(children int, line string) measure {
	return func(ctx context.Context, s *site) (float64, error) {
		path, err := s.fixture(ctx, s.size(children))
		if err != nil {
			return 0, err
		}
		args := strings.Fields(strings.ReplaceAll(line, "PATH", path))
		program, servers := "/usr/share/zookeeper/bin/zkCli.sh", "-server"
		if s.kind == cluster.Paddock {
			program, _ = cluster.Binary() // the servers run it
			servers = "--servers"
		}
		return s.latency(ctx, 0.5, func(ctx context.Context) error {
			cmd := exec.CommandContext(ctx, program, append([]string{servers, s.addr(0)}, args...)...)
			cmd.Env = append(cmd.Environ(), "CLIENT_JVMFLAGS=-Djute.maxbuffer=16000000")
			if out, err := cmd.CombinedOutput(); err != nil {
				return fmt.Errorf("%s: %w: %.500s", cmd, err, out)
			}
			return nil
		})
	}
}
