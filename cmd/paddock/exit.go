package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock-zk/paddock/barrier"
	"github.com/paddock-zk/paddock/client"
	"github.com/paddock-zk/paddock/lock"
	"github.com/paddock-zk/paddock/naming"
	"github.com/paddock-zk/paddock/queue"
)

// The exit codes. Most lie in the range of sysexits.h, clear of those that the
// command under a lock is likely to use.
const (
	exitFailure     = 1
	exitUsage       = 2
	exitConflict    = 65
	exitNoNode      = 66
	exitNoServer    = 69
	exitUnknown     = 74
	exitBusy        = 75
	exitLost        = 76
	exitDenied      = 77
	exitCannotRun   = 126
	exitNoCommand   = 127
	exitSignalsFrom = 128
)

var (
	errWaited   = errors.New("gave up waiting")
	errLost     = errors.New("lost the hold while the command ran")
	errNoServer = errors.New("no server answers")
)

// outcomes gives errors their exit codes, and ZooKeeper's terse names plain
// words. The first match counts.
var outcomes = []struct {
	err   error
	code  int
	words string
}{
	{errLost, exitLost, ""},
	{client.ErrUnknownOutcome, exitUnknown, ""},
	{errWaited, exitBusy, ""},
	{lock.ErrLocked, exitBusy, ""},
	{queue.ErrEmpty, exitBusy, ""},
	{barrier.ErrBroken, exitLost, ""},
	{errNoServer, exitNoServer, ""},
	{client.ErrNoConnection, exitNoServer, ""},
	{client.ErrSessionLost, exitNoServer, ""},
	{client.ErrInvalidPath, exitUsage, ""},
	{naming.ErrNotFound, exitNoNode, ""},
	{client.ErrNoNode, exitNoNode, "no such node"},
	{client.ErrNodeExists, exitConflict, "the node exists"},
	{client.ErrBadVersion, exitConflict, "the node has another version"},
	{client.ErrNotEmpty, exitConflict, "the node has children"},
	{client.ErrNoChildrenForEphemerals, exitConflict, "an ephemeral node cannot have children"},
	{lock.ErrSizeMismatch, exitConflict, ""},
	{barrier.ErrSizeMismatch, exitConflict, ""},
	{naming.ErrTaken, exitConflict, ""},
	{client.ErrInvalidACL, exitUsage, "the server refused the ACL: check each scheme and ID; the scheme auth needs --auth or --tls-cert"},
	{client.ErrNoAuth, exitDenied, "permission denied"},
	{client.ErrAuthFailed, exitDenied, "the server refused the credentials"},
}

// A usageError is a fault in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// advise adds a line that says what to do about err.
func advise(err error, advice string) error { return fmt.Errorf("%w\n%s", err, advice) }

// exitStatus is an exit code to pass on without a message.
type exitStatus int

func (e exitStatus) Error() string { return fmt.Sprint("exit status ", int(e)) }

// report prints what became of cmd, and returns the exit code.
func report(ctx context.Context, cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	if cutShort(ctx, err) {
		return exitSignalsFrom + int(stopSignal(ctx))
	}
	code, text := explain(err)
	if _, ok := errors.AsType[usageError](err); ok {
		code, text = exitUsage, strings.TrimSpace(text)
		if !cmd.HasSubCommands() {
			text += "\nUsage: " + cmd.UseLine()
		}
		text += fmt.Sprintf("\nSee %q.", cmd.CommandPath()+" --help")
	}
	warn(cmd, text)
	return code
}

// cutShort reports whether err says no more than that ctx has ended.
func cutShort(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) && !errors.Is(err, client.ErrUnknownOutcome)
}

func explain(err error) (code int, text string) {
	for _, o := range outcomes {
		if !errors.Is(err, o.err) {
			continue
		}
		if refusal, ok := errors.AsType[*client.Error](err); ok && o.words != "" {
			return o.code, strings.Replace(err.Error(), refusal.Error(), refusal.Path+": "+o.words, 1)
		}
		return o.code, err.Error()
	}
	return exitFailure, err.Error()
}

func warn(cmd *cobra.Command, text string) { cmd.PrintErrf("%s: %s\n", cmd.CommandPath(), text) }
