// Package faults runs real server processes under kill -9, SIGSTOP, partitions,
// a full disk and overload. It needs Linux, and Debian's zookeeper package.
//
// The long runs are behind flags:
//
//	go test -v ./faults -run Soak -soak 20m -timeout 0
//	go test -v ./faults -run Scale -full -timeout 0
package faults
