package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"
)

// A hold is what a job runs under: a lock, a term, a slot or a queue's item.
type hold interface {
	Context() context.Context
	Token() int64
}

// A job is the command after "--". It runs in a process group of its own, so
// that all it starts can be ended before the hold is given up.
type job struct {
	*call
	stdin io.Reader
	env   []string
	grace time.Duration
}

const jobHelp = `

COMMAND gets a fencing token in $PADDOCK_TOKEN, and its exit code is passed on.
It runs in a process group of its own, which is ended before anyone else can
take over: when COMMAND exits, when paddock is signalled or killed, and when
paddock can no longer be sure that its session is alive.`

// withJob makes cmd take PATH -- COMMAND, or just PATH if that is optional.
func withJob(cmd *cobra.Command, required bool) *cobra.Command {
	cmd.Long += jobHelp
	cmd.DisableFlagsInUseLine = true
	cmd.Flags().Duration("grace", 10*time.Second, "how long COMMAND has to stop after a signal, before it is killed")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash == 1 && len(args) > 1 || dash < 0 && len(args) == 1 && !required {
			return nil
		}
		return usagef("give one PATH, then --, then the command")
	}
	return cmd
}

// job returns the job of a command made by withJob, or nil if it was given
// none. It fails for a program that cannot be run, before anything is waited for.
func (c *call) job() (*job, error) {
	if len(c.args) == 0 {
		return nil, nil
	}
	if _, err := exec.LookPath(c.args[0]); err != nil {
		return nil, c.cannotRun(err)
	}
	grace, err := c.cmd.Flags().GetDuration("grace")
	return &job{call: c, stdin: c.cmd.InOrStdin(), grace: grace}, err
}

func (c *call) cannotRun(err error) error {
	warn(c.cmd, err.Error())
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return exitStatus(exitNoCommand)
	}
	return exitStatus(exitCannotRun)
}

// run runs the job while h lasts and ctx has not ended. Whatever it returns,
// the job's processes are gone.
func (j *job) run(ctx context.Context, h hold) error {
	session, err := j.client.Session(ctx)
	if err != nil {
		return err
	}
	cmd := exec.Command(j.args[0], j.args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = j.stdin, j.cmd.OutOrStdout(), j.cmd.ErrOrStderr()
	cmd.Env = append(append(os.Environ(), j.env...), fmt.Sprint("PADDOCK_TOKEN=", h.Token()))
	cmd.WaitDelay = time.Second // for a pipe that something left behind keeps open
	if err := cmp.Or(lost(h), context.Cause(ctx)); err != nil {
		return err
	}
	g, err := startGroup(cmd, session)
	if err != nil {
		return j.cannotRun(err)
	}
	defer g.close()
	exited := make(chan error, 1)
	running, done := context.WithCancel(ctx)
	go func() {
		exited <- cmd.Wait()
		done()
	}()
	select {
	case <-running.Done():
	case <-h.Context().Done():
	}
	// A lease ends a twentieth of the timeout before any server can expire it.
	j.end(g, stopSignal(ctx), h.Context(), session.Timeout()/40)
	err = <-exited
	if cmd.ProcessState == nil {
		return err
	}
	return cmp.Or(lost(h), exitOf(cmd.ProcessState))
}

// end asks the group to stop, and kills what is left after the grace period, or
// after margin once the hold has ended.
func (j *job) end(g *group, sig syscall.Signal, held context.Context, margin time.Duration) {
	polite, cancel := context.WithTimeout(context.Background(), j.grace)
	defer cancel()
	defer context.AfterFunc(held, func() { time.AfterFunc(margin, cancel) })()
	if g.signal(sig); awaitEmpty(polite, g) {
		return
	}
	g.signal(syscall.SIGKILL)
	// What remains after this runs no more code: zombies that nobody reaps.
	dying, stop := context.WithTimeout(context.Background(), time.Second)
	defer stop()
	awaitEmpty(dying, g)
}

// awaitEmpty polls, since only a parent is told of a process's end.
func awaitEmpty(ctx context.Context, g *group) bool {
	for !g.empty() {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(5 * time.Millisecond):
		}
	}
	return true
}

func lost(h hold) error {
	if h.Context().Err() == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", errLost, context.Cause(h.Context()))
}

// exitOf returns a process's exit code as a shell gives it, or nil for 0.
func exitOf(state *os.ProcessState) error {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return exitStatus(exitSignalsFrom + int(status.Signal()))
	} else if !state.Success() {
		return exitStatus(state.ExitCode())
	}
	return nil
}
