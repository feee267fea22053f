package upstream

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"time"

	"toolproxy/internal/http1"
	"toolproxy/internal/lazy"
)

// maxPlainBody fits in a socket's buffer, so its write cannot block on a server
// that answers before it reads. Larger requests go through net/http's Transport.
const maxPlainBody = 8 << 10

var requestBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// plainPool sends small requests to an http:// upstream from the caller's own
// goroutine. That spares the two goroutines that net/http's Transport has for each
// connection, and the hand-offs to them.
type plainPool struct {
	address string

	mu     sync.Mutex
	idle   []*plainConn // the longest idle first
	reaper *time.Timer  // set while any are idle
}

// send sends r over one connection, and reports whether it got one.
func (p *plainPool) send(r *http.Request, isWrite bool) (reply *http.Response, sent bool, err error) {
	text := requestBuffers.Get().(*bytes.Buffer)
	defer requestBuffers.Put(text)
	text.Reset()
	if err := http1.WriteRequest(text, r); err != nil {
		return nil, false, err
	}
	// Under load, yielding on each side of the system calls groups them with other
	// calls' own, which costs less CPU. The front door does the same.
	runtime.Gosched()
	ctx := r.Context()
	conn, err := p.connection(ctx, isWrite)
	if err != nil {
		return nil, false, err
	}
	// The socket keeps the deadline, so that the attempt's context needs no timer.
	deadline, _ := ctx.Deadline()
	_ = conn.SetDeadline(deadline)
	body := &plainBody{pool: p, conn: conn, ctx: ctx, stopWatching: context.AfterFunc(lazy.Outer(ctx), func() { _ = conn.Close() })}
	if reply, err = conn.exchange(r, text.Bytes()); err != nil {
		_ = body.Close()
		return nil, true, cmp.Or(ctx.Err(), err)
	}
	body.source, body.reusable = reply.Body, !reply.Close && reply.StatusCode != http.StatusSwitchingProtocols
	if reply.Body == http.NoBody {
		body.finish()
	} else {
		reply.Body = body
	}
	return reply, true, nil
}

// connection returns an idle connection that is still fit for use, or a new one.
func (p *plainPool) connection(ctx context.Context, isWrite bool) (*plainConn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for conn := p.takeIdle(); conn != nil; conn = p.takeIdle() {
		if !unfit(conn.Conn, time.Since(conn.idleSince), isWrite) {
			return conn, nil
		}
		_ = conn.Close()
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", p.address)
	if err != nil {
		return nil, err
	}
	return newPlainConn(socket.(*net.TCPConn)), nil
}

func (p *plainPool) takeIdle() *plainConn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	conn := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return conn
}

// putIdle needs no bound of its own: max_concurrency limits the connections made.
func (p *plainPool) putIdle(conn *plainConn) {
	conn.idleSince = time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, conn)
	if p.reaper == nil {
		p.reaper = time.AfterFunc(idleTimeout, func() { p.closeIdle(idleTimeout) })
	}
}

// closeIdle closes the connections that have been idle for at least the given time.
func (p *plainPool) closeIdle(atLeast time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 && time.Since(p.idle[0].idleSince) >= atLeast {
		_ = p.idle[0].Close()
		p.idle = p.idle[1:]
	}
	if len(p.idle) > 0 {
		p.reaper.Reset(idleTimeout - time.Since(p.idle[0].idleSince))
	} else if p.reaper != nil {
		p.reaper.Stop()
		p.idle, p.reaper = nil, nil
	}
}

// plainBody gives its connection back once it has been read to the end.
type plainBody struct {
	source       io.Reader
	pool         *plainPool
	conn         *plainConn // nil once it is given back or closed
	ctx          context.Context
	stopWatching func() bool
	reusable     bool
}

func (b *plainBody) Read(buffer []byte) (int, error) {
	n, err := b.source.Read(buffer)
	if err == io.EOF { //nolint:errorlint // a wrapped EOF is a cut-off body
		b.finish()
	} else if err != nil {
		err = cmp.Or(b.ctx.Err(), err)
	}
	return n, err
}

func (b *plainBody) finish() {
	// Bytes beyond the reply would be taken for the next call's.
	if b.conn != nil && b.reusable && b.conn.reader.Buffered() == 0 && b.stopWatching() {
		b.pool.putIdle(b.conn)
		b.conn = nil
	}
	_ = b.Close()
}

// Close drops the connection if any of the body is unread, however long that is.
func (b *plainBody) Close() error {
	if b.conn == nil {
		return nil
	}
	b.stopWatching()
	err := b.conn.Close()
	b.conn = nil
	return err
}
