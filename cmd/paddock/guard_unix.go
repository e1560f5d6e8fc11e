//go:build unix

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"
)

// guardName is the name under which this program acts as a guard. It does not
// contain "paddock", so that killing by that name spares the guard.
const guardName = "lock-guard"

// A guard is a second process that kills a process group when this one cannot.
// It reads the group's id from a pipe, and then a heartbeat. The pipe closes
// however this process dies, a session timeout before its lock can pass on.
type guard struct {
	cmd      *exec.Cmd
	pipe     io.Writer
	patience time.Duration
	beating  sync.WaitGroup
	done     chan struct{}
}

func startGuard(patience time.Duration) (*guard, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	g := &guard{patience: patience, done: make(chan struct{}), cmd: &exec.Cmd{
		Path: self, Args: []string{guardName},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of signals to our group
	}}
	if g.pipe, err = g.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return g, g.cmd.Start()
}

// watch puts a group in the guard's care.
func (g *guard) watch(group int) {
	fmt.Fprintln(g.pipe, group, int64(g.patience))
	g.beating.Go(func() {
		for beat := time.Tick(g.patience / 8); ; {
			select {
			case <-beat:
				fmt.Fprintln(g.pipe)
			case <-g.done:
				return
			}
		}
	})
}

// dismiss ends the guard, and leaves the group alone.
func (g *guard) dismiss() {
	close(g.done)
	_ = g.cmd.Process.Kill()
	_ = g.cmd.Wait()
	g.beating.Wait()
}

// guardIfAsked does the guard's work and exits, in a process started as one.
func guardIfAsked() {
	if os.Args[0] != guardName {
		return
	}
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP) // a service manager signals every process
	var (
		group    int
		patience time.Duration
	)
	if _, err := fmt.Scanln(&group, &patience); err != nil || group < 2 {
		os.Exit(exitFailure)
	}
	kill := func() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		os.Exit(0)
	}
	for silence := time.AfterFunc(patience, kill); ; silence.Reset(patience) {
		if _, err := os.Stdin.Read(make([]byte, 64)); err != nil {
			kill()
		}
	}
}
