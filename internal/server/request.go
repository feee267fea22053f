package server

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"github.com/go-chi/chi/v5"

	"toolproxy/internal/buffer"
	"toolproxy/internal/textfile"
	"toolproxy/internal/tool"
)

// readBody returns the request's body, whose lease the caller must release.
func (s *Server) readBody(r *http.Request) ([]byte, buffer.Lease, *refusal) {
	body, lease, refused := s.readWithin(r, r.ContentLength, s.limits().MaxRequestBytes)
	if refused != nil {
		return nil, lease, refused
	}
	return textfile.Decode(body), lease, nil
}

// readWithin returns what it has read with a refusal too.
func (s *Server) readWithin(r *http.Request, declared, limit int64) ([]byte, buffer.Lease, *refusal) {
	ctx, timeout := r.Context(), s.limits().RequestTimeout
	if buffer.MayWait(declared) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	switch body, lease, err := s.requests.Read(ctx, r.Body, declared, limit); {
	case err == nil:
		return body, lease, nil
	case errors.Is(err, buffer.ErrTooLarge):
		return body, lease, refuse(http.StatusRequestEntityTooLarge, "The request is over the limit of %d bytes (limits.max_request_bytes).", limit)
	case errors.Is(err, buffer.ErrNoRoom):
		return body, lease, refuse(http.StatusServiceUnavailable, "Too many large requests are in memory (limits.max_buffered_bytes). Nothing was run; send it again shortly.")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return body, lease, refuse(http.StatusRequestTimeout, "The request did not arrive within %s (limits.request_timeout).", timeout)
	default:
		return body, lease, refuse(http.StatusBadRequest, "The request's body broke off.")
	}
}

// finishReading takes in the rest of a large request that was refused. Many
// clients send it all before they read, and would get a broken pipe for an answer.
func finishReading(w http.ResponseWriter, r *http.Request) {
	const readByNetHTTP, most, patience = 256 << 10, 256 << 20, 2 * time.Second
	if r.ContentLength >= 0 && r.ContentLength < readByNetHTTP {
		return
	}
	control := http.NewResponseController(w)
	if control.Flush() == nil && control.SetReadDeadline(time.Now().Add(patience)) == nil {
		_, _ = io.CopyN(io.Discard, r.Body, most)
	}
}

// completeCall adds to a call what the request says outside its body, and checks the lengths of its ids.
func (s *Server) completeCall(r *http.Request, client *tool.Client, call *tool.Call) *refusal {
	call.Client = client
	if call.Session == "" && call.HTTP == nil { // a passed request's ?session is the upstream's
		call.Session = sessionOf(r)
	}
	call.IdempotencyKey = cmp.Or(call.IdempotencyKey, r.Header.Get("Idempotency-Key"))
	call.Trace = tool.Trace{Parent: r.Header.Get("Traceparent"), State: r.Header.Get("Tracestate")}
	return cmp.Or(s.checkID("tool name", call.Tool), s.checkID("session", call.Session),
		s.checkID("step", call.Step), s.checkID("idempotency key", call.IdempotencyKey))
}

func sessionOf(r *http.Request) string {
	if session := r.Header.Get("X-Session-Id"); session != "" || r.URL.RawQuery == "" {
		return session
	}
	return r.URL.Query().Get("session")
}

func (s *Server) checkID(what, id string) *refusal {
	if limit := s.limits().MaxIDBytes; len(id) > limit {
		return refuse(http.StatusBadRequest, "The %s is %d bytes long, over the limit of %d (limits.max_id_bytes).", what, len(id), limit)
	}
	return nil
}

// pathValue returns a route's parameter, which chi leaves escaped if the path
// held an escaped slash.
func pathValue(r *http.Request, name string) string {
	value := chi.URLParam(r, name)
	if plain, err := url.PathUnescape(value); err == nil && r.URL.RawPath != "" {
		return plain
	}
	return value
}
