package vfs

import (
	"errors"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

const maxAsyncWrite = 1 << 20

// A ring is a context of Linux's asynchronous I/O, with room for one write.
// Rings are reused and never destroyed, which would take 30 ms each time.
type ring struct {
	id      uintptr
	done    syscall.RawConn // an eventfd, which the kernel signals and the runtime polls
	buf     []byte          // aligned to Block
	request *iocb
	result  ioEvent
	noWait  unix.Timespec
}

// These are from linux/aio_abi.h.
type (
	iocb struct {
		_            [2]uint64
		op           uint16
		_            int16
		fd           uint32
		buf, size    uint64
		off          int64
		_            uint64
		flags, resfd uint32
	}
	ioEvent struct{ _, _, res, _ int64 }
)

const iocbCmdPwrite, iocbFlagResfd = 1, 1

var idleRings struct {
	sync.Mutex
	list []*ring
}

func newRing() (*ring, error) {
	fd, err := unix.Eventfd(0, unix.EFD_NONBLOCK|unix.EFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	r, done := new(ring), os.NewFile(uintptr(fd), "eventfd")
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&r.id)), 0); errno != 0 {
		return nil, errors.Join(errno, done.Close())
	}
	r.buf = make([]byte, Block+maxAsyncWrite)
	r.buf = r.buf[-address(r.buf)%Block:]
	r.request = &iocb{op: iocbCmdPwrite, buf: address(r.buf), flags: iocbFlagResfd, resfd: uint32(fd)}
	r.done, err = done.SyscallConn()
	return r, err
}

func address(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(&b[0]))) }

func takeRing() (r *ring, err error) {
	idleRings.Lock()
	defer idleRings.Unlock()
	last := len(idleRings.list) - 1
	if last < 0 {
		return newRing()
	}
	r, idleRings.list = idleRings.list[last], idleRings.list[:last]
	return r, nil
}

func (r *ring) release() {
	idleRings.Lock()
	defer idleRings.Unlock()
	idleRings.list = append(idleRings.list, r)
}

// write writes p at off, and holds no thread while the disk works. It writes
// nothing, with no error, if the kernel does not take the request. It releases
// the ring, unless the kernel may still be using it.
func (r *ring) write(fd uintptr, p []byte, off int64) (int, error) {
	r.request.fd, r.request.size, r.request.off = uint32(fd), uint64(copy(r.buf, p)), off
	// This call can block, as on a frozen file system, so the scheduler is told of it.
	if _, _, errno := unix.Syscall(unix.SYS_IO_SUBMIT, r.id, 1, uintptr(unsafe.Pointer(&r.request))); errno != 0 {
		r.release()
		return 0, nil
	}
	if err := r.done.Read(r.completed); err != nil {
		return 0, err
	}
	defer r.release()
	if r.result.res == -int64(unix.EINVAL) {
		return 0, nil // not aligned for this disk, as when a size limit shortens it
	} else if r.result.res < 0 {
		return 0, unix.Errno(-r.result.res)
	}
	return int(r.result.res), nil
}

func (r *ring) completed(uintptr) bool {
	n, _, _ := unix.RawSyscall6(unix.SYS_IO_GETEVENTS, r.id, 0, 1, uintptr(unsafe.Pointer(&r.result)), uintptr(unsafe.Pointer(&r.noWait)), 0)
	return n == 1
}
