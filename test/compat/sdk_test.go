package compat

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/wire"
	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

const sdktest = "github.com/paddock-zk/paddock/internal/sdktest"

// sdkPackages lists the packages whose tests can run on real servers.
func sdkPackages(t *testing.T, root string) (packages []string) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .TestImports " "}} {{join .XTestImports " "}}`, "./...")
	list.Dir = root
	out, err := list.Output()
	testkit.Must(t, err)
	for line := range strings.Lines(string(out)) {
		if fields := strings.Fields(line); slices.Contains(fields[1:], sdktest) {
			packages = append(packages, fields[0])
		}
	}
	if len(packages) == 0 {
		t.Fatalf("no package imports %s", sdktest)
	}
	return packages
}

func TestSDKTestsPassOnZooKeeper(t *testing.T) {
	root, err := cluster.Root()
	testkit.Must(t, err)
	packages := sdkPackages(t, root)
	// The tests wait for sessions to expire, which happens on a tick.
	c := start(t, cluster.ZooKeeper, 1, keys{"tickTime": "200"})
	// They spend most of their time waiting, so many run at once.
	cmd := exec.Command("go", append([]string{"test", "-count=1", "-timeout=8m", "-p=4", "-parallel=32", "-run=^Test"}, packages...)...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "PADDOCK_TEST_SERVERS="+c.ConnectString())
	out, err := cmd.CombinedOutput()
	t.Logf("%s", out)
	testkit.Must(t, err)

	// Each test on ZooKeeper made a chroot, which the root's sequence counter has counted.
	next := do(t, dial(t, c.Addrs()[0]), raw.Create("/", nil, wire.ModeSequential)).Path
	ran, err := strconv.Atoi(next[1:])
	testkit.Must(t, err)
	if t.Logf("%d tests ran on ZooKeeper", ran); ran < len(packages) {
		t.Error("that is fewer than one a package")
	}
}
