//go:build !linux

package cluster

import (
	"errors"
	"os/exec"
)

const sigStop, sigCont = 0, 0

func startTethered(*exec.Cmd) error { return errors.New("running server processes needs Linux") }

func killGroup(int) {}
