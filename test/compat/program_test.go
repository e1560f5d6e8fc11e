package compat

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/paddock-zk/paddock/test/internal/cluster"
	"github.com/paddock-zk/paddock/test/internal/testkit"
)

// A program is a running client that a test talks to through its standard streams.
type program struct {
	t      *testing.T
	stdin  io.Writer
	exited chan struct{}
	read   int // how much of the output expect has passed

	mu     sync.Mutex
	output []byte
}

// need fails the test unless a file of a Debian package is installed.
func need(t *testing.T, file, debianPackage string) string {
	t.Helper()
	if _, err := os.Stat(file); err != nil {
		t.Fatalf("%v; run: apt-get install %s", err, debianPackage)
	}
	return file
}

// launch starts cmd. It is killed when the test ends, and its output is shown if the test failed.
func launch(t *testing.T, cmd *exec.Cmd) *program {
	t.Helper()
	stdin, err := cmd.StdinPipe()
	testkit.Must(t, err)
	p := &program{t: t, stdin: stdin, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p, p
	process, err := cluster.Spawn(cmd)
	testkit.Must(t, err)
	go func() {
		_ = process.Wait(t.Context()) // a program reports through its output
		close(p.exited)
	}()
	t.Cleanup(func() {
		process.Kill()
		if t.Failed() {
			t.Logf("output of %s:\n%s", cmd, p.output[max(0, len(p.output)-8192):])
		}
	})
	return p
}

func (p *program) Write(b []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.output = append(p.output, b...)
	return len(b), nil
}

// expect waits for output that matches pattern and follows the previous match.
// It returns the pattern's last group.
func (p *program) expect(pattern string) (group string) {
	p.t.Helper()
	re := regexp.MustCompile("(?m)" + pattern)
	eventually(p.t, "the program prints "+pattern, func() bool {
		p.t.Helper()
		var exited bool
		select {
		case <-p.exited:
			exited = true
		default:
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		unread := p.output[p.read:]
		at := re.FindSubmatchIndex(unread)
		if at != nil {
			group = string(unread[at[len(at)-2]:at[len(at)-1]])
			p.read += at[1]
		} else if exited {
			p.t.Fatalf("the program ended before it printed %s", pattern)
		}
		return at != nil
	})
	return group
}

// say sends the program a line.
func (p *program) say(line string) {
	p.t.Helper()
	_, err := io.WriteString(p.stdin, line+"\n")
	testkit.Must(p.t, err)
}

// ask is say and then expect.
func (p *program) ask(line, pattern string) string {
	p.t.Helper()
	p.say(line)
	return p.expect(pattern)
}

// paddock starts the paddock program.
func paddock(t *testing.T, args ...string) *program {
	t.Helper()
	bin, err := cluster.Binary()
	testkit.Must(t, err)
	return launch(t, exec.Command(bin, args...))
}

// zkCli starts ZooKeeper's shell with the given JVM flags, and waits until it is connected.
func zkCli(t *testing.T, servers string, flags ...string) *program {
	t.Helper()
	cmd := exec.Command(need(t, "/usr/share/zookeeper/bin/zkCli.sh", "zookeeper"), "-server", servers)
	cmd.Env = append(os.Environ(), "CLIENT_JVMFLAGS="+strings.Join(append(cluster.QuickJVM(), flags...), " "))
	p := launch(t, cmd)
	p.expect("state:SyncConnected")
	return p
}

// java compiles and runs a program of testdata on ZooKeeper's client and Curator.
func java(t *testing.T, file string, args ...string) *program {
	t.Helper()
	classPath := strings.Join([]string{
		need(t, "/usr/share/java/curator-recipes.jar", "libcurator-recipes-java"),
		need(t, "/usr/share/java/curator-x-discovery.jar", "libcurator-discovery-java"),
		need(t, "/usr/share/java/slf4j-simple.jar", "libslf4j-java"),
	}, ":")
	need(t, "/usr/bin/javac", "default-jdk-headless")
	flags := []string{"-Dorg.slf4j.simpleLogger.defaultLogLevel=error", "-cp", classPath, filepath.Join("testdata", file)}
	return launch(t, exec.Command("java", slices.Concat(cluster.QuickJVM(), flags, args)...))
}

// python runs a program of testdata on kazoo.
func python(t *testing.T, file string, args ...string) *program {
	t.Helper()
	need(t, "/usr/lib/python3/dist-packages/kazoo", "python3-kazoo")
	need(t, "/usr/lib/python3/dist-packages/puresasl", "python3-pure-sasl")
	return launch(t, exec.Command("/usr/bin/python3", append([]string{"-u", filepath.Join("testdata", file)}, args...)...))
}
