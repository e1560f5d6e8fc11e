package cluster

import (
	"os/exec"
	"syscall"
)

const sigStop, sigCont = syscall.SIGSTOP, syscall.SIGCONT

func startTethered(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd.Start()
}

func killGroup(pid int) {
	_ = syscall.Kill(-pid, syscall.SIGKILL) // fails only if the group is already gone
}
