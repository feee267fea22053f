package tool

import (
	"context"
	"io"
	"net/http"
)

// HTTPRequest is a caller's own request, to be passed through to an upstream.
type HTTPRequest struct {
	Upstream string
	// Base is the address at which the caller reaches that upstream through the proxy.
	Base   string
	Method string
	// Path is what follows the upstream's url. It and Query are escaped as the caller sent them.
	Path, Query string
	Header      http.Header
	Body        []byte
	// Rest is what follows Body in a request that is too large to keep, and so
	// is sent once. Length is then that of both, or -1.
	Rest   io.Reader
	Length int64
	// Caller ends when the caller has had its reply, or has gone. That closes
	// the stream of every attempt.
	Caller context.Context
}

// HTTPReply is an upstream's own reply to an HTTPRequest, with credentials masked.
type HTTPReply struct {
	Status int         `json:"status"`
	Header http.Header `json:"headers"`
	Body   []byte      `json:"body,omitzero"`
	// Streamed marks a reply whose body comes from Stream. Only the call that
	// made the attempt can read that: a stored reply has lost it.
	Streamed bool      `json:"streamed,omitzero"`
	Stream   io.Reader `json:"-"`
	// Abort breaks the stream off.
	Abort func() `json:"-"`
	// Trailer returns the trailers, once the body has been read.
	Trailer func() http.Header `json:"-"`
}

// IsStream reports whether there is a reply, and it can be read only once.
func (r *HTTPReply) IsStream() bool { return r != nil && r.Streamed }
