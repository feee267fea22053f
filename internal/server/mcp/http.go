package mcp

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

const (
	sessionHeader = "Mcp-Session-Id"
	// firstStreamable is the revision of a client that names none in a header.
	firstStreamable = "2025-03-26"
)

// ServeHTTP serves one streamable HTTP request of a client that has been let in.
// session is the one that its header or URL names, if any.
//
// The SDK serves the sessionless revision only in a mode that has no sessions
// for older ones either, so their ids, cancellations and streams are added here.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request, client *tool.Client, session string) {
	limits := s.limits()
	timed := timedWriter{w, limits.RequestTimeout}
	defer timed.extend() // net/http writes the last of a reply after this returns

	var id string
	var key sessionKey
	revision := cmp.Or(r.Header.Get("Mcp-Protocol-Version"), firstStreamable)
	if revision < mcpwire.Sessionless {
		id = r.Header.Get(sessionHeader)
	}
	from := &caller{client: client, connectionID: id, session: session, header: r.Header}
	from.declared = func() tool.Peer {
		return tool.Peer{Revision: revision, Capabilities: capabilitiesIn(id), LogLevel: defaultLogLevel}
	}
	if id != "" {
		key = keyOf(client.Name, id)
		from.connection = string(key[:])
	}
	switch {
	case len(id) > limits.MaxIDBytes:
		refuse(timed, http.StatusBadRequest, nil, invalid("%s is over %d bytes (limits.max_id_bytes)", sessionHeader, limits.MaxIDBytes))
	case r.Method == http.MethodPost:
		s.post(timed, r, from, key)
	case id == "" || r.Method != http.MethodGet && r.Method != http.MethodDelete:
		w.Header().Set("Allow", http.MethodPost)
		refuse(timed, http.StatusMethodNotAllowed, nil, invalid("use POST; GET and DELETE are for a client with an %s", sessionHeader))
	case s.sessions.hasEnded(key):
		refuse(timed, http.StatusNotFound, nil, sessionEnded())
	case r.Method == http.MethodGet:
		s.stream(timed, r, from, key)
	default:
		s.sessions.end(key, limits.MaxSessions)
		s.dropListener(from.connection)
		w.WriteHeader(http.StatusNoContent)
	}
}

// post takes a zero key when the request has no MCP session.
func (s *Server) post(w http.ResponseWriter, r *http.Request, from *caller, key sessionKey) {
	body, lease, ok := s.readBody(w, r)
	if !ok {
		return
	}
	defer lease.Release()
	messages, ok := s.readMessages(w, r, body, lease.Held())
	if !ok {
		return
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	switch first := messages[0]; {
	case first.Method == "initialize":
		w.Header().Set(sessionHeader, newSessionID(mcpwire.Parse(first.Params)["capabilities"]))
	case key == sessionKey{}: // without a session, JSON-RPC ids of different callers clash
	case s.sessions.hasEnded(key):
		refuse(w, http.StatusNotFound, body, sessionEnded())
		return
	case len(messages) > 1: // only hanging up cancels a batch
	case first.Method == "":
		if message, _ := jsonrpc.DecodeMessage(body); !s.deliverAnswer(from, message) {
			refuse(w, http.StatusBadRequest, nil, invalid("no request waits for this answer; with several replicas, it must reach the one that asked"))
			return
		}
	case first.Method == mcpwire.Cancelled:
		s.sessions.cancel(key, string(mcpwire.Parse(first.Params)["requestId"]))
	case first.ID != nil:
		_, done := s.sessions.begin(key, string(first.ID), cancel)
		defer done()
	}
	if len(messages) > 1 {
		from.step = tool.NewID()
	}
	reply := newReply(w, r)
	defer reply.end()
	from.waiting = ctx
	from.paramsOf = func(id jsonrpc.ID) jsontext.Value {
		if len(messages) == 1 {
			return messages[0].Params
		}
		return messages[max(0, slices.IndexFunc(messages, func(m envelope) bool { return mcpwire.ID(m.ID) == id }))].Params
	}
	from.out = &outbox{send: func(message []byte) error {
		if reply.send(message) == nil {
			return nil
		}
		return s.listeners.send(from.connection, message) // a pending call outlives its request
	}}
	r = r.WithContext(context.WithValue(ctx, callerKey{}, from))
	r.Body = io.NopCloser(bytes.NewReader(body))
	r.Header.Set("Accept", "application/json, "+eventStream) // the SDK insists on both
	s.handler.ServeHTTP(reply, r)
}

// stream is the GET on which a client of an older revision hears of changes.
func (s *Server) stream(w http.ResponseWriter, r *http.Request, from *caller, key sessionKey) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	ctx, closeStream, err := s.openStream(ctx)
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, nil, invalid("%v", err))
		return
	}
	defer closeStream()
	earlier, done := s.sessions.begin(key, streamID, cancel)
	defer done()
	if earlier != nil {
		(*earlier)() // its client has reconnected, and a notice must go to one stream only
	}
	reply := newReply(w, r)
	defer reply.end()
	defer s.attachListener(from.connection, listener{client: from.client, out: &outbox{send: reply.send}})()
	if reply.comment() == nil {
		<-ctx.Done()
	}
}

func sessionEnded() *jsonrpc.Error {
	return invalid("this MCP session has ended: initialize a new one")
}

func refuse(w http.ResponseWriter, status int, message []byte, cause *jsonrpc.Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(refusal(message, cause))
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
