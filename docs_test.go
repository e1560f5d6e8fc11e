package paddock

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// read returns the contents of the files whose names end in ext, by path.
func read(t *testing.T, ext string) map[string]string {
	files := map[string]string{}
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ext {
			return err
		}
		text, err := os.ReadFile(path)
		files[path] = string(text)
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func squeeze(code string) string { return strings.Join(strings.Fields(code), " ") }

func sources(t *testing.T) string {
	var all strings.Builder
	for _, text := range read(t, ".go") {
		all.WriteString(squeeze(text))
	}
	return all.String()
}

// Go in the docs is compiled, because each block must stand in a Go file too.
func TestCodeInDocsIsCompiled(t *testing.T) {
	code := sources(t)
	for page, text := range read(t, ".md") {
		for _, block := range regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(code, squeeze(block[1])) {
				t.Errorf("%s has a block that is in no Go file:\n%s", page, block[1])
			}
		}
	}
}

func TestTestsThatDocsNameExist(t *testing.T) {
	code := sources(t)
	for page, text := range read(t, ".md") {
		for _, name := range regexp.MustCompile("`((?:Test|Fuzz)[A-Z]\\w+)`").FindAllStringSubmatch(text, -1) {
			if !strings.Contains(code, "func "+name[1]+"(") {
				t.Errorf("%s names %s, which does not exist", page, name[1])
			}
		}
	}
}

func TestLinksInDocsLeadSomewhere(t *testing.T) {
	for page, text := range read(t, ".md") {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+)[)#]`).FindAllStringSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
	}
}
