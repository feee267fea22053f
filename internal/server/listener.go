package server

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"toolproxy/internal/config"
)

const refusalLinger = 250 * time.Millisecond

// limitedListener tells a connection over the limit so, where netutil's would
// leave it hanging.
type limitedListener struct {
	net.Listener
	server      *Server
	descriptors int // the process's limit
	open        atomic.Int64
	refusing    chan struct{}
	silent      sync.Map // the connections that have sent no request yet
}

func (l *limitedListener) track(conn net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		l.silent.Store(conn, nil)
	case http.StateActive:
		l.silent.Delete(conn)
	case http.StateClosed, http.StateHijacked:
		l.silent.Delete(conn)
		l.open.Add(-1)
	}
}

// closeSilent closes the connections that clients have opened ahead of need.
// Shutdown would wait five seconds for them.
func (l *limitedListener) closeSilent() {
	for conn := range l.silent.Range {
		_ = conn.(net.Conn).Close()
	}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < int64(maxConnections(l.server.Proxy.Config(), l.descriptors)) {
			l.open.Add(1)
			return conn, nil
		}
		l.server.Telemetry.Rejected("503")
		l.refusing <- struct{}{}
		go l.refuse(conn)
	}
}

// maxConnections fits limits.max_connections to the process's descriptors. It keeps
// back those that upstreams may need, up to half, so that an accepted call can be sent.
func maxConnections(cfg *config.Config, descriptors int) int {
	usable := descriptors - spareDescriptors(descriptors) - refusalsAtOnce(descriptors)
	forUpstreams := 0
	for _, u := range cfg.Upstreams {
		// Reads and writes each keep connections of their own.
		forUpstreams = min(forUpstreams+2*min(u.MaxConcurrency, usable), usable/2)
	}
	return max(1, min(cfg.Limits.MaxConnections, usable-forUpstreams))
}

// spareDescriptors are for files, the store and the pipes of children.
func spareDescriptors(descriptors int) int { return min(descriptors/4, 64) }

func refusalsAtOnce(descriptors int) int { return max(1, min(descriptors/16, 256)) }

func (l *limitedListener) refuse(conn net.Conn) {
	defer func() { <-l.refusing }()
	defer conn.Close()
	const body = `{"status":"error","type":"transient","action":"retry","attempts":0,` +
		`"message":"The proxy has too many connections (limits.max_connections). Nothing was run; try again shortly."}` + "\n"
	_ = conn.SetDeadline(time.Now().Add(refusalLinger))
	// A client takes a reply that comes before its request for a stray one.
	_, _ = conn.Read(make([]byte, 1))
	_ = conn.SetDeadline(time.Now().Add(refusalLinger))
	_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
	// Closing with the request unread would reset the connection, and lose the reply.
	_, _ = io.Copy(io.Discard, conn)
}
