package upstream

import (
	"context"
	"net"
)

// watchedConn tells when net/http is waiting on a connection for its next reply.
//
// net/http hands a connection out before it looks at what it has read ahead. Bytes
// beyond the last reply, as after a wrong Content-Length, would pass for the next one.
type watchedConn struct {
	*net.TCPConn
	reading chan struct{} // holds a token during a Read
	closed  context.Context
	close   context.CancelFunc
}

func watch(conn *net.TCPConn) *watchedConn {
	c := &watchedConn{TCPConn: conn, reading: make(chan struct{}, 1)}
	c.closed, c.close = context.WithCancel(context.Background())
	return c
}

func (c *watchedConn) Read(p []byte) (int, error) {
	c.reading <- struct{}{}
	n, err := c.TCPConn.Read(p)
	select {
	case <-c.reading:
	default: // drained took it
	}
	return n, err
}

func (c *watchedConn) Close() error {
	c.close()
	return c.TCPConn.Close()
}

// drained reports whether an idle connection holds nothing unread. It waits only for
// net/http's next step, which is to read on, or to close it for what was left over.
func (c *watchedConn) drained(ctx context.Context) bool {
	if readable(c) {
		return false
	}
	select {
	case <-c.reading:
		return true
	case <-c.closed.Done():
	case <-ctx.Done():
	}
	return false
}
