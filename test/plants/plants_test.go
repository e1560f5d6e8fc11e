package plants

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var all = flag.Bool("all", false, "plant every bug, which takes some minutes")

// patience is how many schedules the simulation gets to find a bug.
const patience = 2000

// A bug is a change to the product, and what must be said of it.
type bug struct {
	name      string
	main      bool // it is planted without -all
	edits     []edit
	pkg, test string // that must fail; by default the simulation
	verdict   string // matches the failure
}

// An edit adds code after the one line of a package that contains the anchor, or
// right after the anchor if that opens a block. In the code, PLANTED says whether
// this bug is switched on, so that one build serves for all bugs.
type edit struct{ dir, anchor, code string }

func TestEachPlantedBugIsCaught(t *testing.T) {
	b := plant(t)
	t.Run("none", func(t *testing.T) {
		if out, err := b.run(t, bug{name: "none"}, "-schedules=10"); err != nil {
			t.Fatalf("with every bug switched off: %v\n%s", err, out)
		}
	})
	for _, bug := range bugs {
		if !bug.main && !*all {
			continue
		}
		t.Run(bug.name, func(t *testing.T) {
			verdict := regexp.MustCompile(`.*(` + bug.verdict + `).*`)
			if bug.pkg != "" {
				if out, err := b.run(t, bug); err == nil || !verdict.MatchString(out) {
					t.Fatalf("%s does not say %q:\n%s", bug.test, bug.verdict, out)
				}
				return
			}
			// A bug may also break something else first, and then the search goes on.
			for done := 0; done < patience; {
				out, err := b.run(t, bug, "-test.v", fmt.Sprint("-first=", done+1), fmt.Sprint("-schedules=", patience-done))
				done += max(1, strings.Count(out, "=== RUN   TestSchedules/"))
				if line := verdict.FindString(out); err != nil && line != "" {
					t.Logf("caught by schedule %d: %s", done, strings.TrimSpace(line))
					return
				}
			}
			t.Errorf("none of %d schedules said %q", patience, bug.verdict)
		})
	}
}

// A bed is the product with every bug planted.
type bed struct {
	root, dir string
	files     map[string]string // the changed sources, by the path that they stand in for
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func plant(t *testing.T) *bed {
	root, err := filepath.Abs("../..")
	check(t, err)
	b := &bed{root, t.TempDir(), map[string]string{}}
	for _, bug := range bugs {
		for _, e := range bug.edits {
			b.apply(t, bug.name, e)
		}
	}
	replace := map[string]string{}
	for path, text := range b.files {
		replace[path] = filepath.Join(b.dir, fmt.Sprint(len(replace), ".go"))
		check(t, os.WriteFile(replace[path], []byte(text), 0o600))
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	check(t, err)
	check(t, os.WriteFile(filepath.Join(b.dir, "overlay.json"), overlay, 0o600))
	return b
}

func (b *bed) apply(t *testing.T, name string, e edit) {
	dir := filepath.Join(b.root, e.dir)
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	check(t, err)
	found := 0
	for _, path := range paths {
		source, err := os.ReadFile(path)
		check(t, err)
		text := cmp.Or(b.files[path], string(source))
		before, _, ok := strings.Cut(text, e.anchor)
		if !ok || strings.HasSuffix(path, "_test.go") {
			continue
		}
		found += strings.Count(text, e.anchor)
		at := len(before) + len(e.anchor)
		if !strings.HasSuffix(e.anchor, "{") {
			at += strings.Index(text[at:], "\n")
		}
		b.files[path] = text[:at] + "\n" + strings.ReplaceAll(e.code, "PLANTED", fmt.Sprintf("(planted == %q)", name)) + "\n" + text[at:]
	}
	if found != 1 {
		t.Fatalf("the bug %q needs a new anchor: %s has %q %d times", name, e.dir, e.anchor, found)
	}
	b.files[filepath.Join(dir, "planted.go")] = fmt.Sprintf("package %s\nimport \"os\"\nvar planted = os.Getenv(\"PLANTED\")\n", filepath.Base(dir))
}

// run runs the bug's test with the bug switched on, up to its first failure.
func (b *bed) run(t *testing.T, bug bug, args ...string) (string, error) {
	pkg := cmp.Or(bug.pkg, simulation)
	binary := filepath.Join(b.dir, filepath.Base(pkg)+".exe")
	if _, err := os.Stat(binary); err != nil {
		build := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", filepath.Join(b.dir, "overlay.json"), "-o", binary, "./"+pkg)
		build.Dir = b.root
		if out, err := build.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	cmd := exec.CommandContext(t.Context(), binary, append(args, "-test.failfast", "-test.timeout=20m", "-test.run="+cmp.Or(bug.test, "TestSchedules"))...)
	cmd.Env = append(os.Environ(), "PLANTED="+bug.name)
	out, err := cmd.CombinedOutput()
	return string(out), err
}
