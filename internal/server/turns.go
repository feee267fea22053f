package server

import (
	"net"
	"runtime"
)

// wholeMessage is the size under which a read or a write is taken for a whole
// request or reply. The parts of a large body should not each wait for a turn.
const wholeMessage = 4 << 10

// politeConn lets other calls run after it reads a request and before it writes
// a reply. Under load, calls then do their system calls together and their
// computing together, and each stretch of code runs from the processor's caches.
// With nothing else to run, yielding costs little.
type politeConn struct{ *net.TCPConn }

func (c politeConn) Read(buffer []byte) (int, error) {
	n, err := c.TCPConn.Read(buffer)
	if 0 < n && n < wholeMessage {
		runtime.Gosched()
	}
	return n, err
}

func (c politeConn) Write(data []byte) (int, error) {
	if len(data) < wholeMessage {
		runtime.Gosched()
	}
	return c.TCPConn.Write(data)
}
