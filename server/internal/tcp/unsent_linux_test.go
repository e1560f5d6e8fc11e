package tcp

import (
	"net"
	"testing"
)

func TestKernelQueuesLittleForAPeerThatDoesNotRead(t *testing.T) {
	l, err := Listen("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	deaf, err := new(net.Dialer).DialContext(t.Context(), "tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer deaf.Close()
	c, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	if taken := c.(EagerWriter).WriteNow(make([]byte, 8<<20)); taken == 0 || taken > 4*maxUnsent {
		t.Errorf("the kernel took %d bytes", taken)
	}
}
