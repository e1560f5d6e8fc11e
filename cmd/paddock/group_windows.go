package main

import (
	"errors"
	"os/exec"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/paddock-zk/paddock/client"
)

// A group is a job object, whose processes Windows kills when this one dies.
type group struct{ job windows.Handle }

// guardIfAsked does nothing, since a job object needs no guard.
func guardIfAsked() {}

func startGroup(cmd *exec.Cmd, _ *client.Session) (_ *group, err error) {
	g := new(group)
	if g.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return nil, err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	_, err = windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err == nil {
		err = g.start(cmd)
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

func (g *group) start(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	var assigned error
	err := cmd.Process.WithHandle(func(process uintptr) {
		assigned = windows.AssignProcessToJobObject(g.job, windows.Handle(process))
	})
	if err = errors.Join(err, assigned); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

// signal kills the group, unless the console has passed it a Ctrl-C itself.
func (g *group) signal(sig syscall.Signal) {
	if sig != syscall.SIGINT {
		_ = windows.TerminateJobObject(g.job, exitSignalsFrom+uint32(sig))
	}
}

func (g *group) empty() bool {
	var accounting struct { // JOBOBJECT_BASIC_ACCOUNTING_INFORMATION
		times                             [4]int64
		faults, total, active, terminated uint32
	}
	err := windows.QueryInformationJobObject(g.job, windows.JobObjectBasicAccountingInformation,
		uintptr(unsafe.Pointer(&accounting)), uint32(unsafe.Sizeof(accounting)), nil)
	return err != nil || accounting.active == 0
}

func (g *group) close() { _ = windows.CloseHandle(g.job) }
