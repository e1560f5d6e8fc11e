package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"go.uber.org/goleak"

	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/server"
)

// asProgram, in the environment, makes the test binary act as paddock.
const asProgram = "TEST_AS_PADDOCK"

func TestMain(m *testing.M) {
	guardIfAsked()
	if os.Getenv(asProgram) != "" {
		main()
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PADDOCK_") {
			os.Unsetenv(name)
		}
	}
	// A test that names no server must not find the developer's.
	os.Setenv("PADDOCK_SERVERS", "no:server")
	os.Setenv("PADDOCK_HTTP", "no:server")
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	goleak.VerifyTestMain(m)
}

// patience bounds every wait, so that a broken test says what it waited for.
const patience = time.Minute

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	deadline := time.After(patience)
	for poll := time.Tick(10 * time.Millisecond); !holds(); {
		select {
		case <-poll:
		case <-deadline:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A stream is output that can be read while it is written.
type stream struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *stream) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *stream) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}

// await returns the first match of pattern, and its groups.
func (s *stream) await(t *testing.T, pattern string) (match []string) {
	t.Helper()
	defer func() {
		if match == nil {
			t.Logf("the output so far:\n%s", s)
		}
	}()
	re := regexp.MustCompile(pattern)
	eventually(t, "the output matches "+pattern, func() bool {
		match = re.FindStringSubmatch(s.String())
		return match != nil
	})
	return match
}

// A cli runs command lines in this process, with flags added to each.
type cli struct {
	t     *testing.T
	flags []string
	stdin string
}

func (c cli) with(flags ...string) cli {
	c.flags = slices.Concat(c.flags, flags)
	return c
}

func (c cli) reading(stdin string) cli {
	c.stdin = stdin
	return c
}

// argv splits line at spaces, and adds the flags and then the rest.
func (c cli) argv(line string, rest []string) []string {
	return slices.Concat(strings.Fields(line), c.flags, rest)
}

// A started command is running or has ended.
type started struct {
	t        *testing.T
	line     string
	out, err stream
	stop     context.CancelFunc
	done     chan struct{}
	code     int
}

func (c cli) start(line string, rest ...string) *started {
	ctx, stop := context.WithCancel(context.Background())
	s := &started{t: c.t, line: line, stop: stop, done: make(chan struct{})}
	go func() {
		defer close(s.done)
		s.code = run(ctx, c.argv(line, rest), strings.NewReader(c.stdin), &s.out, &s.err)
	}()
	c.t.Cleanup(func() {
		stop()
		<-s.done
	})
	return s
}

func (s *started) wait() int {
	s.t.Helper()
	select {
	case <-s.done:
	case <-time.After(patience):
		s.t.Fatalf("paddock %s does not end\n%s", s.line, &s.err)
	}
	return s.code
}

// exits checks the exit code and the message, and returns the output.
func (s *started) exits(code int, message string) string {
	s.t.Helper()
	if s.wait() != code || !strings.Contains(s.err.String(), message) {
		s.t.Fatalf("paddock %s exited with %d, want %d and %q\n%s%s", s.line, s.code, code, message, &s.out, &s.err)
	}
	return s.out.String()
}

func (c cli) ok(line string, rest ...string) string {
	c.t.Helper()
	return c.start(line, rest...).exits(0, "")
}

func (c cli) prints(want, line string, rest ...string) {
	c.t.Helper()
	if got := c.ok(line, rest...); got != want {
		c.t.Errorf("paddock %s printed %q, want %q", line, got, want)
	}
}

func (c cli) fails(code int, message, line string, rest ...string) string {
	c.t.Helper()
	return c.start(line, rest...).exits(code, message)
}

func decode[T any](t *testing.T, text string) (v T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(text), &v))
	return v
}

// standalone starts a server, and makes the test parallel.
func standalone(t *testing.T, cfg server.Config) (*server.Server, cli) {
	t.Parallel()
	cfg.DataDir, cfg.Addr, cfg.HTTPAddr = t.TempDir(), "127.0.0.1:0", server.Off
	cfg.MinSessionTimeout = time.Second
	s := must(server.Start(cfg))
	t.Cleanup(func() { s.Close() })
	check(t, s.Ready(t.Context()))
	return s, clientOf(t, s.Addr())
}

func clientOf(t *testing.T, addr string) cli {
	return cli{t: t}.with("--servers", addr, "--timeout", patience.String())
}

func connect(t *testing.T, addr string) *client.Client {
	c := must(client.Connect(t.Context(), addr))
	t.Cleanup(func() { c.Close() })
	return c
}

func TestVersion(t *testing.T) {
	if out := (cli{t: t}).ok("version"); !regexp.MustCompile(`^paddock \S+\n$`).MatchString(out) {
		t.Errorf("version printed %q", out)
	}
}

func TestABadCommandLineIsExplained(t *testing.T) {
	for line, message := range map[string]string{
		"gett":                                 "Did you mean",
		"get":                                  "Usage: paddock get PATH",
		"get a":                                "starts with /",
		"get /a --nope":                        "unknown flag",
		"get /a --auth ann":                    "USER:PASSWORD",
		"get /a --tls-key k":                   "needs --tls-cert",
		"get /a --timeout 0":                   "above 0",
		"set /a":                               "--file -",
		"set /a x --file f":                    "not both",
		"lock /a true":                         "then --",
		"lock /a --":                           "then --",
		"lock /a --wait 5 -- true":             "missing unit",
		"lock /a --wait 0s -- true":            "above 0",
		"lock /a --shared --max 2 -- true":     "none of the others",
		"queue":                                "Available Commands",
		"queue pop /q":                         "unknown command",
		"barrier meet /b":                      "parties",
		"members add 4=host:1:2":               "server.N=",
		"members remove x --http 127.0.0.1:0":  "not a member's ID",
		"backup f --log-dir d":                 "needs --data-dir",
		"serve --config zoo.cfg --data-dir d":  "none of the others",
		"status --auth a:b --http 0.invalid:0": "unencrypted",
	} {
		cli{t: t}.fails(exitUsage, message, line)
	}
}

func TestEveryCommandHasAnExampleAndIsInTheManual(t *testing.T) {
	manual := string(must(os.ReadFile("../../docs/cli.md")))
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		name := strings.TrimPrefix(cmd.CommandPath(), "paddock ")
		if cmd.Example == "" {
			t.Errorf("%s has no example", name)
		}
		if !strings.Contains(manual, "`"+name) {
			t.Errorf("the manual lacks %s", name)
		}
		for _, sub := range cmd.Commands() {
			visit(sub)
		}
	}
	visit(newRoot())
	for _, o := range outcomes {
		if !strings.Contains(manual, fmt.Sprintf("| %d |", o.code)) {
			t.Errorf("the manual lacks exit code %d", o.code)
		}
	}
}
