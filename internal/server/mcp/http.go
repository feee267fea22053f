package mcp

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"
	// firstStreamable is the revision of a client that names none in a header.
	firstStreamable     = "2025-03-26"
	firstWithoutBatches = "2025-06-18"
	// streamID stands in for the JSON-RPC id of a session's notification stream. It is no JSON value.
	streamID = "stream"
)

var errSessionEnded = invalid("this MCP session has ended: initialize a new one")

// ServeHTTP serves one streamable HTTP request of a client that has been let in.
// session is the one that its header or URL names, if any.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request, client *tool.Client, session string) {
	limits := s.limits()
	timed := timedWriter{w, limits.RequestTimeout}
	defer timed.extend() // net/http writes the last of a reply after this returns

	from := &caller{client: client, session: session, header: r.Header}
	revision := cmp.Or(r.Header.Get(revisionHeader), firstStreamable)
	if id := r.Header.Get(sessionHeader); id != "" && revision < mcpwire.Sessionless {
		from.connectionID, from.connection = id, connectionOf(client, id)
	}
	switch {
	case len(from.connectionID) > limits.MaxIDBytes:
		refuse(timed, http.StatusBadRequest, nil, invalid("%s is over %d bytes (limits.max_id_bytes)", sessionHeader, limits.MaxIDBytes))
	case r.Method == http.MethodPost:
		s.post(timed, r, from, revision)
	case from.connection == "" || r.Method != http.MethodGet && r.Method != http.MethodDelete:
		w.Header().Set("Allow", http.MethodPost)
		refuse(timed, http.StatusMethodNotAllowed, nil, invalid("use POST; GET and DELETE are for a client with an %s", sessionHeader))
	case s.sessions.state(from.connection).ended:
		refuse(timed, http.StatusNotFound, nil, errSessionEnded)
	case r.Method == http.MethodGet:
		s.stream(timed, r, from)
	default: // the session's running calls finish
		s.sessions.change(from.connection, sessionState{ended: true}, limits.MaxSessions)
		s.sessions.cancel(requestKey{from.connection, streamID})
		s.dropListener(from.connection)
		s.backend.EndMCPSession(from.client, from.connectionID)
		w.WriteHeader(http.StatusNoContent)
	}
}

// stream is the GET on which a client of an older revision hears of changes.
func (s *Server) stream(w http.ResponseWriter, r *http.Request, from *caller) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	ctx, closeStream, err := s.openStream(ctx)
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, nil, err)
		return
	}
	defer closeStream()
	key := requestKey{from.connection, streamID}
	s.sessions.cancel(key) // its client has reconnected, and a notice must go to one stream only
	defer s.sessions.begin(key, cancel)()
	reply := newReply(w, r)
	defer reply.end()
	defer s.attachListener(from.connection, listener{client: from.client, session: cmp.Or(from.session, from.connectionID), out: &outbox{send: reply.send}})()
	if reply.comment() == nil {
		<-ctx.Done()
	}
}

// refuse answers a request that will not be served. body is as much of it as was read.
func refuse(w http.ResponseWriter, status int, body []byte, cause error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(refusal(body, cause))
}

// timedWriter gives a client a time for taking each write. One deadline for the
// whole reply would end streams and long calls.
type timedWriter struct {
	http.ResponseWriter
	timeout time.Duration
}

func (w timedWriter) Write(p []byte) (int, error) {
	w.extend()
	return w.ResponseWriter.Write(p)
}

func (w timedWriter) extend() {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(w.timeout))
}

// Unwrap lets a stream be flushed.
func (w timedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
