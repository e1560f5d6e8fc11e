//go:build unix

package front

import (
	"net"
	"syscall"
)

// nonBlockingWriter returns a function that writes as much as nc takes at once,
// or nil if nc is not a plain socket. An error counts as nothing written: the
// blocking write that follows will meet it again.
func nonBlockingWriter(nc net.Conn) func([]byte) int {
	tcp, ok := nc.(*net.TCPConn)
	if !ok {
		return nil
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	// One closure serves all calls, which therefore allocate nothing.
	var data []byte
	var n int
	try := func(fd uintptr) bool {
		n, _ = syscall.Write(int(fd), data)
		return true
	}
	return func(b []byte) int {
		data, n = b, 0
		_ = raw.Write(try)
		data = nil
		return max(n, 0)
	}
}
