package main

import (
	"context"
	"net"
)

// A cable is a worker's network, which the tour can cut.
type cable struct {
	whole context.Context
	cut   context.CancelFunc
}

func newCable() cable {
	whole, cut := context.WithCancel(context.Background())
	return cable{whole, cut}
}

func (c cable) dial(ctx context.Context, addr string) (net.Conn, error) {
	if err := c.whole.Err(); err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err == nil {
		context.AfterFunc(c.whole, func() { conn.Close() })
	}
	return conn, err
}
