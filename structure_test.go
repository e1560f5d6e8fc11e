package paddock

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/paddock-zk/paddock/"

// layers lists the packages from the top down. A package may import only those
// of later lines. A name covers the packages beneath it, unless they are listed.
var layers = [][]string{
	{"cmd", "examples", "internal/sdktest", "server/internal/sim"},
	{"server/servertest", "internal/trial"},
	{"server", "internal/link"},
	{"server/internal/web"},
	{"server/internal/front"},
	{"server/internal/replica", "server/internal/zkdata"},
	{"server/internal"},
	{"barrier", "election", "naming", "queue", "recipes/group", "recipes/config"},
	{"lock", "recipes/cache", "recipes/counter"},
	{"recipes"},
	{"internal/errs"},
	{"client"},
	{"internal"},
}

func layer(pkg string) (index int, name string) {
	for i, names := range layers {
		for _, n := range names {
			if (pkg == n || strings.HasPrefix(pkg, n+"/")) && len(n) > len(name) {
				index, name = i, n
			}
		}
	}
	return index, name
}

// list maps each package of the module to a field of go list.
func list(t *testing.T, field string) map[string][]string {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	packages := map[string][]string{}
	for line := range strings.Lines(string(out)) {
		words := strings.Fields(line)
		packages[strings.TrimPrefix(words[0], module)] = words[1:]
	}
	return packages
}

func isSDK(pkg string) bool {
	_, name := layer(pkg)
	first, _, _ := strings.Cut(name, "/")
	return slices.Contains([]string{"barrier", "client", "election", "lock", "naming", "queue", "recipes"}, first)
}

func TestImportsRunOneWay(t *testing.T) {
	for pkg, imports := range list(t, "Imports") {
		from, fromName := layer(pkg)
		for _, path := range imports {
			imported, own := strings.CutPrefix(path, module)
			to, toName := layer(imported)
			switch {
			case own && to <= from && toName != fromName:
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			case own && isSDK(imported) && strings.HasPrefix(fromName, "server") && from > 1:
				t.Errorf("%s is part of the server, and imports %s", pkg, imported)
			case strings.HasPrefix(path, "github.com/go-zookeeper/") && pkg != "client":
				t.Errorf("%s imports %s, which only client may", pkg, path)
			}
		}
	}
}

func TestTheSDKLinksNoServerLibrary(t *testing.T) {
	for pkg, deps := range list(t, "Deps") {
		for _, dep := range deps {
			for _, banned := range []string{"raft", "protobuf", "prometheus", "cobra", module + "server"} {
				if isSDK(pkg) && strings.Contains(dep, banned) {
					t.Errorf("%s links %s", pkg, dep)
				}
			}
		}
	}
}
