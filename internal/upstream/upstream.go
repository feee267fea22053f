// Package upstream makes one attempt at one call. It knows nothing of retries.
package upstream

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"toolproxy/internal/buffer"
	"toolproxy/internal/jsontree"
	"toolproxy/internal/redact"
	"toolproxy/internal/tool"
)

// Input is what one call gives its upstream.
type Input struct {
	// Client is who makes the call, and Session its conversation, if it has one.
	Client  *tool.Client
	Session string
	// Redactor also masks the credentials that came with the call. It may be nil if none did.
	Redactor *redact.Redactor
	// Arguments are checked, and hold the default and fixed ones.
	Arguments jsontext.Value
	// Tree is Arguments as they were read, which spares reading them again.
	Tree *jsontree.Value
	// IdempotencyKey is the value for the tool's IdempotencyHeader; empty sends none.
	IdempotencyKey string
	// Progress may be nil.
	Progress func(tool.Progress)
	// Peer is the MCP client that made the call, or nil.
	Peer *tool.Peer
	// HTTP is a request to pass through, which takes the place of Arguments.
	HTTP *tool.HTTPRequest
	// KeptResult returns the body of the caller's kept result, to send as a file. It may be nil.
	KeptResult func(id string) (data []byte, mediaType string, err error)
}

// Request is a call that is ready to send.
type Request interface {
	// Send makes one attempt, which ctx bounds. The caller ends ctx once it has
	// cut the result to size. A hedge calls Send beside a running one. What it
	// returns is already redacted.
	Send(ctx context.Context, trace tool.Trace) (tool.Result, *tool.Failure)
}

// Options are what every upstream shares.
type Options struct {
	Redactor      *redact.Redactor
	Log           *zap.Logger
	MaxReplyBytes func() int64
	// Replies is the memory that replies share while they are read and cut.
	Replies *buffer.Allowance
	Version string
}
