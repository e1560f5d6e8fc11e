package tcp

import "golang.org/x/sys/unix"

// maxUnsent bounds what the kernel queues beyond the bytes in flight. It would
// take megabytes, and wake a writer only when much of that has gone, so that a
// client that reads steadily would look stalled.
const maxUnsent = 128 << 10

func limitUnsent(fd uintptr) {
	_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) // the socket works without it
}
