package vfs

import (
	"errors"
	"io/fs"
	"syscall"
)

// Sync uses fdatasync, which unlike fsync does not wait for the file's times.
func (f osFile) Sync() error {
	conn, err := f.SyscallConn()
	if err != nil {
		return err
	}
	var syncErr error = syscall.EINTR
	for err == nil && errors.Is(syncErr, syscall.EINTR) {
		err = conn.Control(func(fd uintptr) { syncErr = syscall.Fdatasync(int(fd)) })
	}
	if err == nil {
		err = syncErr
	}
	if err != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
	}
	return nil
}
