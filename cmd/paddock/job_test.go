//go:build unix

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/election"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/server"
)

func sh(script string) []string { return []string{"--", "sh", "-c", script} }

// spawn is start in a process of its own, which leads a process group.
func (c cli) spawn(line string, rest ...string) (*started, int) {
	cmd := exec.Command(must(os.Executable()), c.argv(line, rest)...)
	s := &started{t: c.t, line: line, done: make(chan struct{})}
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), asProgram+"=1"), &s.out, &s.err
	cmd.SysProcAttr, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, time.Second
	check(c.t, cmd.Start())
	go func() {
		defer close(s.done)
		_ = cmd.Wait()
		s.code = cmd.ProcessState.ExitCode()
	}()
	c.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-s.done
	})
	return s, cmd.Process.Pid
}

// A witness tells at any moment whether a script or any of its descendants is
// alive, since they all have its named pipe open.
type witness struct {
	path string
	fd   int
}

func newWitness(t *testing.T) witness {
	path := filepath.Join(t.TempDir(), "pipe")
	check(t, syscall.Mkfifo(path, 0o600))
	w := witness{path, must(syscall.Open(path, syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0))}
	t.Cleanup(func() { syscall.Close(w.fd) })
	return w
}

func (w witness) sh(script string) []string { return sh("exec 3>'" + w.path + "'; " + script) }

func (w witness) alive() bool {
	_, err := syscall.Read(w.fd, make([]byte, 1))
	return errors.Is(err, syscall.EAGAIN)
}

// stubborn has a child, and neither heeds SIGTERM.
const stubborn = `trap "" TERM; sleep 100 & echo started; wait`

// proxy forwards connections to addr, and drops all bytes once cut is set.
func proxy(t *testing.T, addr string, cut *atomic.Bool) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	var wg sync.WaitGroup
	forward := func(to, from net.Conn) {
		defer to.Close()
		buf := make([]byte, 4096)
		for n, err := from.Read(buf); err == nil && !cut.Load(); n, err = from.Read(buf) {
			_, _ = to.Write(buf[:n])
		}
		_, _ = io.Copy(io.Discard, from)
	}
	wg.Go(func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far := must(net.Dial("tcp", addr))
			wg.Go(func() { forward(near, far) })
			wg.Go(func() { forward(far, near) })
		}
	})
	t.Cleanup(func() {
		l.Close()
		wg.Wait()
	})
	return l.Addr().String()
}

func TestTheCommandEndsBeforeTheLockPassesOn(t *testing.T) {
	t.Parallel()
	const short = " --session-timeout 3s"
	for name, test := range map[string]struct {
		flags   string
		signal  syscall.Signal // to its process group; with none, it is cut off
		code    int
		message string
	}{
		"signalled": {" --grace 200ms", syscall.SIGTERM, 128 + 9, ""},
		"killed":    {short, syscall.SIGKILL, -1, ""},
		"frozen":    {short, syscall.SIGSTOP, exitLost, "lost the hold"},
		"cut off":   {short, 0, exitLost, "lost the hold"},
	} {
		t.Run(name, func(t *testing.T) {
			s, _ := standalone(t, server.Config{})
			w, cut := newWitness(t), new(atomic.Bool)
			holder, pid := clientOf(t, proxy(t, s.Addr(), cut)).spawn("lock /l"+test.flags, w.sh(stubborn)...)
			holder.out.await(t, "started")
			rival := lock.New(connect(t, s.Addr()), "/l")
			if _, err := rival.TryLock(t.Context()); !errors.Is(err, lock.ErrLocked) || !w.alive() {
				t.Fatalf("while the command runs: TryLock = %v, alive = %v", err, w.alive())
			}
			cut.Store(test.signal == 0)
			check(t, syscall.Kill(-pid, test.signal))
			must(rival.Lock(t.Context()))
			if w.alive() {
				t.Fatal("the command runs, and another has the lock")
			}
			if test.signal == syscall.SIGSTOP {
				check(t, syscall.Kill(pid, syscall.SIGCONT))
			}
			holder.exits(test.code, test.message)
		})
	}
}

func TestASignalIsPassedOnAndTheLockKeptWhileTheGroupCleansUp(t *testing.T) {
	_, c := standalone(t, server.Config{})
	goOn := filepath.Join(t.TempDir(), "go-on")
	cleaner := `trap 'echo cleaning; until [ -e "` + goOn + `" ]; do sleep 0.01; done; echo clean; exit' HUP; echo started; while :; do sleep 0.01; done`
	holder, pid := c.spawn("lock /l --grace 1m", sh("trap 'exit 9' HUP; ("+cleaner+") & wait")...)
	holder.out.await(t, "started")
	check(t, syscall.Kill(pid, syscall.SIGHUP))
	holder.out.await(t, "cleaning")
	c.fails(exitBusy, "held by another", "lock /l --no-wait", "--", "true")
	check(t, os.WriteFile(goOn, nil, 0o600))
	if out := holder.exits(9, ""); !strings.HasSuffix(out, "clean\n") {
		t.Errorf("the clean-up was cut short: %q", out)
	}
	c.ok("lock /l --no-wait", "--", "true")
}

func TestLockRunsACommandAsAShellWould(t *testing.T) {
	_, c := standalone(t, server.Config{})
	c.reading("in").prints("in|a  b|$HOME|--wait|", "lock /l", append(sh(`printf '%s|' "$(cat)" "$@"`), "sh", "a  b", "$HOME", "--wait")...)
	c.fails(3, "oops", "lock /l", sh("echo oops >&2; exit 3")...)
	c.fails(128+9, "", "lock /l", sh("kill -9 $$")...)
	c.fails(exitNoCommand, "not found", "lock /l", "--", "no-such-program")
	c.fails(exitCannotRun, "permission denied", "lock /l", "--", "./main.go")
	token := func() int { return must(strconv.Atoi(c.ok("lock /l", sh("printf $PADDOCK_TOKEN")...))) }
	if first, second := token(), token(); first >= second {
		t.Errorf("token %d, and then %d", first, second)
	}
	w := newWitness(t)
	if c.ok("lock /l", w.sh("sleep 100 &")...); w.alive() {
		t.Error("what the command left behind outlives the lock")
	}
}

func TestSharedAndCountedLocks(t *testing.T) {
	_, c := standalone(t, server.Config{})
	for _, line := range []string{"lock /rw --shared", "lock /rw --shared", "lock /two --max 2", "lock /two --max 2"} {
		c.start(line, sh("echo started; exec sleep 100")...).out.await(t, "started")
	}
	c.fails(exitBusy, "held by another", "lock /two --max 2 --no-wait", "--", "true")
	c.fails(exitConflict, "size", "lock /two --max 3", "--", "true")
	c.fails(exitBusy, "gave up", "lock /rw --wait 50ms", "--", "true")

	writer := c.start("lock /rw", "--", "true")
	var line []jsonHolder
	eventually(t, "the writer waits", func() bool {
		line = decode[[]jsonHolder](t, c.ok("holders /rw --json"))
		return len(line) == 3
	})
	for i, h := range line {
		if reader := i < 2; h.Holds != reader || h.Shared != reader || h.PID != os.Getpid() {
			t.Errorf("in place %d: %+v", i, h)
		}
	}
	writer.stop()
	writer.exits(128+15, "")
	if out := c.ok("holders /rw"); strings.Count(out, "holds (shared)") != 2 || strings.Contains(out, "waits") {
		t.Errorf("after the writer gave up:\n%s", out)
	}
}

func TestElectStandsAgainAfterALoss(t *testing.T) {
	s, c := standalone(t, server.Config{})
	w := newWitness(t)
	leader := c.start("elect /e --value host-1", w.sh(`echo "leads $PADDOCK_TOKEN"; exec sleep 100`)...)
	leader.out.await(t, "leads")
	e := election.New(connect(t, s.Addr()), "/e")
	first := must(e.Leader(t.Context()))
	if got, want := leader.out.String(), fmt.Sprintln("leads", first.Token); got != want || string(first.Data) != "host-1" {
		t.Errorf("the command printed %q, want %q; others see %q", got, want, first.Data)
	}
	c.ok("rm", decode[[]jsonHolder](t, c.ok("holders /e --json"))[0].Path)
	leader.out.await(t, `leads \d+\nleads`)
	leader.stop()
	leader.exits(128+15, "standing again")
	if _, err := e.Leader(t.Context()); !errors.Is(err, election.ErrNoLeader) || w.alive() {
		t.Errorf("after the stop: Leader = %v, alive = %v", err, w.alive())
	}
	c.fails(4, "", "elect /e", sh("exit 4")...)
}

func TestAnItemIsRemovedOnlyWhenItsCommandSucceeds(t *testing.T) {
	_, c := standalone(t, server.Config{})
	c.ok("queue put /q mail")
	c.fails(3, "", "queue take /q", sh("exit 3")...)
	stopped := c.start("queue take /q", sh(`trap "exit 0" TERM; echo started; while :; do sleep 0.01; done`)...)
	stopped.out.await(t, "started")
	stopped.stop()
	stopped.exits(128+15, "")
	c.fails(exitBusy, "no item", "queue take /q --no-wait --dead-letters /dead --max-deliveries 2")
	c.prints("mail 1", "queue take /dead", sh(`printf '%s %s' "$(cat)" $PADDOCK_DELIVERIES`)...)
	c.prints("0\n", "queue len /dead")
}

func TestServeStopsCleanlyOnSIGTERMAndKeepsItsDataThroughAKill(t *testing.T) {
	t.Parallel()
	serve := cli{t: t}.with("--addr", "127.0.0.1:0", "--http-addr", "off", "--data-dir", t.TempDir())
	for i, stop := range []struct {
		signal syscall.Signal
		code   int
	}{{syscall.SIGKILL, -1}, {syscall.SIGTERM, 0}} {
		s, pid := serve.spawn("serve")
		clientOf(t, s.err.await(t, `msg=ready.* clients=(\S+)`)[1]).prints(fmt.Sprintln(i+1), "id /n")
		serve.fails(exitFailure, "in use by another server", "serve")
		check(t, syscall.Kill(pid, stop.signal))
		s.exits(stop.code, "")
	}
}
