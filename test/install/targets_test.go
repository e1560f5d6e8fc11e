package install

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"
	"testing"
)

var targets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

// A listed package is one that go list describes.
type listed struct {
	ImportPath, Dir string
	Standard        bool
	GoFiles         []string
	ImportMap       map[string]string
}

type importer func(path string) (*types.Package, error)

func (f importer) Import(path string) (*types.Package, error) { return f(path) }

// Compiling for another system starts with its whole standard library. Checking
// types finds the same faults in our code and our libraries, such as a system
// call that a target lacks, in a small part of the time. It does not link.
func TestEveryTargetTypeChecks(t *testing.T) {
	fset, parsed := token.NewFileSet(), map[string]*ast.File{}
	parse := func(p listed) (files []*ast.File) {
		for _, name := range p.GoFiles {
			path := filepath.Join(p.Dir, name)
			if parsed[path] == nil {
				file, err := parser.ParseFile(fset, path, nil, parser.SkipObjectResolution)
				check(t, err)
				parsed[path] = file
			}
			files = append(files, parsed[path])
		}
		return files
	}
	for _, target := range targets {
		goos, goarch, _ := strings.Cut(target, "/")
		s := shell{t, "../..", []string{"GOOS=" + goos, "GOARCH=" + goarch, "CGO_ENABLED=0"}}
		list := s.run("go", "list", "-deps", "-json=ImportPath,Dir,Standard,GoFiles,ImportMap", "./...")
		checked := map[string]*types.Package{"unsafe": types.Unsafe}
		for packages := json.NewDecoder(strings.NewReader(list)); packages.More(); { // each after those that it imports
			var p listed
			if check(t, packages.Decode(&p)); checked[p.ImportPath] != nil {
				continue
			}
			config := types.Config{
				IgnoreFuncBodies: p.Standard, Sizes: types.SizesFor("gc", goarch),
				Importer: importer(func(path string) (*types.Package, error) { return checked[cmp.Or(p.ImportMap[path], path)], nil }),
				Error:    func(err error) { t.Errorf("%s: %v", target, err) },
			}
			checked[p.ImportPath], _ = config.Check(p.ImportPath, fset, parse(p), nil)
		}
		if checked[module+"/cmd/paddock"] == nil {
			t.Errorf("%s: the command was not checked", target)
		}
	}
}
