//go:build unix

package main

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/paddock-zk/paddock/client"
)

// A group is a command's process group.
type group struct {
	id       int
	guard    *guard
	terminal bool // the group has been lent the terminal
}

// startGroup starts cmd in a new group, which is killed if this process dies,
// or stands still until the session's lease has run out.
func startGroup(cmd *exec.Cmd, session *client.Session) (*group, error) {
	guard, err := startGuard()
	if err != nil {
		return nil, fmt.Errorf("start the command's guard: %w", err)
	}
	g := &group{guard: guard, terminal: ownsTerminal(cmd)}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Foreground: g.terminal, Ctty: syscall.Stdin}
	dieWithParent(cmd.SysProcAttr)
	// The command inherits this. Ctrl-Z would stop only one of us, and either
	// the lock would be kept for nobody or the command would go on without it.
	signal.Ignore(syscall.SIGTSTP)
	if err := cmd.Start(); err != nil {
		g.close()
		return nil, err
	}
	g.id = cmd.Process.Pid
	guard.watch(g.id, session)
	return g, nil
}

// ownsTerminal reports whether cmd reads a terminal that is ours to lend: this
// process is in the foreground, and feeds no pager that needs it too.
func ownsTerminal(cmd *exec.Cmd) bool {
	out, err := os.Stdout.Stat()
	if err != nil || out.Mode()&fs.ModeNamedPipe != 0 || cmd.Stdin != os.Stdin {
		return false
	}
	foreground, err := unix.IoctlGetInt(syscall.Stdin, unix.TIOCGPGRP)
	return err == nil && foreground == syscall.Getpgrp()
}

func (g *group) signal(sig syscall.Signal) {
	_ = syscall.Kill(-g.id, sig) // fails if the group is empty
}

func (g *group) empty() bool {
	// As a container's first process we inherit the orphans, which count until
	// they are reaped. The command itself is left to exec.Cmd.Wait.
	for reap := syscall.Kill(g.id, 0) != nil; reap; {
		pid, _ := syscall.Wait4(-g.id, nil, syscall.WNOHANG, nil)
		reap = pid > 0
	}
	return syscall.Kill(-g.id, 0) != nil
}

// close dismisses the guard and takes the terminal back.
func (g *group) close() {
	g.guard.dismiss()
	if g.terminal {
		signal.Ignore(syscall.SIGTTOU) // which asking from the background raises
		_ = unix.IoctlSetPointerInt(syscall.Stdin, unix.TIOCSPGRP, syscall.Getpgrp())
	}
}
