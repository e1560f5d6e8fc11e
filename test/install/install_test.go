package install

import (
	"bufio"
	"debug/elf"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	module = "github.com/paddock-zk/paddock"
	tag    = "v0.7.3"
)

var allTargets = flag.Bool("all-targets", false, "build the archive of every target, and not only this machine's")

// A shell runs programs in one directory.
type shell struct {
	t   *testing.T
	dir string
	env []string
}

func (s shell) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(s.t.Context(), args[0], args[1:]...)
	cmd.Dir = s.dir
	cmd.Env = append(cmd.Environ(), s.env...)
	return cmd
}

func (s shell) run(args ...string) string {
	s.t.Helper()
	cmd, stderr := s.command(args...), new(strings.Builder)
	cmd.Stderr = stderr
	out, err := cmd.Output()
	if err != nil {
		s.t.Fatalf("%s: %v\n%s%s", strings.Join(args, " "), err, out, stderr)
	}
	return strings.TrimSpace(string(out))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// publish commits the working tree to a new repository, tags it, and returns its URL.
func publish(t *testing.T) string {
	repo := t.TempDir()
	shell{t: t, dir: repo}.run("git", "init", "--bare")
	git := shell{t, "../..", []string{"GIT_DIR=" + repo, "GIT_WORK_TREE=.", "GIT_CONFIG_GLOBAL=" + os.DevNull}}
	git.run("git", "add", "--all")
	git.run("git", "-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--message", "Release")
	git.run("git", "tag", tag)
	return "file://" + repo
}

// tryOut runs the tour and the command that were installed in bin, and returns
// the address of a server that runs until the test ends.
func tryOut(t *testing.T, bin string) string {
	s, paddock := shell{t: t, dir: t.TempDir()}, filepath.Join(bin, "paddock")
	if got := s.run(paddock, "version"); got != "paddock "+tag {
		t.Errorf("the version is %q, want %s", got, tag)
	}
	if out := s.run(filepath.Join(bin, "tour")); !strings.Contains(out, "token") {
		t.Errorf("the tour printed:\n%s", out)
	}
	serve := s.command(paddock, "serve", "--addr", "127.0.0.1:0", "--http-addr", "127.0.0.1:0")
	serve.Cancel = func() error { return serve.Process.Signal(syscall.SIGTERM) }
	log, err := serve.StderrPipe()
	check(t, err)
	check(t, serve.Start())
	t.Cleanup(func() {
		if _ = serve.Wait(); !serve.ProcessState.Success() {
			t.Errorf("after SIGTERM: %v", serve.ProcessState)
		}
	})
	ready := regexp.MustCompile(`msg=ready clients=(\S+)`)
	for lines := bufio.NewScanner(log); lines.Scan(); {
		if match := ready.FindStringSubmatch(lines.Text()); match != nil {
			s.env = []string{"PADDOCK_SERVERS=" + match[1], "PADDOCK_TIMEOUT=1m"}
			s.run(paddock, "lock", "/l", "--", paddock, "create", "/greeting", "hello")
			if got := s.run(paddock, "get", "/greeting"); got != "hello" {
				t.Errorf("get printed %q", got)
			}
			return match[1]
		}
		t.Log(lines.Text())
	}
	t.Fatal("the server stopped before it was ready")
	return ""
}

func TestReleaseArchive(t *testing.T) {
	s := shell{t: t, dir: t.TempDir()}
	s.run("git", "clone", publish(t), ".")
	built, args := targets, []string{"packaging/release.sh"}
	if !*allTargets {
		built = []string{runtime.GOOS + "/" + runtime.GOARCH}
		args = append(args, built...)
	}
	s.run(args...)
	s.dir = filepath.Join(s.dir, "dist", "release")
	s.run("sha256sum", "--check", "SHA256SUMS")
	for _, target := range built {
		goos, goarch, _ := strings.Cut(target, "/")
		name := strings.Join([]string{"paddock", tag, goos, goarch}, "-")
		s.run("tar", "-xzf", name+".tar.gz")
		program := filepath.Join(s.dir, name, "paddock")
		if goos == "windows" {
			program += ".exe"
		}
		if info := s.run("go", "version", "-m", program); !strings.Contains(info, "GOOS="+goos) || !strings.Contains(info, "GOARCH="+goarch) {
			t.Errorf("the archive for %s holds:\n%s", target, info)
		}
		if goos == "linux" && needsLoader(t, program) {
			t.Errorf("the program for %s is not static", target)
		}
		if goos == runtime.GOOS && goarch == runtime.GOARCH {
			tryOut(t, filepath.Dir(program))
		}
	}
}

func needsLoader(t *testing.T, program string) bool {
	f, err := elf.Open(program)
	check(t, err)
	defer f.Close()
	return slices.ContainsFunc(f.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
}

func TestGoInstallAndGoGet(t *testing.T) {
	s, bin := shell{t: t, dir: t.TempDir()}, t.TempDir()
	// The made-up tag must stay out of the real module cache, which serves as
	// the first proxy. The build settings are the release's, to share its work.
	s.env = []string{
		"GOPROXY=file://" + s.run("go", "env", "GOMODCACHE") + "/cache/download," + s.run("go", "env", "GOPROXY"),
		"GOMODCACHE=" + t.TempDir(), "GOBIN=" + bin, "GOSUMDB=off", "GOFLAGS=-trimpath -modcacherw", "CGO_ENABLED=0",
		"GONOPROXY=" + module, "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + publish(t) + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}
	s.run("go", "install", module+"/cmd/paddock@"+tag, module+"/examples/tour@"+tag)
	addr := tryOut(t, bin)

	check(t, os.CopyFS(s.dir, os.DirFS("testdata/app")))
	s.run("go", "mod", "init", "example.com/app")
	s.run("go", "get", module+"/lock@"+tag)
	if out := s.run("go", "run", ".", addr); out != "read hello under the lock" {
		t.Errorf("the program printed %q", out)
	}
}
