//go:build unix && (!linux || race)

package tcp

import "syscall"

var read, write = syscall.Read, syscall.Write
