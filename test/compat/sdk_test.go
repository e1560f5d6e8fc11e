package compat

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/raw"
)

const sdktest = "github.com/paddock-zk/paddock/internal/sdktest"

// sdkPackages lists the packages whose tests can run on real servers.
func sdkPackages(t *testing.T, root string) (packages []string) {
	list := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .TestImports " "}} {{join .XTestImports " "}}`, "./...")
	list.Dir = root
	out, err := list.Output()
	must(t, err)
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
	must(t, err)
	packages := sdkPackages(t, root)
	// The tests wait for sessions to expire, which happens on a tick.
	c := start(t, cluster.ZooKeeper, 1, keys{"tickTime": "200"})
	cmd := exec.Command("go", append([]string{"test", "-json", "-count=1", "-timeout=5m", "-p=16", "-parallel=32", "-run=^Test"}, packages...)...)
	cmd.Dir, cmd.Env = root, append(os.Environ(), "PADDOCK_TEST_SERVERS="+c.ConnectString())
	out, runErr := cmd.Output()

	output, results := map[string]string{}, map[string]int{}
	for line := range strings.Lines(string(out)) {
		var event struct{ Action, Package, Test, Output string }
		must(t, json.Unmarshal([]byte(line), &event))
		name := event.Package + " " + event.Test
		output[name] += event.Output
		if results[event.Action]++; event.Action == "fail" || event.Action == "build-fail" {
			t.Errorf("%s:\n%s", name, output[name])
		}
	}
	must(t, runErr)
	t.Logf("%d packages: %d passed, and %d need the in-memory server", len(packages), results["pass"]-len(packages), results["skip"])
	// Each test that ran on ZooKeeper has left its chroot there.
	if n := len(do(t, dial(t, c.Addrs()[0]), raw.Children("/")).Children); n < len(packages) {
		t.Errorf("only %d tests reached ZooKeeper", n)
	}
}
