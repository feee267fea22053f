package fastlane

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"toolproxy/internal/http1"
	"toolproxy/internal/lazy"
)

// watchAfter is how long a call runs before a goroutine starts to watch for its
// caller's hang-up. Quicker calls are spared that goroutine and its read.
const watchAfter = 25 * time.Millisecond

// connection is one client's connection while the lane has it.
type connection struct {
	lane   *Lane
	socket *socket
	reader *bufio.Reader
	idle   atomic.Bool // between requests; whoever clears it has the socket

	watcher *time.Timer // set at the end of each body; once it fires, watch has the reader
	heard   chan error  // gives the reader back: nil when a request has started
	ctx     context.Context
	hangUp  context.CancelFunc

	// These are used again for each request.
	request http.Request
	body    requestBody
	reply   reply
}

func newConnection(l *Lane, conn net.Conn, buffers *bufio.ReadWriter, remote string) *connection {
	c := &connection{lane: l, socket: withUnread(conn, buffers.Reader), reader: buffers.Reader, heard: make(chan error, 1)}
	c.reader.Reset(c.socket)
	c.ctx, c.hangUp = context.WithCancel(context.Background())
	c.request = http.Request{URL: new(url.URL), Header: http.Header{}, Body: &c.body, RemoteAddr: remote}
	c.reply = reply{socket: c.socket, writer: buffers.Writer, header: http.Header{}, body: &c.body}
	return c
}

func (c *connection) run() {
	handedBack := false
	defer func() {
		if cause := recover(); cause != nil {
			c.lane.server.ErrorLog.Printf("http: panic serving %s: %v\n%s", c.request.RemoteAddr, cause, debug.Stack())
		}
		if !handedBack {
			_ = c.socket.Close()
		}
	}()
	defer context.AfterFunc(c.lane.closing, c.closeIfIdle)()
	c.watcher = time.AfterFunc(watchAfter, c.watch)
	defer c.watcher.Stop()

	for c.awaitRequest() {
		handler := c.readHead()
		if handler == nil {
			_ = c.socket.SetDeadline(time.Time{})
			handedBack = c.lane.handBack(withUnread(c.socket, c.reader))
			return
		}
		if !c.serve(handler) {
			return
		}
	}
}

func (c *connection) closeIfIdle() {
	if c.idle.Swap(false) {
		_ = c.socket.Close()
	}
}

func (c *connection) watch() {
	err := c.peekRequest()
	if err != nil {
		c.hangUp()
	}
	c.heard <- err
}

// peekRequest waits for a request to start. Like net/http it looks at four bytes,
// and skips those that are the line ends which old clients send after a body.
func (c *connection) peekRequest() error {
	start, err := c.reader.Peek(4)
	_, _ = c.reader.Discard(len(start) - len(bytes.TrimLeft(start, "\r\n")))
	return err
}

func (c *connection) awaitRequest() bool {
	c.idle.Store(true) // first, so that closeIfIdle sees it if the next line misses the closing
	if c.lane.closing.Err() != nil {
		return false
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(c.lane.server.IdleTimeout))
	var err error
	if c.watcher.Stop() {
		runtime.Gosched() // under load the request comes meanwhile, and one read will do
		err = c.peekRequest()
	} else {
		err = <-c.heard
	}
	return c.idle.Swap(false) && err == nil
}

// readHead returns the request's handler, or nil, with nothing read, if the
// request is not for the lane.
func (c *connection) readHead() http.Handler {
	buffered, _ := c.reader.Peek(c.reader.Buffered())
	size := http1.ParsePost(buffered, &c.request)
	if size == 0 {
		return nil
	}
	handler := c.lane.handlerFor(&c.request)
	if handler != nil {
		_, _ = c.reader.Discard(size)
	}
	return handler
}

// serve answers the request, and reports whether another may follow.
func (c *connection) serve(handler http.Handler) bool {
	c.body = requestBody{Body: http1.Body{Source: c.reader, Left: c.request.ContentLength}, connection: c}
	if c.body.Left > int64(c.reader.Buffered()) {
		_ = c.socket.SetReadDeadline(time.Now().Add(c.lane.server.ReadTimeout))
	}
	ctx := lazy.WithCancel(c.ctx)
	defer ctx.Cancel()
	c.request = *c.request.WithContext(ctx)
	c.reply.reset()
	handler.ServeHTTP(&c.reply, &c.request)
	return c.reply.finish()
}

// requestBody sets the watcher once it has been read to its end.
type requestBody struct {
	http1.Body
	connection *connection
	ended      bool
}

func (b *requestBody) Read(buffer []byte) (int, error) {
	n, err := b.Body.Read(buffer)
	if b.Left == 0 && !b.ended {
		b.ended = true
		_ = b.connection.socket.SetReadDeadline(time.Time{}) // the call may take any time
		b.connection.watcher.Reset(watchAfter)
	}
	return n, err
}

// skipRest reads what the handler left, and reports whether the body is whole.
func (b *requestBody) skipRest() bool {
	if !b.ended {
		_, _ = io.Copy(io.Discard, b)
	}
	return b.ended
}
