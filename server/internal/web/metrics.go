package web

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/paddock-zk/paddock/internal/version"
	"github.com/paddock-zk/paddock/server/internal/front"
)

// SyncTimes is the histogram of the log's syncs. It is made before the replica, which feeds it.
type SyncTimes struct{ histogram prometheus.Histogram }

// NewSyncTimes returns an empty histogram.
func NewSyncTimes() SyncTimes {
	return SyncTimes{prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "paddock_log_sync_seconds", Help: "Time to sync the log to disk.", Buckets: latencyBounds(),
	})}
}

// Observe records one sync.
func (s SyncTimes) Observe(d time.Duration) { s.histogram.Observe(d.Seconds()) }

// latencyBounds returns the upper bounds, in seconds, of all but the last bucket of front.Stats.Latency.
func latencyBounds() []float64 {
	bounds := make([]float64, len(front.Stats{}.Latency)-1)
	for i := range bounds {
		bounds[i] = float64(front.LatencyBound(i)) / 1e9 // Seconds rounds twice, which shows in labels
	}
	return bounds
}

func metrics(c *call) error {
	c.web.metrics().ServeHTTP(c.ResponseWriter, c.r)
	return nil
}

func (w *Web) newMetrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(w.SyncTimes.histogram, collector{w},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// A collector reads the counters that the server keeps anyway, so metrics cost
// nothing between scrapes.
type collector struct{ *Web }

// Describe declares nothing, since some series come and go with leadership.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	stats, counts, own := c.Front.Stats(), c.counts(), c.Replica.Status()
	snapshotBytes, logBytes := c.Replica.DiskUse()
	emit := func(kind prometheus.ValueType, name, help string, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc("paddock_"+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value int64) { emit(prometheus.GaugeValue, name, help, float64(value), nil) }
	counter := func(name, help string, value uint64) { emit(prometheus.CounterValue, name, help, float64(value), nil) }

	for op, n := range stats.Requests {
		emit(prometheus.CounterValue, "requests_total", "Requests received.", float64(n), prometheus.Labels{"op": op.String()})
	}
	out <- latencies(&stats)
	gauge("requests_outstanding", "Requests that wait for the ensemble.", int64(stats.Outstanding))
	gauge("connections", "Clients of this member.", int64(stats.Connections))
	counter("connections_refused_total", "Connections turned away at a limit.", stats.Refused)
	counter("connections_dropped_total", "Connections closed for passing a limit.", stats.Dropped)
	gauge("watches", "Watches on this member.", int64(stats.Watches))
	counter("watch_events_total", "Watch events sent.", stats.Events)

	gauge("sessions", "Sessions in the ensemble.", int64(counts.Sessions))
	gauge("nodes", "Znodes.", int64(counts.Nodes))
	gauge("ephemeral_nodes", "Ephemeral znodes.", int64(counts.Ephemerals))
	gauge("data_bytes", "Size of all paths and data.", counts.DataBytes)
	gauge("snapshot_bytes", "Size of the newest snapshot.", snapshotBytes)
	gauge("log_bytes", "Size of the log.", logBytes)

	emit(prometheus.GaugeValue, "build_info", "The program's version.", 1, prometheus.Labels{"version": version.String()})
	emit(prometheus.GaugeValue, "role", "This member's role.", 1, prometheus.Labels{"role": own.Role})
	gauge("serving", "Whether this member serves clients.", int64(bit(c.Replica.Serving())))
	gauge("term", "Raft's term.", int64(own.Term))
	gauge("applied_index", "The last log entry applied.", int64(own.Applied))
	counter("elections_total", "Leaders that this member has seen since it started.", own.Elections)
	lags := c.Replica.Lags()
	for _, m := range own.Members {
		if lags == nil || m.ID == own.ID {
			continue
		}
		lag, up := lags[m.ID]
		label := prometheus.Labels{"member": strconv.Itoa(m.ID)}
		emit(prometheus.GaugeValue, "member_up", "Whether a member answers the leader.", bit(up), label)
		if up {
			emit(prometheus.GaugeValue, "member_lag_entries", "Log entries by which a member trails the leader.", float64(lag), label)
		}
	}
}

func bit(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func latencies(stats *front.Stats) prometheus.Metric {
	buckets, below := map[float64]uint64{}, uint64(0)
	for i, bound := range latencyBounds() {
		below += stats.Latency[i]
		buckets[bound] = below
	}
	desc := prometheus.NewDesc("paddock_request_seconds", "Time from a request's arrival to its reply.", nil, nil)
	return prometheus.MustNewConstHistogram(desc, stats.Answered(), stats.LatencySum.Seconds(), buckets)
}

// figures are what the dashboard plots. Counts run from the member's start.
type figures struct {
	Time          int64     `json:"time"`
	Reads         uint64    `json:"reads"`
	Writes        uint64    `json:"writes"`
	Latency       []uint64  `json:"latency"`
	LatencyBounds []float64 `json:"latencyBounds"`
	Connections   int       `json:"connections"`
	Watches       int       `json:"watches"`
	Sessions      int       `json:"sessions"`
	Nodes         int       `json:"nodes"`
	Ephemerals    int       `json:"ephemerals"`
	DataBytes     int64     `json:"dataBytes"`
}

func stats(c *call) error {
	s, counts := c.web.Front.Stats(), c.web.counts()
	f := figures{
		Time: time.Now().UnixMilli(), Latency: s.Latency[:], LatencyBounds: latencyBounds(), Connections: s.Connections, Watches: s.Watches,
		Sessions: counts.Sessions, Nodes: counts.Nodes, Ephemerals: counts.Ephemerals, DataBytes: counts.DataBytes,
	}
	for op, n := range s.Requests {
		if op.IsWrite() {
			f.Writes += n
		} else if op.IsRead() {
			f.Reads += n
		}
	}
	return c.json(http.StatusOK, f)
}
