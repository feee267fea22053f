package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// readBody returns the request's body, whose lease the caller must release. If
// there is none to be had, it has refused the request.
func (s *Server) readBody(w http.ResponseWriter, r *http.Request) (body []byte, lease buffer.Lease, ok bool) {
	body, lease, err := s.readWithin(r, r.ContentLength, s.Proxy.Config().Limits.MaxRequestBytes)
	if err != nil {
		s.refuseBody(w, err)
		return nil, lease, false
	}
	return textfile.Decode(body), lease, true
}

func (s *Server) readWithin(r *http.Request, declared, limit int64) ([]byte, buffer.Lease, error) {
	ctx := r.Context()
	if buffer.MayWait(declared) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.Proxy.Config().Limits.RequestTimeout)
		defer cancel()
	}
	return s.requests.Read(ctx, r.Body, declared, limit)
}

func (s *Server) refuseBody(w http.ResponseWriter, err error) {
	switch limits := &s.Proxy.Config().Limits; {
	case errors.Is(err, buffer.ErrTooLarge):
		s.refuse(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("The request is over the limit of %d bytes (limits.max_request_bytes).", limits.MaxRequestBytes))
	case errors.Is(err, buffer.ErrNoRoom):
		s.refuse(w, http.StatusServiceUnavailable, "Too many large requests are in memory (limits.max_buffered_bytes). Nothing was run; send it again shortly.")
	case errors.Is(err, os.ErrDeadlineExceeded):
		s.refuse(w, http.StatusRequestTimeout, fmt.Sprintf("The request did not arrive within %s (limits.request_timeout).", limits.RequestTimeout))
	default:
		s.refuse(w, http.StatusBadRequest, "The request's body broke off.")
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

// completeCall adds to a call what the request says outside its body, and checks
// the lengths of its ids. If it returns false, it has refused the request.
func (s *Server) completeCall(w http.ResponseWriter, r *http.Request, client *tool.Client, call *tool.Call) bool {
	call.Client = client
	if call.Session == "" {
		call.Session = sessionOf(r)
	}
	call.IdempotencyKey = cmp.Or(call.IdempotencyKey, r.Header.Get("Idempotency-Key"))
	call.Trace = tool.Trace{Parent: r.Header.Get("Traceparent"), State: r.Header.Get("Tracestate")}
	return s.idFits(w, "tool name", call.Tool) && s.idFits(w, "session", call.Session) &&
		s.idFits(w, "step", call.Step) && s.idFits(w, "idempotency key", call.IdempotencyKey)
}

func sessionOf(r *http.Request) string {
	if session := r.Header.Get("X-Session-Id"); session != "" || r.URL.RawQuery == "" {
		return session
	}
	return r.URL.Query().Get("session")
}

func (s *Server) idFits(w http.ResponseWriter, what, id string) bool {
	limit := s.Proxy.Config().Limits.MaxIDBytes
	if len(id) > limit {
		s.refuse(w, http.StatusBadRequest, fmt.Sprintf("The %s is %d bytes long, over the limit of %d (limits.max_id_bytes).", what, len(id), limit))
	}
	return len(id) <= limit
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
