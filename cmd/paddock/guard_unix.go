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

	"github.com/paddock-zk/paddock/client"
)

// guardName is the name under which this program acts as a guard. It does not
// contain "paddock", so that killing by that name spares the guard.
const guardName = "lock-guard"

// A guard is a second process that kills a process group when this one cannot.
// It reads the group's id from a pipe, and then again and again how long to wait
// for the next line. The pipe closes however this process dies.
type guard struct {
	cmd     *exec.Cmd
	pipe    io.Writer
	beating sync.WaitGroup
	done    chan struct{}
}

func startGuard() (*guard, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	g := &guard{done: make(chan struct{}), cmd: &exec.Cmd{
		Path: self, Args: []string{guardName},
		SysProcAttr: &syscall.SysProcAttr{Setsid: true}, // out of reach of signals to our group
	}}
	if g.pipe, err = g.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	return g, g.cmd.Start()
}

// watch puts a group in the guard's care.
func (g *guard) watch(group int, session *client.Session) {
	// The guard strikes after this process would have, a fortieth of the timeout
	// past the lease, and before any server can expire the session, at a twentieth.
	beat := func() { fmt.Fprintln(g.pipe, int64(session.LeaseLeft()+session.Timeout()/30)) }
	fmt.Fprintln(g.pipe, group)
	beat()
	g.beating.Go(func() {
		for tick := time.Tick(session.Timeout() / 64); ; beat() {
			select {
			case <-tick:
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
	var group int
	if _, err := fmt.Scanln(&group); err != nil || group < 2 {
		os.Exit(exitFailure)
	}
	kill := func() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
		os.Exit(0)
	}
	var patience time.Duration
	for silence := time.AfterFunc(time.Second, kill); ; silence.Reset(patience) {
		if _, err := fmt.Scanln(&patience); err != nil {
			kill()
		}
	}
}
