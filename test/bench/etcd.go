package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/paddock-zk/paddock/test/internal/cluster"
)

// An etcdCluster runs Debian's etcd with its default settings.
type etcdCluster struct {
	layout    *cluster.Cluster // never started: it lends its ports and directories
	processes []*cluster.Process
	addrs     []string // the leader's is last
}

func startEtcd(ctx context.Context, members int) (e *etcdCluster, err error) {
	e = new(etcdCluster)
	if e.layout, err = cluster.New(cluster.Options{Size: members}); err != nil {
		return e, err
	}
	peerURL := func(m *cluster.Member) string { return fmt.Sprint("http://127.0.0.1:", m.PeerPort) }
	var peers []string
	for _, m := range e.layout.Members {
		peers = append(peers, fmt.Sprint(m.ID, "=", peerURL(m)))
	}
	for _, m := range e.layout.Members {
		cmd := exec.Command("etcd", "--name", fmt.Sprint(m.ID), "--data-dir", m.DataDir, "--initial-cluster", strings.Join(peers, ","),
			"--listen-peer-urls", peerURL(m), "--initial-advertise-peer-urls", peerURL(m),
			"--listen-client-urls", "http://"+m.Addr, "--advertise-client-urls", "http://"+m.Addr)
		cmd.Env = append(os.Environ(), "ETCD_ENABLE_V2=false")
		p, err := cluster.Spawn(cmd)
		if err != nil {
			return e, err
		}
		e.processes = append(e.processes, p)
	}
	return e, e.findLeader(ctx)
}

func (e *etcdCluster) findLeader(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	e.addrs = e.layout.Addrs()
	c, err := dialEtcd(e.addrs[0])
	if err != nil {
		return err
	}
	defer c.Close()
	for i := 0; ctx.Err() == nil; i = (i + 1) % len(e.addrs) {
		if status, err := c.Status(ctx, e.addrs[i]); err == nil && status.Leader == status.Header.MemberId {
			last := len(e.addrs) - 1
			e.addrs[i], e.addrs[last] = e.addrs[last], e.addrs[i]
			return nil
		}
		<-time.After(20 * time.Millisecond)
	}
	return ctx.Err()
}

func (e *etcdCluster) close() {
	for _, p := range e.processes {
		p.Kill()
	}
	if e.layout != nil {
		e.layout.Close()
	}
}

func dialEtcd(addr string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: []string{addr}, Logger: zap.NewNop()})
}

// onEtcd spreads workers over clients. Each has a session of its own, because
// etcd's recipes do not keep apart two users of one session.
func onEtcd(clients, workers int, work func(s *concurrency.Session, root string, worker int) step) measure {
	return func(ctx context.Context, s *site) (float64, error) {
		conns := make([]*clientv3.Client, clients)
		for i := range conns {
			c, err := dialEtcd(s.etcd.addrs[i%len(s.etcd.addrs)])
			if err != nil {
				return 0, err
			}
			defer c.Close()
			conns[i] = c
		}
		var steps []step
		for i := range workers {
			session, err := concurrency.NewSession(conns[i%clients], concurrency.WithContext(ctx))
			if err != nil {
				return 0, err
			}
			defer session.Close()
			steps = append(steps, work(session, s.root, i))
		}
		return s.rate(ctx, steps)
	}
}

func etcdLock(s *concurrency.Session, root string, _ int) step {
	mu := concurrency.NewMutex(s, root)
	return func(ctx context.Context) error { return errors.Join(mu.Lock(ctx), mu.Unlock(ctx)) }
}

func etcdOwnLock(s *concurrency.Session, root string, worker int) step {
	return etcdLock(s, fmt.Sprint(root, "/", worker), worker)
}

func etcdElection(s *concurrency.Session, root string, _ int) step {
	e := concurrency.NewElection(s, root)
	return func(ctx context.Context) error { return errors.Join(e.Campaign(ctx, "host"), e.Resign(ctx)) }
}
