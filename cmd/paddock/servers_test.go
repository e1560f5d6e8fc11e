package main

import (
	"archive/zip"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/internal/admin"
	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/lock"
)

var firstPort, portsTried = rand.Int32N(10_000), atomic.Int32{}

// freeAddr returns an unused address below the ports that the system hands out,
// so that nothing takes it while its server is down.
func freeAddr() string {
	for {
		addr := fmt.Sprint("127.0.0.1:", 20_000+(firstPort+portsTried.Add(1))%10_000)
		if l, err := net.Listen("tcp", addr); err == nil {
			l.Close()
			return addr
		}
	}
}

// A member is a server that runs by paddock serve --config.
type member struct {
	t                           *testing.T
	id                          int
	line, addr, http, dir, conf string
	secret                      string
	running                     *started
}

// newEnsemble configures n members as the manual says, and starts none.
func newEnsemble(t *testing.T, n int) []*member {
	t.Parallel()
	secret := filepath.Join(t.TempDir(), "secret")
	check(t, os.WriteFile(secret, []byte(strings.Repeat("ab", 32)+"\n"), 0o600))
	members := make([]*member, n)
	for i := range members {
		members[i] = newMember(t, i+1, secret)
	}
	for _, m := range members {
		m.configure(members)
	}
	return members
}

func newMember(t *testing.T, id int, secret string) *member {
	return &member{
		t: t, id: id, line: fmt.Sprintf("server.%d=%s:1:participant", id, freeAddr()), addr: freeAddr(), http: freeAddr(),
		dir: t.TempDir(), conf: filepath.Join(t.TempDir(), "zoo.cfg"), secret: secret,
	}
}

func (m *member) configure(members []*member) {
	port := func(addr string) string { return strings.TrimPrefix(addr, "127.0.0.1:") }
	lines := []string{
		"dataDir=" + filepath.ToSlash(m.dir), "secretFile=" + filepath.ToSlash(m.secret),
		"clientPortAddress=127.0.0.1", "clientPort=" + port(m.addr), "admin.serverPort=" + port(m.http),
	}
	for _, other := range members {
		lines = append(lines, other.line)
	}
	check(m.t, os.WriteFile(m.conf, []byte(strings.Join(lines, "\n")), 0o600))
	m.wipe()
}

// wipe leaves nothing in the data directory but myid.
func (m *member) wipe() {
	check(m.t, os.RemoveAll(m.dir))
	check(m.t, os.Mkdir(m.dir, 0o700))
	check(m.t, os.WriteFile(filepath.Join(m.dir, "myid"), fmt.Appendln(nil, m.id), 0o600))
}

func (m *member) start() { m.running = cli{t: m.t}.start("serve --config", m.conf) }

func (m *member) client() cli { return clientOf(m.t, m.addr) }

func (m *member) admin() cli { return cli{t: m.t}.with("--http", m.http, "--secret-file", m.secret) }

func startAll(members ...*member) {
	for _, m := range members {
		m.start()
	}
	for _, m := range members {
		m.running.err.await(m.t, "msg=ready")
	}
}

func stopAll(members ...*member) {
	for _, m := range members {
		m.running.stop()
	}
	for _, m := range members {
		m.running.exits(0, "")
	}
}

// settled waits until status finds n members in agreement.
func (m *member) settled(n int) (s admin.Status) {
	m.t.Helper()
	eventually(m.t, fmt.Sprint(n, " members agree"), func() bool {
		status := m.admin().start("status --json")
		if status.wait() != 0 {
			return false
		}
		s = decode[admin.Status](m.t, status.out.String())
		return len(s.Members) == n && !slices.ContainsFunc(s.Members, func(m admin.Member) bool {
			return m.Tree != admin.TreeAgrees || !m.Voter
		})
	})
	return s
}

func TestALocalEnsemble(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	serve := cli{t: t}.start("serve --ensemble 3 --addr 127.0.0.1:0 --http-addr 127.0.0.1:0 --data-dir", dir)
	servers := strings.Split(serve.out.await(t, `^export PADDOCK_SERVERS=(\S+)\n`)[1], ",")
	clientOf(t, servers[0]).ok("create /a shared")
	clientOf(t, servers[2]).prints("shared", "get /a")
	ops := cli{t: t}.with("--http", serve.err.await(t, `msg=ready.* http=(\S+)`)[1])
	if out := ops.ok("status"); strings.Count(out, "leader") != 1 || strings.Count(out, "follower") != 2 {
		t.Errorf("status printed:\n%s", out)
	}
	ops.fails(exitDenied, "--secret-file", "members hand-over")
	ops.ok("members hand-over", "--secret-file", filepath.Join(dir, admin.SecretName))
	serve.stop()
	serve.exits(0, "")
}

func TestChangingMembers(t *testing.T) {
	members := newEnsemble(t, 3)
	startAll(members...)
	first := members[0]
	first.client().ok("create /a before")

	fourth := newMember(t, 4, first.secret)
	fourth.configure(append(members, fourth))
	fourth.start()
	if out := first.admin().ok("members add", fourth.line); !strings.Contains(out, fourth.line) {
		t.Errorf("after adding a member:\n%s", out)
	}
	fourth.client().prints("before", "get /a")

	first.admin().ok("members hand-over 2")
	if leader := first.settled(4).Leader; leader != 2 {
		t.Errorf("member %d leads after a hand-over to 2", leader)
	}
	first.admin().ok("members remove 2")
	members[1].running.stop()
	first.settled(3)
	if out := fourth.admin().ok("members"); strings.Contains(out, "server.2") || strings.Count(out, "server.") != 3 {
		t.Errorf("after removing the leader:\n%s", out)
	}
	fourth.client().ok("set /a after")
}

func TestReplacingAMemberWhoseDiskIsGone(t *testing.T) {
	members := newEnsemble(t, 3)
	startAll(members...)
	first, third := members[0], members[2]
	first.client().ok("create /before")
	stopAll(third)
	third.wipe()
	first.client().ok("create /meanwhile")
	first.admin().fails(exitFailure, "member 3 is unreachable: 127.0.0.1:", "status")
	startAll(third)
	first.settled(3)

	stopAll(first) // now there is no majority without the new disk
	third.client().ok("create /after")
	third.client().prints("after\nbefore\nmeanwhile\nzookeeper\n", "ls")
}

func token(t *testing.T, addr string) int64 {
	return must(lock.New(connect(t, addr), "/l").Lock(t.Context())).Token()
}

func TestRecoveringFromALostMajority(t *testing.T) {
	members := newEnsemble(t, 3)
	startAll(members...)
	survivor := members[0]
	survivor.client().ok("create -p /app/mode active")
	want, before := survivor.client().ok("tree /app --json"), token(t, survivor.addr)
	stopAll(members[1:]...)
	survivor.admin().fails(exitFailure, "unreachable", "status")

	c, file := cli{t: t}, filepath.Join(t.TempDir(), "saved.backup")
	c.fails(exitFailure, "in use", "backup --data-dir", survivor.dir, file)
	stopAll(survivor)
	c.ok("backup --data-dir", survivor.dir, file)
	c.fails(exitFailure, "already holds", "restore --config", survivor.conf, file)
	for _, m := range members {
		m.wipe()
	}
	c.ok("restore --config", survivor.conf, file)
	startAll(members...)
	members[2].client().prints(want, "tree /app --json")
	if after := token(t, members[1].addr); after <= before {
		t.Errorf("token %#x after the recovery, and %#x before", after, before)
	}
}

// Each transaction of the load adds a node and counts it, so the tree after any
// number of them is known.
func TestBackupUnderLoadRestoresTheSameTree(t *testing.T) {
	members := newEnsemble(t, 3)
	startAll(members...)
	source := members[0]
	source.client().ok("create /load")
	ctx, stop := context.WithCancel(t.Context())
	var load sync.WaitGroup
	var acknowledged atomic.Int32
	for _, m := range members {
		c := connect(t, m.addr)
		load.Go(func() {
			for ctx.Err() == nil {
				if _, err := c.Txn(t.Context(), client.CreateOp("/load/n-", []byte(m.line), client.Sequential), client.SetOp("/load", nil, client.AnyVersion)); err == nil {
					acknowledged.Add(1)
				}
			}
		})
	}
	eventually(t, "the load is under way", func() bool { return acknowledged.Load() > 200 })
	atLeast, file := acknowledged.Load(), filepath.Join(t.TempDir(), "live.backup")
	backup := source.admin().start("backup", file)
	backup.wait()
	stop()
	load.Wait()
	backup.exits(0, "")

	c, dir := cli{t: t}, t.TempDir()
	c.ok("restore --data-dir", dir, file)
	restored := clientOf(t, serveAlone(t, dir))
	stat := decode[wire.Stat](t, restored.ok("stat /load --json"))
	if stat.Version != stat.NumChildren || stat.Version < atLeast {
		t.Errorf("the backup has %d nodes and a count of %d, after %d were acknowledged", stat.NumChildren, stat.Version, atLeast)
	}
	children := func(c cli) []string { return strings.Split(strings.TrimSpace(c.ok("tree /load --json")), "\n")[1:] }
	if !slices.Equal(children(restored), children(source.client())[:stat.NumChildren]) {
		t.Error("the restored nodes differ from the source's")
	}
	const first = "get /load/n-0000000000"
	restored.prints(source.client().ok(first), first)
}

func serveAlone(t *testing.T, dir string) string {
	serve := cli{t: t}.start("serve --addr 127.0.0.1:0 --http-addr off --data-dir", dir)
	return serve.err.await(t, `msg=ready.* clients=(\S+)`)[1]
}

func TestABackupIsWholeOrAbsent(t *testing.T) {
	alone := newEnsemble(t, 1)[0]
	startAll(alone)
	alone.client().ok("create /a kept")
	c, dir := cli{t: t}, t.TempDir()
	file := filepath.Join(dir, "backup")
	check(t, os.WriteFile(file, []byte("older"), 0o600))
	alone.admin().fails(exitFailure, "--force", "backup", file)
	c.fails(exitDenied, "--secret-file", "backup --force --http", alone.http, file)
	if left := must(os.ReadDir(dir)); len(left) != 1 || string(must(os.ReadFile(file))) != "older" {
		t.Errorf("failed backups left %v, or changed the older one", left)
	}
	alone.admin().ok("backup --force", file)
	c.ok("restore --data-dir", t.TempDir(), file)

	piped := alone.admin().ok("backup -")
	c.reading(piped[:len(piped)-1]).fails(exitFailure, "read the backup", "restore - --data-dir", dir)
	c.reading(strings.Replace(piped, "kept", "kelp", 1)).fails(exitFailure, "read the backup", "restore - --data-dir", dir)
	c.reading(piped).ok("restore - --data-dir", dir)
	clientOf(t, serveAlone(t, dir)).prints("kept", "get /a")
}

func TestImportRefusesWhileTheClientPortIsInUse(t *testing.T) {
	t.Parallel()
	running := must(net.Listen("tcp", "127.0.0.1:0"))
	defer running.Close()
	file := filepath.Join(t.TempDir(), "zoo.cfg")
	text := fmt.Appendf(nil, "dataDir=%s\nclientPortAddress=127.0.0.1\nclientPort=%d\n", t.TempDir(), running.Addr().(*net.TCPAddr).Port)
	check(t, os.WriteFile(file, text, 0o600))
	cli{t: t}.fails(exitFailure, "still running on "+running.Addr().String(), "import --config", file)
}

func TestImport(t *testing.T) {
	t.Parallel()
	recorded := must(zip.OpenReader("../../server/internal/zkdata/testdata/plain.zip"))
	defer recorded.Close()
	c, source, dir := cli{t: t}, t.TempDir(), t.TempDir()
	check(t, os.CopyFS(source, recorded))
	c.fails(exitFailure, "paddock import", "serve --addr 127.0.0.1:0 --http-addr off --data-dir", source)
	if summary := c.ok("import --data-dir", dir, source); !strings.Contains(summary, "matches ZooKeeper's own digest") {
		t.Errorf("import printed:\n%s", summary)
	}
	if names := strings.Fields(clientOf(t, serveAlone(t, dir)).ok("ls")); !slices.Contains(names, "café") {
		t.Errorf("after the import, the root has %v", names)
	}
}
