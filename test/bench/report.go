package main

import (
	"bytes"
	"fmt"
	"html/template"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
)

// A result holds a row's figures, one per round.
type result struct {
	row
	samples map[entrant][]float64
}

func (r result) median(e entrant) float64 { return quantile(r.samples[e], 0.5) }

// ratio returns how many times better than ZooKeeper paddock did, or 0 if one is missing.
func (r result) ratio() float64 {
	ours, theirs := r.median(paddock), r.median(zooKeeper)
	switch {
	case ours == 0 || theirs == 0:
		return 0
	case r.unit == perSecond:
		return ours / theirs
	}
	return theirs / ours
}

func (r result) missed() bool { return r.ratio() != 0 && r.ratio() < max(r.target, 1) }

// extras returns the table's columns beyond paddock and ZooKeeper.
func (t table) extras() []entrant {
	return slices.DeleteFunc([]entrant{sdkOnZooKeeper, etcd}, func(e entrant) bool { return !t.has(e) })
}

func (t table) has(e entrant) bool {
	return slices.ContainsFunc(t.rows, func(r row) bool { return r.measure(e) != nil })
}

func printHeading(out io.Writer, t table) {
	cells := []string{t.title, string(paddock), string(zooKeeper), "Ratio", "Target"}
	if t.has(sdkOnZooKeeper) {
		cells[2] = "Curator"
	}
	for _, e := range t.extras() {
		cells = append(cells, string(e))
	}
	fmt.Fprintf(out, "\n| %s |\n|---|%s\n", strings.Join(cells, " | "), strings.Repeat("--:|", len(cells)-1))
}

func (r result) print(out io.Writer, t table) {
	target := format(r.target, "x")
	if r.missed() {
		target = strings.TrimSpace(target + " **missed**")
	}
	cells := []string{r.name, format(r.median(paddock), r.unit), format(r.median(zooKeeper), r.unit), format(r.ratio(), "x"), target}
	for _, e := range t.extras() {
		cells = append(cells, format(r.median(e), r.unit))
	}
	fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
}

// format gives three digits, and nothing for 0.
func format(v float64, u unit) string {
	suffix := string(u)
	switch {
	case v == 0:
		return ""
	case u == perSecond && v >= 999_500:
		v, suffix = v/1e6, "M"+suffix
	case u == perSecond && v >= 999.5:
		v, suffix = v/1e3, "k"+suffix
	}
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return strconv.FormatFloat(v, 'f', -1, 64) + suffix
}

var chart = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" width="880" height="{{.Height}}" font-family="sans-serif" font-size="13">
<rect width="880" height="{{.Height}}" fill="#fff"/>
<text x="12" y="22" font-weight="bold">Times better than ZooKeeper and Curator (log scale; the black mark is the target)</text>
{{range .Ticks}}<path d="M{{.End}} 52V{{$.Height}}" stroke="#ddd"/><text x="{{.End}}" y="46" text-anchor="middle" fill="#666">{{.Label}}</text>
{{end}}{{range .Bars}}<g transform="translate(0 {{.Y}})"><text x="392" y="13" text-anchor="end">{{.Name}}</text>
<path d="M400 9H{{.End}}" stroke-width="16" stroke="{{if .Missed}}#d9822b{{else}}#2e8b6e{{end}}"/><path d="M{{.Target}} -1v20" stroke="#000" stroke-width="2"/>
<text x="872" y="13" text-anchor="end" font-weight="bold">{{.Label}}</text></g>
{{end}}</svg>
`))

func drawChart(file string, results []result) error {
	type bar struct {
		Name, Label    string
		Y, End, Target int
		Missed         bool
	}
	page := struct {
		Ticks, Bars []bar
		Height      int
	}{Height: 58}
	x := func(ratio float64) int { return 400 + int(60*math.Log2(min(max(ratio, 1), 128))) }
	for ratio := 1.0; ratio <= 64; ratio *= 2 {
		page.Ticks = append(page.Ticks, bar{Label: format(ratio, "x"), End: x(ratio)})
	}
	for _, r := range results {
		if r.target != 0 {
			page.Bars = append(page.Bars, bar{r.name, format(r.ratio(), "x"), page.Height, x(r.ratio()), x(r.target), r.missed()})
			page.Height += 24
		}
	}
	var svg bytes.Buffer
	if err := chart.Execute(&svg, page); err != nil {
		return err
	}
	return os.WriteFile(file, svg.Bytes(), 0o644)
}
