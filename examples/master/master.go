package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/recipes/group"
)

const (
	mastersPath = "/store/masters"
	workersPath = "/store/workers"
	planPath    = "/store/plan"
)

var regions = []string{"a-f", "g-m", "n-s", "t-z"}

// A plan says which worker serves each region.
type plan map[string]string

// A master keeps every region assigned to a live worker, while it is the active one.
type master struct {
	name   string
	client *client.Client
	report func(string)
}

// run stands by until elected, and again if the term is lost.
func (m *master) run(ctx context.Context) error {
	if err := m.client.Ensure(ctx, planPath); err != nil {
		return err
	}
	return election.New(m.client, mastersPath).Lead(ctx, []byte(m.name), m.serve)
}

// serve carries on from the plan that the last active master left.
func (m *master) serve(ctx context.Context, term *election.Term) error {
	p := plan{}
	data, _, err := m.client.Get(ctx, planPath)
	if err == nil && len(data) > 0 {
		err = json.Unmarshal(data, &p)
	}
	if err != nil {
		return err
	}
	for change, err := range group.New(m.client, workersPath).Observe(ctx) {
		if err != nil {
			return err
		}
		moved := p.repair(change.Members)
		if err := m.store(ctx, term, p); err != nil {
			return err
		}
		m.report(fmt.Sprintf("%s is active and assigns %d regions: %v", m.name, moved, p))
	}
	return nil
}

// store writes the plan, unless another master has taken over. Writing it twice does no harm.
func (m *master) store(ctx context.Context, term *election.Term, p plan) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	for {
		_, err := m.client.Txn(ctx, term.Guard(), client.SetOp(planPath, data, client.AnyVersion))
		if !errors.Is(err, client.ErrUnknownOutcome) {
			return err
		}
	}
}

// repair gives each region that has no live worker to the one with the fewest.
func (p plan) repair(workers []group.Member) (moved int) {
	load := map[string]int{}
	for region, id := range p {
		if slices.ContainsFunc(workers, func(w group.Member) bool { return w.ID == id }) {
			load[id]++
		} else {
			delete(p, region)
		}
	}
	for _, region := range regions {
		if p[region] == "" && len(workers) > 0 {
			idlest := slices.MinFunc(workers, func(a, b group.Member) int { return load[a.ID] - load[b.ID] })
			p[region] = idlest.ID
			load[idlest.ID]++
			moved++
		}
	}
	return moved
}
