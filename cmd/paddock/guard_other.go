//go:build unix && !linux

package main

import (
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

func dieWithParent(*syscall.SysProcAttr) {}
