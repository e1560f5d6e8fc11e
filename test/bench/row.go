package main

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// An entrant is a column of figures.
type entrant string

const (
	paddock        entrant = "paddock"
	zooKeeper      entrant = "ZooKeeper" // with Curator, in the rows of the SDK
	sdkOnZooKeeper entrant = "SDK on ZooKeeper"
	etcd           entrant = "etcd"
)

var allEntrants = []entrant{paddock, zooKeeper, sdkOnZooKeeper, etcd}

// A unit says what a figure counts.
type unit string

const (
	perSecond unit = "/s"
	millis    unit = " ms"
	mebibytes unit = " MiB"
)

// A measure takes one figure.
type measure func(context.Context, *site) (float64, error)

// A table is the rows that run on servers of one shape.
type table struct {
	title string
	shape shape
	rows  []row
}

// A row is one workload.
type row struct {
	name   string
	unit   unit
	target float64 // how many times better than ZooKeeper paddock is meant to be; 0 if only better
	cold   bool    // a first round would warm nothing
	lone   bool    // ZooKeeper has no such thing

	run     measure // on paddock and on ZooKeeper
	curator measure // if set, this is ZooKeeper's figure, and run there is the SDK's
	etcd    measure
}

func (r row) measure(e entrant) measure {
	switch {
	case e == etcd:
		return r.etcd
	case e == zooKeeper && r.curator != nil:
		return r.curator
	case e != paddock && r.lone, e == sdkOnZooKeeper && r.curator == nil:
		return nil
	}
	return r.run
}

// A step does one unit of work.
type step func(context.Context) error

// rate repeats each step in a goroutine of its own for the site's period, and
// returns how many ended in that time, per second.
func (s *site) rate(ctx context.Context, steps []step) (float64, error) {
	var over atomic.Bool
	var done atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	start := time.Now()
	for _, next := range steps {
		group.Go(func() error {
			n := int64(0)
			defer func() { done.Add(n) }()
			for ; ; n++ {
				if err := next(ctx); err != nil || over.Load() {
					return err
				}
			}
		})
	}
	<-time.After(s.period)
	over.Store(true)
	elapsed := time.Since(start)
	err := group.Wait()
	if last := int64(len(steps)); done.Load() <= last { // so slow that the steps which ran over matter
		done.Add(last)
		elapsed = time.Since(start)
	}
	return float64(done.Load()) / elapsed.Seconds(), err
}

// timings repeats a step for as long as more says, at least once, and returns
// the milliseconds that each took.
func timings(ctx context.Context, next step, more func() bool) (took []float64, err error) {
	for len(took) == 0 || more() {
		start := time.Now()
		if err := next(ctx); err != nil {
			return nil, err
		}
		took = append(took, millisSince(start))
	}
	return took, nil
}

// latency returns a quantile of a step's time over the site's period.
func (s *site) latency(ctx context.Context, q float64, next step) (float64, error) {
	end := time.Now().Add(s.period)
	took, err := timings(ctx, next, func() bool { return time.Now().Before(end) })
	return quantile(took, q), err
}

func millisSince(t time.Time) float64 { return time.Since(t).Seconds() * 1000 }

func quantile(figures []float64, q float64) float64 {
	if len(figures) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(figures))[int(q*float64(len(figures)))]
}
