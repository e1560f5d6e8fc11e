package server

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
)

// An Ensemble is several servers in one process, for trying out failover on one
// machine. Member i+1 is at index i.
type Ensemble []*Server

// StartEnsemble starts n voters on loopback and waits until all serve. Each is
// configured as cfg says, except that member i keeps its data in the
// subdirectory named i, and adds i-1 to each port that is not 0.
func StartEnsemble(ctx context.Context, n int, cfg Config) (e Ensemble, err error) {
	if n < 1 || n > 9 || len(cfg.Members) > 0 {
		return nil, errors.New("a local ensemble has 1 to 9 members, and a Config that lists none")
	}
	if cfg, err = cfg.resolve(); err != nil {
		return nil, err
	}
	if err := cfg.keepSecret(); err != nil { // one for all members
		return nil, err
	}
	// The peer ports are opened first, since every member must know them all.
	// They differ from run to run, which members allow for.
	peers := map[string]net.Listener{}
	defer func() {
		if err != nil {
			err, e = errors.Join(err, e.Close()), nil
			for _, l := range peers {
				l.Close()
			}
		}
	}()
	for id := 1; id <= n; id++ {
		l, err := cfg.listen("the other members", "127.0.0.1:0", nil)
		if err != nil {
			return nil, err
		}
		port := l.Addr().(*net.TCPAddr).Port
		peers[l.Addr().String()] = l
		cfg.Members = append(cfg.Members, Member{ID: id, Host: "127.0.0.1", PeerPort: port, ElectionPort: port ^ 1})
	}
	listen := cfg.Host.Listen
	cfg.Host.Listen = func(addr string) (net.Listener, error) {
		if l := peers[addr]; l != nil {
			return l, nil
		}
		return listen(addr)
	}
	for id := 1; id <= n; id++ {
		s, err := Start(cfg.forMember(id))
		if err != nil {
			return e, fmt.Errorf("member %d: %w", id, err)
		}
		e = append(e, s)
	}
	return e, e.ready(ctx)
}

// ready waits for every member, and fails as soon as one has stopped: the
// others might wait for it for ever.
func (e Ensemble) ready(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, s := range e {
		group.Go(func() error { return s.Ready(ctx) })
	}
	return group.Wait()
}

func (c Config) forMember(id int) Config {
	c.ID, c.Logger, c.ListenOnAllIPs = id, c.Logger.With("server", id), false
	c.DataDir, c.LogDir = filepath.Join(c.DataDir, strconv.Itoa(id)), filepath.Join(c.LogDir, strconv.Itoa(id))
	for _, addr := range []*string{&c.Addr, &c.SecureAddr, &c.HTTPAddr} {
		host, port, _ := net.SplitHostPort(*addr) // Off has no port
		if base, _ := strconv.Atoi(port); base != 0 {
			*addr = net.JoinHostPort(host, strconv.Itoa(base+id-1))
		}
	}
	return c
}

// Addr returns the ensemble's connection string.
func (e Ensemble) Addr() string {
	addrs := make([]string, len(e))
	for i, s := range e {
		addrs[i] = s.Addr()
	}
	return strings.Join(addrs, ",")
}

// Leader returns the member that leads, or nil if none does.
func (e Ensemble) Leader() *Server {
	for _, s := range e {
		if s.Status().Role == "leader" {
			return s
		}
	}
	return nil
}

// Close stops every member.
func (e Ensemble) Close() (err error) {
	leader := e.Leader() // goes last, when there is nobody left to hand over to
	for _, s := range e {
		if s != leader {
			err = errors.Join(err, s.Close())
		}
	}
	if leader != nil {
		err = errors.Join(err, leader.Close())
	}
	return err
}
