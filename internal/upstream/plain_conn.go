package upstream

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"runtime"
	"syscall"
	"time"

	"toolproxy/internal/http1"
)

var errLongHeaders = errors.New("server response headers exceeded the limit")

// plainConn is one of a plainPool's connections.
type plainConn struct {
	net.Conn
	raw       syscall.RawConn
	reader    *bufio.Reader
	limit     io.LimitedReader // between the two, to bound a reply's headers
	idleSince time.Time
}

func newPlainConn(socket *net.TCPConn) *plainConn {
	c := &plainConn{Conn: socket, limit: io.LimitedReader{R: socket}}
	c.raw, _ = socket.SyscallConn() // fails only for a nil socket
	c.reader = bufio.NewReader(&c.limit)
	return c
}

func (c *plainConn) exchange(r *http.Request, text []byte) (*http.Response, error) {
	if err := c.writeRequest(text); err != nil {
		return nil, err
	}
	c.limit.N = maxReplyHeaders
	defer func() { c.limit.N = math.MaxInt64 }()
	_, err := c.reader.Peek(1)
	runtime.Gosched() // after an error too, or failures would overtake successes and reach the breaker in a row
	if err != nil {
		return nil, err
	}
	for {
		reply, err := http1.ReadResponse(c.reader, r)
		if err != nil && c.limit.N <= 0 {
			return nil, errLongHeaders
		}
		// An interim reply, such as 103, comes before the real one.
		if err != nil || reply.StatusCode/100 != 1 || reply.StatusCode == http.StatusSwitchingProtocols {
			return reply, err
		}
	}
}

// writeRequest also waits for the reply to start, if the connection has just been
// found quiet. A plain Read would first spend a system call to find nothing.
func (c *plainConn) writeRequest(text []byte) (err error) {
	if c.idleSince.IsZero() { // it is new, and the wait would miss a server that spoke first
		_, err = c.Write(text)
		return err
	}
	written := false
	// Read calls this at once, and after a false once more, when data has come.
	// If the wait fails, so does the next read.
	_ = c.raw.Read(func(uintptr) (done bool) {
		if written {
			return true
		}
		written = true
		_, err = c.Write(text)
		return err != nil
	})
	return err
}
