package upstream

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"time"

	"toolproxy/internal/classify"
	"toolproxy/internal/redact"
	"toolproxy/internal/result"
	"toolproxy/internal/tool"
)

// unsentError carries the failure of a request that could get no token, sign-in or tunnel.
type unsentError struct{ failure tool.Failure }

func (e unsentError) Error() string { return e.failure.Cause }

// FailureOf classifies an error from a Transport. Sent is whether any of the request may have left.
func FailureOf(err error, sent bool) *tool.Failure {
	if unsent, ok := errors.AsType[unsentError](err); ok {
		return &unsent.failure
	}
	failure := classify.Network(err, sent)
	if timeout, ok := errors.AsType[net.Error](err); ok {
		failure.TimedOut = timeout.Timeout() // as in connecting
	}
	return failure
}

// ReplyFailure returns the failure that a reply tells of, masked, or nil for a success.
func ReplyFailure(reply classify.Response, rules []classify.Rule, redactor *redact.Redactor) *tool.Failure {
	failure := classify.Reply(reply, rules, time.Now())
	if failure != nil { // the body is masked already, but these may come from a header, or from unescaped markup
		failure.Detail, failure.Body = redactor.String(failure.Detail), string(redactor.JSON([]byte(failure.Body)))
	}
	return failure
}

// authFailure is ReplyFailure for a reply that refuses a token, or a request for one.
func authFailure(reply *http.Response, body []byte, redactor *redact.Redactor) *tool.Failure {
	text := redactor.JSON(result.DecodeBody(body, reply.Header.Get("Content-Type")).Bytes)
	failure := ReplyFailure(classify.Response{Status: reply.StatusCode, Header: reply.Header, Body: text}, nil, redactor)
	return cmp.Or(failure, &tool.Failure{Type: tool.Auth, Cause: "the reply held an error"})
}

// NoRoom is the failure of a reply that waited in vain for memory. Like a full
// queue it is a rate_limit, which does not count against the upstream.
func NoRoom(delivery tool.Delivery) *tool.Failure {
	const cause = "other large replies left no room for this one in time, within limits.max_buffered_bytes"
	return &tool.Failure{Type: tool.RateLimit, Delivery: delivery, Cause: cause, Rule: "limits.max_buffered_bytes"}
}
