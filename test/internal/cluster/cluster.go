// Package cluster runs real server processes, paddock's or Apache ZooKeeper's,
// from one generated zoo.cfg on free loopback ports. It needs Linux.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// Kind names a server implementation.
type Kind string

// The servers that a cluster can run.
const (
	Paddock   Kind = "paddock"
	ZooKeeper Kind = "zookeeper"
)

// pollInterval is the pause between two looks at a server that is not ready.
const pollInterval = 20 * time.Millisecond

// Options describe a cluster. The zero value is one paddock server.
type Options struct {
	Kind      Kind
	Size      int  // voters; 0 means 1
	Observers int  // further members, numbered after the voters
	Secure    bool // give each member a secureClientPort
	HTTP      bool // give each member an admin.serverPort

	// Dir is where the cluster makes its own directory, which Close removes.
	// Empty means the system's temporary directory.
	Dir string
	// Keys are added to zoo.cfg and override the generated ones. Those that
	// ZooKeeper takes only as JVM properties are passed to it as such.
	Keys map[string]string
	// JVM replaces the default JVM flags, which favour a quick start and a
	// small heap over peak speed. A benchmark must set it.
	JVM []string
	// Route, if set, gives the port that member from dials to reach the peer
	// or election port of member to, so that a proxy can stand between them.
	Route func(from, to, port int) int
	// Wrap, if set, rewrites a member's command line. The wrapper must exec
	// the server, or signals will not reach it.
	Wrap func(id int, argv []string) []string
}

// A Cluster is a set of server processes. Different members may be driven
// from different goroutines.
type Cluster struct {
	Members []*Member // Members[i].ID is i+1

	opts         Options
	dir          string
	reservations []io.Closer
}

// New writes each member's configuration and starts nothing, so that the
// caller can fill the data directories first.
func New(opts Options) (*Cluster, error) {
	if opts.Kind == "" {
		opts.Kind = Paddock
	}
	opts.Size = max(opts.Size, 1)
	dir, err := os.MkdirTemp(opts.Dir, string(opts.Kind)+"-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{opts: opts, dir: dir}
	if err := c.configure(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Start makes a cluster and returns once every member serves clients.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	c, err := New(opts)
	if err != nil {
		return nil, err
	}
	if err := c.Start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, c.Logs()), c.Close())
	}
	return c, nil
}

// Start starts every member that is not running and waits until all serve.
func (c *Cluster) Start(ctx context.Context) error {
	for _, m := range c.Members {
		if !m.Running() {
			if err := m.Start(); err != nil {
				return err
			}
		}
	}
	for _, m := range c.Members {
		if err := m.Ready(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Addrs returns the members' client addresses.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, m := range c.Members {
		addrs = append(addrs, m.Addr)
	}
	return addrs
}

// ConnectString returns the client addresses, separated by commas.
func (c *Cluster) ConnectString() string { return strings.Join(c.Addrs(), ",") }

// Leader waits until exactly one member that is neither dead nor paused says
// that it leads or is standalone, and returns it.
func (c *Cluster) Leader(ctx context.Context) (*Member, error) {
	for {
		var leaders []*Member
		for _, m := range c.Members {
			if !m.Running() || m.paused.Load() {
				continue
			}
			if mode := m.Mode(ctx); mode == "leader" || mode == "standalone" {
				leaders = append(leaders, m)
			}
		}
		if len(leaders) == 1 {
			return leaders[0], nil
		}
		if err := pause(ctx); err != nil {
			return nil, fmt.Errorf("%d members claim to lead: %w", len(leaders), err)
		}
	}
}

// Logs returns the end of every member's output.
func (c *Cluster) Logs() string {
	var b strings.Builder
	for _, m := range c.Members {
		log := m.Log()
		fmt.Fprintf(&b, "--- %s ---\n%s\n", m, log[max(0, len(log)-4096):])
	}
	return b.String()
}

// Close kills every member and removes the cluster's files.
func (c *Cluster) Close() error {
	for _, m := range c.Members {
		m.Kill()
	}
	for _, r := range c.reservations {
		r.Close()
	}
	return os.RemoveAll(c.dir)
}

func pause(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(pollInterval):
		return nil
	}
}
