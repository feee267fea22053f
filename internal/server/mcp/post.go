package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/buffer"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/textfile"
	"toolproxy/internal/tool"
)

// post serves one message, or a batch of them.
func (s *Server) post(reply *reply, r *http.Request, from *caller, revision string) {
	body, lease, status, err := s.readBody(r)
	defer lease.Release()
	var messages []*message
	isBatch := jsontext.Value(body).Kind() == '['
	if err == nil {
		messages, status, err = s.readMessages(r, body, revision, lease.Held())
	}
	switch {
	case err != nil:
		reply.refuse(status, body, err)
		return
	case messages[0].Method == mcpwire.Initialize:
		reply.w.Header().Set(mcpwire.SessionHeader, newSessionID(messages[0].Params["capabilities"]))
	case s.sessions.Get(from.connection).ended:
		reply.refuse(http.StatusNotFound, body, errSessionEnded)
		return
	}
	var requests []*message
	for _, m := range messages {
		if isRequest(m) {
			requests = append(requests, m)
		} else if err := s.hear(from, m); err != nil {
			reply.refuse(http.StatusBadRequest, nil, err)
			return
		}
	}
	if len(requests) == 0 {
		reply.w.WriteHeader(http.StatusAccepted)
		return
	}

	reply.begin()
	from.out = &outbox{send: func(message []byte) error {
		if reply.send(message) == nil {
			return nil
		}
		return s.listeners.send(from.connection, message) // a pending call outlives its request
	}}
	declared := tool.Peer{Revision: revision, Capabilities: capabilitiesIn(from.connectionID)}
	if !isBatch {
		status, response := s.serve(r.Context(), s.newRequest(from, requests[0], declared), requests[0])
		reply.finish(status, false, response)
		return
	}
	from.step = tool.NewID()
	responses := make([][]byte, len(requests))
	var running sync.WaitGroup
	for i, m := range requests {
		running.Go(func() { _, responses[i] = s.serve(r.Context(), s.newRequest(from, m, declared), m) })
	}
	running.Wait()
	reply.finish(http.StatusOK, true, responses...)
}

// serve returns a request's response, with the HTTP status that its revision gives that.
// A cancelled request has none.
func (s *Server) serve(ctx context.Context, r *request, m *message) (status int, response []byte) {
	if err := r.checkHeaders(); err != nil {
		return http.StatusBadRequest, respond(m, nil, err)
	}
	result, err := s.accept(r)(ctx)
	if status = http.StatusOK; r.cancelled.Err() != nil {
		return status, nil
	} else if err != nil {
		switch code := mcpwire.AsRPCError(err).Code; {
		case code == sdk.CodeUnsupportedProtocolVersion:
			status = http.StatusBadRequest
		case !r.sessionless():
		case code == jsonrpc.CodeMethodNotFound:
			status = http.StatusNotFound
		case code == jsonrpc.CodeInvalidParams || code == sdk.CodeMissingRequiredClientCapabilities:
			status = http.StatusBadRequest
		}
	}
	return status, respond(m, result, err)
}

// readBody returns a request's body, or else the status and the reason with which to refuse it.
func (s *Server) readBody(r *http.Request) (_ []byte, _ buffer.Lease, status int, _ error) {
	if mediaType, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";"); !strings.EqualFold(strings.TrimSpace(mediaType), "application/json") {
		return nil, buffer.Lease{}, http.StatusUnsupportedMediaType, invalid("the Content-Type must be application/json")
	}
	limits := s.limits()
	ctx, cancel := context.WithTimeout(r.Context(), limits.RequestTimeout)
	defer cancel()
	body, lease, err := s.Requests.Read(ctx, r.Body, r.ContentLength, limits.MaxRequestBytes)
	switch {
	case errors.Is(err, buffer.ErrTooLarge):
		status, err = http.StatusRequestEntityTooLarge, tooLarge(limits.MaxRequestBytes)
	case errors.Is(err, buffer.ErrNoRoom):
		status, err = http.StatusServiceUnavailable, invalid("%v (limits.max_buffered_bytes); nothing was run, so try again", err)
	case err != nil:
		status, err = http.StatusBadRequest, invalid("the request's body did not arrive whole")
	}
	return bytes.TrimSpace(textfile.Decode(body)), lease, status, err
}

// readMessages returns a body's messages, or else the status and the reason with which to refuse them all.
func (s *Server) readMessages(r *http.Request, body []byte, revision string, large bool) (messages []*message, status int, _ error) {
	var batch []jsontext.Value
	switch limit := s.limits().MaxBatchCalls; {
	case jsontext.Value(body).Kind() != '[' || json.Unmarshal(body, &batch, tool.ResultOptions) != nil || len(batch) == 0:
		batch = []jsontext.Value{body} // decode says what is wrong with a bad batch
	case revision >= firstWithoutBatches:
		return nil, http.StatusBadRequest, invalid("revision %.40s has no batches: send one message a request", revision)
	case len(batch) > limit:
		return nil, http.StatusRequestEntityTooLarge, invalid("the batch has over %d messages (limits.max_batch_calls)", limit)
	case len(batch) > 1 && r.Header.Get("Idempotency-Key") != "":
		return nil, http.StatusBadRequest, invalid(`one Idempotency-Key cannot cover a batch: give each call a _meta["toolproxy/idempotency_key"]`)
	}
	for _, text := range batch {
		m, err := decode(text)
		if err != nil {
			return nil, http.StatusBadRequest, err
		}
		if large && m.Method == mcpwire.Listen { // it would hold the shared memory for as long as it listens
			return nil, http.StatusRequestEntityTooLarge, invalid("this is too large for a %s request", mcpwire.Listen)
		}
		messages = append(messages, m)
	}
	return messages, 0, nil
}

// checkHeaders holds a request to the headers that repeat parts of it. A gateway
// in front of the proxy may have routed it, or let it in, by those alone.
func (r *request) checkHeaders() error {
	revision := r.meta.Text(sdk.MetaKeyProtocolVersion)
	if revision == "" && r.sessionless() {
		return badParams("_meta[%q] must be a string", sdk.MetaKeyProtocolVersion)
	}
	var err error
	if revision != "" {
		err = r.matchHeader(mcpwire.RevisionHeader, revision)
	}
	if r.peer.Revision != mcpwire.Sessionless {
		return err
	}
	err = cmp.Or(err, r.matchHeader("Mcp-Method", r.method))
	// Not every client of the tasks extension names its task in a header.
	if subject := methods[r.method].subject; subject != "" && (r.header.Get("Mcp-Name") != "" || subject != "taskId" && methods[r.method].in != withSessions) {
		err = cmp.Or(err, r.matchHeader("Mcp-Name", r.params.Text(subject)))
	}
	return err
}

func (r *request) matchHeader(name, want string) error {
	values := r.header.Values(name)
	if len(values) == 1 && (values[0] == want || values[0] == "=?base64?"+base64.StdEncoding.EncodeToString([]byte(want))+"?=") {
		return nil
	}
	return &jsonrpc.Error{Code: sdk.CodeHeaderMismatch, Message: fmt.Sprintf("the request needs one %s header, with %.200q as in its body", name, want)}
}
