//go:build !unix

package front

import "net"

// nonBlockingWriter returns nil: only Unix has a write that never blocks.
func nonBlockingWriter(net.Conn) func([]byte) int { return nil }
