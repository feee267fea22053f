package server

import (
	"bytes"
	"context"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"toolproxy/internal/route"
	"toolproxy/internal/tool"
)

// maxMessageHeader leaves room for the upstream's own headers in the 4 KB that nginx allows by default.
const maxMessageHeader = 1500

// passedReply returns the upstream's own reply, with what the proxy knows in its headers.
func (s *Server) passedReply(w http.ResponseWriter, r *http.Request, o *tool.Outcome) *http.Response {
	own := o.HTTP
	reply := &http.Response{
		StatusCode: own.Status, Header: http.Header{},
		Body: io.NopCloser(bytes.NewReader(own.Body)), ContentLength: int64(len(own.Body)),
	}
	for name, values := range own.Header { // copied, as other calls may share the reply
		if !strings.HasPrefix(name, "Toolproxy-") {
			reply.Header[name] = values
		}
	}
	describe(reply.Header, o)
	if r.Header.Get("Sec-Fetch-Dest") != "" { // an upstream's page must not run in the panel's origin
		w.Header().Set("Content-Security-Policy", "sandbox")
	}
	w.Header()["Content-Type"] = nil // or net/http would guess one for a reply that has none
	s.beginReply(w)
	switch {
	case own.Streamed:
		setDeadline := http.NewResponseController(w).SetWriteDeadline
		_ = setDeadline(time.Now().Add(idleTimeout))
		stop := context.AfterFunc(s.streams, own.Abort)
		reply.Body = closerFunc{paced(own.Stream, setDeadline, idleTimeout), func() {
			stop()
			reply.Trailer = own.Trailer()
		}}
		reply.ContentLength = -1 // so that each piece is flushed
	case own.Trailer != nil && !o.Replayed && o.Source == "": // they are not stored
		reply.Trailer = own.Trailer()
	}
	return reply
}

type closerFunc struct {
	io.Reader
	closed func()
}

func (c closerFunc) Close() error {
	c.closed()
	return nil
}

// answerItself answers a passed request for which there is no reply of the upstream's.
func (s *Server) answerItself(w http.ResponseWriter, o *tool.Outcome) *refusal {
	status := statusOf(o)
	if o.Status == tool.OK {
		status, o = http.StatusConflict, &tool.Outcome{
			ID: o.ID, Tool: o.Tool, Attempts: o.Attempts, Replayed: o.Replayed,
			Status: tool.Error, Type: tool.Unknown, Action: tool.Verify, Executed: tool.WasExecuted,
			Cause: "the same request succeeded before, and its reply was a stream or too large to keep",
		}
		o.Explain()
	}
	describe(w.Header(), o)
	if o.RetryAfter != nil {
		w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(*o.RetryAfter))))
	} else if o.Action == tool.Retry || o.Action == tool.Wait || o.Action == tool.Fallback {
		w.Header().Set("Retry-After", "1")
	}
	return s.sendOutcome(w, status, o)
}

func statusOf(o *tool.Outcome) int {
	switch {
	case o.KeyMismatch:
		return http.StatusUnprocessableEntity
	case o.Type == tool.InvalidRequest:
		return http.StatusBadRequest
	case o.Type == tool.Auth:
		return http.StatusForbidden
	case o.Type == tool.Blocked:
		return http.StatusConflict
	case o.Type == tool.RateLimit, o.Type == tool.Quota:
		return http.StatusTooManyRequests
	case o.TimedOut:
		return http.StatusGatewayTimeout
	case o.Type == tool.CircuitOpen, o.Attempts == 0:
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadGateway
	}
}

// describe puts what the proxy knows of a call in a reply's headers.
func describe(header http.Header, o *tool.Outcome) {
	optional := func(name, value string) {
		if value != "" {
			header[name] = []string{value}
		}
	}
	optional("Toolproxy-Id", o.ID)
	optional("Toolproxy-Attempts", strconv.Itoa(o.Attempts))
	optional("Toolproxy-Source", string(o.Source))
	if o.Replayed {
		optional("Toolproxy-Replayed", "true")
	}
	if o.Status != tool.Error {
		optional("Toolproxy-Message", messageHeader(o.Notice))
		return
	}
	optional("Toolproxy-Type", string(o.Type))
	optional("Toolproxy-Action", string(o.Action))
	optional("Toolproxy-Executed", string(o.Executed))
	optional("Toolproxy-Message", messageHeader(o.Message))
	// An SDK may still sit out a wait that was too long for the proxy.
	if mayWait := o.Action == tool.Wait && o.Attempts <= 1 || o.Action == tool.Retry && o.Attempts == 0; !mayWait {
		optional("X-Should-Retry", "false")
		optional("Stripe-Should-Retry", "false")
	}
}

// messageHeader percent-encodes a message. Of a long one it keeps both ends, since what to do comes last.
func messageHeader(message string) string {
	encoded := route.Escape(strings.TrimSpace(message), "%")
	for size := maxMessageHeader; len(encoded) > maxMessageHeader; size /= 2 {
		encoded = route.Escape(tool.BothEnds(strings.TrimSpace(message), size), "%")
	}
	return encoded
}

// copyBuffers spares each passed reply an allocation of 32 KB.
type copyBuffers struct{}

const copyBufferSize = 32 << 10

var spareBuffers = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

func (copyBuffers) Get() []byte       { return spareBuffers.Get().(*[copyBufferSize]byte)[:] }
func (copyBuffers) Put(buffer []byte) { spareBuffers.Put((*[copyBufferSize]byte)(buffer)) }
