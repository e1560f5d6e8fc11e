//go:build !unix

package tcp

import "net"

func wrap(c net.Conn, err error) (net.Conn, error) { return c, err }
