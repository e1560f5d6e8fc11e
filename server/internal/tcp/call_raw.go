//go:build linux && !race

package tcp

import (
	"syscall"
	"unsafe"
)

// These calls cannot block, so they need not tell the scheduler. That would
// wake its monitor thread at each hop of a write through an idle ensemble, and
// add a tenth to its time. The race detector needs the ordinary calls.

func read(fd int, b []byte) (int, error)  { return rawCall(syscall.SYS_READ, fd, b) }
func write(fd int, b []byte) (int, error) { return rawCall(syscall.SYS_WRITE, fd, b) }

func rawCall(trap uintptr, fd int, b []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(trap, uintptr(fd), uintptr(unsafe.Pointer(unsafe.SliceData(b))), uintptr(len(b)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
