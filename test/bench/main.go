// Bench times paddock beside Apache ZooKeeper, Curator and etcd, on this
// machine and in one run, and prints medians and ratios as Markdown.
//
//	cd test && go run ./bench [-rows REGEXP] [-chart FILE]
//
// It needs Linux and the Debian packages in the packages.txt files.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"time"
)

// settings say how long and how large a run is.
type settings struct {
	rows     *regexp.Regexp
	period   time.Duration // of one measurement
	rounds   int
	warm     time.Duration
	shrink   int // divides the sizes of large inputs
	entrants []entrant
}

func main() {
	s := settings{entrants: allEntrants}
	rows := flag.String("rows", "", "run only the rows whose names match this `regexp`")
	chart := flag.String("chart", "", "draw the ratios of the rows that have a target in this SVG `file`")
	alone := flag.Bool("alone", false, "time paddock only")
	flag.DurationVar(&s.period, "time", time.Second, "length of one measurement")
	flag.IntVar(&s.rounds, "rounds", 3, "measurements per figure, of which the median counts")
	flag.DurationVar(&s.warm, "warm", 45*time.Second, "load on each ZooKeeper before it is timed")
	flag.IntVar(&s.shrink, "shrink", 1, "divide the sizes of large inputs by this, for a trial run")
	flag.Parse()
	if *alone {
		s.entrants = []entrant{paddock}
	}
	if err := s.main(*rows, *chart); err != nil {
		log.Fatal(err)
	}
}

func (s settings) main(rows, chart string) (err error) {
	if s.rows, err = regexp.Compile(rows); err != nil {
		return err
	}
	if s.rounds < 1 || s.shrink < 1 {
		return errors.New("-rounds and -shrink must be at least 1")
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	results, err := s.run(ctx, os.Stdout)
	if chart != "" {
		err = errors.Join(err, drawChart(chart, results))
	}
	return err
}

// run prints each table as its figures come in. A failed row does not stop the rest.
func (s settings) run(ctx context.Context, out io.Writer) (results []result, err error) {
	java := new(jvm)
	defer java.stop()
	for _, t := range tables() {
		t.rows = slices.DeleteFunc(t.rows, func(r row) bool { return !s.rows.MatchString(t.title + ": " + r.name) })
		if len(t.rows) == 0 || ctx.Err() != nil {
			continue
		}
		some, failure := s.runTable(ctx, t, java, out)
		results, err = append(results, some...), errors.Join(err, failure)
	}
	return results, err
}

func (s settings) runTable(ctx context.Context, t table, java *jvm, out io.Writer) (results []result, err error) {
	v, err := s.openVenue(ctx, t, java)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.title, err)
	}
	defer v.close()
	printHeading(out, t)
	for _, r := range t.rows {
		res, failure := s.runRow(ctx, v, r)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %s: %w", t.title, r.name, failure))
			continue
		}
		res.print(out, t)
		results = append(results, res)
	}
	return results, err
}

// runRow lets the entrants take turns, so that the machine's moods hit all
// alike. A first round warms each, the JVMs above all, and does not count.
func (s settings) runRow(ctx context.Context, v *venue, r row) (result, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	res := result{row: r, samples: map[entrant][]float64{}}
	for round := range 1 + s.rounds {
		for _, e := range s.entrants {
			m := r.measure(e)
			if m == nil || round == 0 && r.cold {
				continue
			}
			figure, err := m(ctx, v.site(ctx, e))
			if err != nil {
				return res, fmt.Errorf("%s: %w", e, err)
			}
			if round > 0 {
				res.samples[e] = append(res.samples[e], figure)
			}
		}
	}
	return res, nil
}
