package mcp

import (
	"cmp"
	"context"
	"net/http"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

const (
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
	reply := newReply(w, r, limits.RequestTimeout)
	defer reply.end()

	from := &caller{client: client, session: session, header: r.Header}
	revision := cmp.Or(r.Header.Get(mcpwire.RevisionHeader), firstStreamable)
	if id := r.Header.Get(mcpwire.SessionHeader); id != "" && revision < mcpwire.Sessionless {
		from.connectionID, from.connection = id, connectionOf(client, id)
	}
	switch {
	case len(from.connectionID) > limits.MaxIDBytes:
		reply.refuse(http.StatusBadRequest, nil, invalid("%s is over %d bytes (limits.max_id_bytes)", mcpwire.SessionHeader, limits.MaxIDBytes))
	case r.Method == http.MethodPost:
		s.post(reply, r, from, revision)
	case from.connection == "" || r.Method != http.MethodGet && r.Method != http.MethodDelete:
		w.Header().Set("Allow", http.MethodPost)
		reply.refuse(http.StatusMethodNotAllowed, nil, invalid("use POST; GET and DELETE are for a client with an %s", mcpwire.SessionHeader))
	case s.sessions.Get(from.connection).ended:
		reply.refuse(http.StatusNotFound, nil, errSessionEnded)
	case r.Method == http.MethodGet:
		s.stream(r.Context(), reply, from)
	default: // the session's running calls finish
		s.changeSession(from.connection, sessionState{ended: true})
		s.cancel(requestKey{from.connection, streamID})
		s.dropListener(from.connection)
		s.backend.EndMCPSession(from.client, from.connectionID)
		w.WriteHeader(http.StatusNoContent)
	}
}

// stream is the GET on which a client of an older revision hears of changes.
func (s *Server) stream(ctx context.Context, reply *reply, from *caller) {
	ctx, cancel, err := s.openStream(ctx)
	if err != nil {
		reply.refuse(http.StatusServiceUnavailable, nil, err)
		return
	}
	defer cancel()
	key := requestKey{from.connection, streamID}
	s.cancel(key) // its client has reconnected, and a notice must go to one stream only
	defer s.cancellable(key, cancel)()
	reply.begin()
	defer s.attachListener(from, &stream{session: cmp.Or(from.session, from.connectionID), out: &outbox{send: reply.send}})()
	if reply.comment() == nil {
		<-ctx.Done()
	}
}
