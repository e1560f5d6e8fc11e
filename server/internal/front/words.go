package front

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/paddock-zk/paddock/server/internal/replica"
	"github.com/paddock-zk/paddock/server/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

// A report is the answer to a four-letter word. Clients parse these texts, so
// their shapes are ZooKeeper's to the letter.
type report struct {
	strings.Builder
	*Front
	status replica.Status
}

var words = map[string]func(*report){
	"ruok": func(r *report) { r.printf("imok") },
	"isro": func(r *report) { r.printf("rw") },
	"envi": (*report).envi,
	"srvr": func(r *report) { r.banner(); r.summary() },
	"stat": func(r *report) { r.banner(); r.printf("Clients:\n"); r.clients(false); r.summary() },
	"cons": func(r *report) { r.clients(true) },
	"conf": (*report).conf,
	"mntr": (*report).mntr,
	"wchs": (*report).wchs,
	"wchc": (*report).wchc,
	"wchp": (*report).wchp,
	"dump": (*report).dump,
	"dirs": (*report).dirs,
	"srst": (*report).srst,
	"crst": (*report).crst,
}

// word answers name, if that is a four-letter word.
func (f *Front) word(name string) (string, bool) {
	write, allowed := words[name], f.cfg.FourLetterWords
	if write == nil {
		return "", false
	}
	if name != "srvr" && !slices.Contains(allowed, name) && !slices.Contains(allowed, "*") {
		return name + " is not executed because it is not in the whitelist.\n", true
	}
	r := &report{Front: f, status: f.replica.Status()}
	switch {
	case r.status.Role != "looking" || name == "ruok" || name == "envi":
		write(r)
		return r.String(), true
	case name == "isro":
		return "null", true
	}
	return "This ZooKeeper instance is not currently serving requests\n", true
}

func (r *report) printf(format string, args ...any) { fmt.Fprintf(r, format, args...) }

var notVersion = regexp.MustCompile(`[^A-Za-z0-9.]+`)

// version names the ZooKeeper release whose protocol this is, then paddock's own.
func (r *report) version() string {
	built := time.Unix(0, 0)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if t, err := time.Parse(time.RFC3339, s.Value); s.Key == "vcs.time" && err == nil {
				built = t
			}
		}
	}
	own := cmp.Or(strings.Trim(notVersion.ReplaceAllString(r.cfg.Version, "-"), "-"), "devel")
	return "3.9.3-paddock-" + own + ", built on " + built.UTC().Format("01/02/2006 15:04 MST")
}

func (r *report) banner() { r.printf("Zookeeper version: %s\n", r.version()) }

func (r *report) envi() {
	host, _ := os.Hostname() // empty if unknown
	r.printf("Environment:\nzookeeper.version=%s\nhost.name=%s\ngo.version=%s\nos.name=%s\nos.arch=%s\n",
		r.version(), host, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// figures are what srvr and mntr share. Latencies are in milliseconds, and run from the last srst.
type figures struct {
	Stats
	tree.Counts
	received, sent   uint64
	fastest, slowest int64
	average          float64
}

func (r *report) figures() figures {
	base := cmp.Or(r.stats.base.Load(), &Stats{})
	f := figures{Stats: r.Stats(), Counts: r.replica.RLock().Counts()}
	r.replica.RUnlock()
	answered := f.Answered() - base.Answered()
	f.sent = answered + f.Events - base.Events
	for op, n := range f.Requests {
		f.received += n - base.Requests[op]
	}
	f.fastest, f.slowest = r.stats.fastest.Load()/1e6, r.stats.slowest.Load()/1e6
	f.average = float64(f.LatencySum-base.LatencySum) / 1e6 / float64(max(answered, 1))
	f.Nodes++ // ZooKeeper counts the root twice
	return f
}

func (r *report) summary() {
	f := r.figures()
	r.printf("Latency min/avg/max: %d/%.4f/%d\nReceived: %d\nSent: %d\nConnections: %d\nOutstanding: %d\nZxid: %#x\nMode: %s\nNode count: %d\n",
		f.fastest, f.average, f.slowest, f.received, f.sent, f.Connections, f.Outstanding, r.status.Zxid, r.status.Role, f.Nodes)
}

func (r *report) mntr() {
	f := r.figures()
	r.printf("zk_version\t%s\nzk_server_state\t%s\n", r.version(), r.status.Role)
	r.printf("zk_avg_latency\t%.4f\nzk_min_latency\t%d\nzk_max_latency\t%d\n", f.average, f.fastest, f.slowest)
	r.printf("zk_packets_received\t%d\nzk_packets_sent\t%d\n", f.received, f.sent)
	r.printf("zk_num_alive_connections\t%d\nzk_outstanding_requests\t%d\n", f.Connections, f.Outstanding)
	r.printf("zk_znode_count\t%d\nzk_watch_count\t%d\nzk_ephemerals_count\t%d\n", f.Nodes, f.Watches, f.Ephemerals)
	r.printf("zk_approximate_data_size\t%d\nzk_global_sessions\t%d\nzk_uptime\t%d\n", f.DataBytes, f.Sessions, r.now().Milliseconds())
	if r.status.Role != "leader" {
		return
	}
	ctx, cancel := context.WithTimeout(r.ctx, 500*time.Millisecond) // a silent member must not hold up monitoring
	defer cancel()
	roles, voters := map[string]int{}, 0
	for _, report := range r.replica.Survey(ctx) {
		if roles[report.Status.Role]++; !report.Member.Observer {
			voters++
		}
	}
	r.printf("zk_learners\t%d\nzk_synced_followers\t%d\nzk_synced_observers\t%d\nzk_quorum_size\t%d\n",
		roles["follower"]+roles["observer"], roles["follower"], roles["observer"], voters)
}

func (r *report) clients(long bool) {
	for _, c := range r.Connections() {
		r.printf(" /%s[1](queued=%d,recved=%d,sent=%d", c.Addr, c.Outstanding, c.Received, c.traffic.sent)
		if t := c.traffic; long {
			op := "SESS"
			if t.received > 0 {
				op = strings.ToUpper(t.op.String())
			}
			r.printf(",sid=%#x,lop=%s,est=%d,to=%d,lcxid=%#x,lzxid=%#x,lresp=%d,llat=%d,minlat=%d,avglat=%d,maxlat=%d",
				c.Session, op, c.Since.UnixMilli(), c.Timeout.Milliseconds(), t.xid, t.zxid, r.born.Add(t.repliedAt).UnixMilli(),
				t.last.Milliseconds(), t.fastest.Milliseconds(), uint64(t.sum.Milliseconds())/max(t.answered, 1), t.slowest.Milliseconds())
		}
		r.printf(")\n")
	}
	r.printf("\n")
}

func (r *report) conf() {
	for _, line := range r.cfg.Settings {
		r.printf("%s\n", line)
	}
	config, _ := r.replica.RLock().Node(tree.ConfigPath)
	defer r.replica.RUnlock()
	if len(config.Data) > 0 {
		r.printf("membership: \n%s", config.Data)
	}
}

// dataWatches returns the data watches both ways round: by session and by path.
func (r *report) dataWatches() (bySession, byPath map[string][]string, total int) {
	bySession, byPath = map[string][]string{}, map[string][]string{}
	for _, c := range r.Connections() {
		session := fmt.Sprintf("%#x", c.Session)
		for _, path := range r.watches.Paths(&c.conn.watcher, watch.Any&^watch.Child) {
			if strings.ContainsFunc(path, unicode.IsControl) { // nothing validates the path of a watch
				path = strconv.Quote(path)
			}
			bySession[session], byPath[path] = append(bySession[session], path), append(byPath[path], session)
			total++
		}
	}
	return bySession, byPath, total
}

func (r *report) groups(groups map[string][]string) {
	for _, key := range slices.Sorted(maps.Keys(groups)) {
		slices.Sort(groups[key])
		r.printf("%s\n\t%s\n", key, strings.Join(groups[key], "\n\t"))
	}
	r.printf("\n")
}

func (r *report) wchs() {
	bySession, byPath, total := r.dataWatches()
	r.printf("%d connections watching %d paths\nTotal watches:%d\n", len(bySession), len(byPath), total)
}

func (r *report) wchc() {
	bySession, _, _ := r.dataWatches()
	r.groups(bySession)
}

func (r *report) wchp() {
	_, byPath, _ := r.dataWatches()
	r.groups(byPath)
}

func (r *report) dump() {
	var sessions []string
	ephemerals := map[string][]string{}
	t := r.replica.RLock()
	for s := range t.Sessions() {
		sessions = append(sessions, fmt.Sprintf("%#x\t%dms\n", s.ID, s.Timeout.Milliseconds()))
	}
	for n := range t.Nodes() {
		if n.Stat.EphemeralOwner != 0 {
			owner := fmt.Sprintf("%#x:", n.Stat.EphemeralOwner)
			ephemerals[owner] = append(ephemerals[owner], n.Path)
		}
	}
	r.replica.RUnlock()
	slices.Sort(sessions)
	r.printf("SessionTracker dump:\nGlobal Sessions(%d):\n%s", len(sessions), strings.Join(sessions, ""))
	r.printf("ephemeral nodes dump:\nSessions with Ephemerals (%d):\n", len(ephemerals))
	r.groups(ephemerals)
}

func (r *report) dirs() {
	data, log := r.cfg.DirSizes()
	r.printf("datadir_size: %d\nlogdir_size: %d\n", data, log)
}

func (r *report) srst() {
	r.stats.base.Store(new(r.Stats()))
	r.stats.fastest.Store(0)
	r.stats.slowest.Store(0)
	r.printf("Server stats reset.\n")
}

func (r *report) crst() {
	for _, c := range r.allConns() {
		c.mu.Lock()
		c.traffic = traffic{}
		c.mu.Unlock()
	}
	r.printf("Connection stats reset.\n")
}
