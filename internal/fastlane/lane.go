// Package fastlane serves a kept connection's ordinary POSTs for less CPU than an
// http.Server takes. Handlers cannot tell the two apart.
//
// Every connection starts with the http.Server. Once that has answered a request
// which the lane could have served, the lane takes the connection over. At the
// first request that it cannot serve, it hands the connection back, unread.
package fastlane

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
)

// maxBody is as much of a refused request as net/http reads to save its connection.
const maxBody = 256 << 10

// Lane is also the net.Listener of the connections that it hands back. The
// server must serve that too, and so closes it when it shuts down.
type Lane struct {
	server  *http.Server
	routes  map[string]http.Handler
	address net.Addr

	handedBack chan net.Conn
	closing    context.Context
	close      context.CancelFunc
	running    sync.WaitGroup
}

// New returns a lane beside server, with its timeouts and its log. Routes has a
// handler for each path that the lane serves. Each must set a Content-Length and
// a Content-Type, and keep nothing of the request but strings once it returns.
func New(server *http.Server, address net.Addr, routes map[string]http.Handler) *Lane {
	l := &Lane{server: server, routes: routes, address: address, handedBack: make(chan net.Conn)}
	l.closing, l.close = context.WithCancel(context.Background())
	return l
}

func (l *Lane) handlerFor(r *http.Request) http.Handler {
	if r.Method != http.MethodPost || r.ContentLength < 0 || r.ContentLength >= maxBody {
		return nil
	}
	return l.routes[r.URL.Path]
}

// Take takes over the connection of a request that has just been answered, if
// it suits the lane.
func (l *Lane) Take(w http.ResponseWriter, r *http.Request) {
	if l.handlerFor(r) == nil || r.Proto != "HTTP/1.1" || r.Close || r.Header["Expect"] != nil || !staysOpen(w.Header()) {
		return
	}
	// Only a body that was read to its end leaves the connection at the next request.
	if _, err := r.Body.Read(nil); err != io.EOF { //nolint:errorlint // readers give it unwrapped
		return
	}
	control := http.NewResponseController(w)
	if control.Flush() != nil {
		return
	}
	l.running.Add(1) // while Shutdown still waits for this request
	conn, buffers, err := control.Hijack()
	if err != nil {
		l.running.Done()
		return
	}
	c := newConnection(l, conn, buffers, r.RemoteAddr)
	go func() {
		defer l.running.Done()
		c.run()
	}()
}

// staysOpen reports whether another request may follow a reply with this header.
func staysOpen(header http.Header) bool {
	return header["Content-Length"] != nil && header["Connection"] == nil
}

// Accept implements net.Listener.
func (l *Lane) Accept() (net.Conn, error) {
	select {
	case conn := <-l.handedBack:
		return conn, nil
	case <-l.closing.Done():
		return nil, net.ErrClosed
	}
}

// Addr implements net.Listener.
func (l *Lane) Addr() net.Addr { return l.address }

// Close closes each connection as soon as it is idle.
func (l *Lane) Close() error {
	l.close()
	return nil
}

// Wait waits for the running requests. Call it after the server's Shutdown.
func (l *Lane) Wait() { l.running.Wait() }

func (l *Lane) handBack(conn net.Conn) (accepted bool) {
	select {
	case l.handedBack <- conn:
		return true
	case <-l.closing.Done():
		return false
	}
}
