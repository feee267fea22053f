package upstream

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

// writeIdleLimit is how long a connection may have been idle and still carry a
// write. Servers close idle connections after as little as two seconds, and a
// write that crosses such a close on the wire could only be called "unknown".
const writeIdleLimit = time.Second

var errConnectionLost = fmt.Errorf("the connection was lost: %w", io.EOF)

// sending follows one request through net/http.
type sending struct {
	trace   httptrace.ClientTrace
	ctx     context.Context
	isWrite bool
	sent    atomic.Bool // it got a live connection, so some of it may have left
	reused  atomic.Bool // that connection had carried other requests
	http2   atomic.Bool
	stale   atomic.Bool // its last connection was unfit, and was closed unused
}

type sendingKey struct{}

// refuseResend is a Transport's Proxy. net/http asks for that before each send,
// its own silent resends included, so it is the one place where those can be
// stopped. Over HTTP/2 they are left alone: there the server has said that it
// never processed the request, as in the GOAWAY that ends each connection.
func refuseResend(r *http.Request) (*url.URL, error) {
	if s, ok := r.Context().Value(sendingKey{}).(*sending); ok && s.sent.Load() && !s.http2.Load() {
		return nil, errConnectionLost
	}
	return http.ProxyFromEnvironment(r)
}

// sendOnce sends r over one live connection at most, and reports whether it got one.
func (t *Transport) sendOnce(r *http.Request, isWrite bool) (reply *http.Response, sent bool, err error) {
	pool := t.reads
	if isWrite {
		pool = t.writes
	}
	s := &sending{ctx: r.Context(), isWrite: isWrite}
	s.trace.GotConn = s.gotConn
	r = r.WithContext(httptrace.WithClientTrace(context.WithValue(r.Context(), sendingKey{}, s), &s.trace))
	for {
		connections := pool.current.Load()
		reply, err = connections.RoundTrip(r)
		if err != nil && s.reused.Load() && TimedOut(r.Context()) {
			pool.replace(connections)
		}
		// Each further round uses up one idle connection, so the rounds are bounded.
		if err == nil || s.sent.Load() || !s.stale.Swap(false) {
			return reply, s.sent.Load(), err
		}
		if r, err = rewound(r); err != nil {
			return nil, false, err
		}
	}
}

// gotConn runs just before the request is written. Closing an unfit connection
// here makes that write fail with nothing sent.
func (s *sending) gotConn(info httptrace.GotConnInfo) {
	socket, shared := info.Conn, false
	if secure, ok := socket.(*tls.Conn); ok {
		// An HTTP/2 connection carries other reads too, so it is not ours to close.
		socket, shared = secure.NetConn(), secure.ConnectionState().NegotiatedProtocol == "h2"
	}
	if info.Reused && !shared && s.unfit(socket, info.IdleTime) {
		_ = socket.Close()
		s.stale.Store(true)
		return
	}
	s.sent.Store(true)
	MarkSent(s.ctx)
	s.reused.Store(info.Reused)
	s.http2.Store(shared)
}

// unfit reports whether an idle HTTP/1 connection should not carry the request.
func (s *sending) unfit(socket net.Conn, idle time.Duration) bool {
	watched, ok := socket.(*watchedConn) // it is not, inside the TLS of an HTTPS_PROXY
	return s.isWrite && idle > writeIdleLimit || ok && !watched.drained(s.ctx)
}
