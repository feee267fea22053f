package mcpclient

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/catalog"
	"toolproxy/internal/classify"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// maxSessionsPerAttempt stops an attempt at a server that forgets every session.
const maxSessionsPerAttempt = 3

// request is a call of a tool, or a read of anything else that a server offers.
type request struct {
	pool   *Pool
	tool   *catalog.Tool
	input  upstream.Input
	method string
	params mcpwire.Object
	serial atomic.Uint64 // of the last session that it was sent to, if that holds state
}

// attempt is one try at a request, on one session. It may take several
// exchanges, if the server asks for input or starts a task.
type attempt struct {
	ctx         context.Context
	peer        *tool.Peer // nil unless an MCP client made the call
	credentials *credentials
	isWrite     bool
	header      http.Header
	rules       []classify.Rule
	arguments   jsontext.Value

	acceptsTask bool                   // the server has said that it needs to start a task
	task        atomic.Pointer[string] // the id of the task that it started

	ended    chan struct{}
	finished bool // the server is done with it; read this only once it has ended

	question   atomic.Pointer[question] // the one that its client is answering now
	unanswered atomic.Pointer[question] // the last that nobody could answer
}

// Prepare fails only if the caller can get no connection.
func (p *Pool) Prepare(t *catalog.Tool, in upstream.Input) (upstream.Request, *tool.Failure) {
	return p.PrepareRequest(t, mcpwire.CallTool, mcpwire.Object{"arguments": in.Arguments}.Set("name", t.RemoteName), in)
}

// PrepareRequest is Prepare for any method. Unless it calls a tool, the Value
// that it brings back is the server's whole result.
func (p *Pool) PrepareRequest(t *catalog.Tool, method string, params mcpwire.Object, in upstream.Input) (upstream.Request, *tool.Failure) {
	// A refusal here is never retried, and never counts against the upstream.
	c, _, failure := p.hold(in.Client, in.Session)
	if failure != nil {
		return nil, failure
	}
	p.release(c)
	return &request{pool: p, tool: t, input: in, method: method, params: params}, nil
}

// Send makes one attempt. If the session proves to be gone, a read, or a write
// that surely did not run, goes to the next one within the attempt.
func (r *request) Send(ctx context.Context, trace tool.Trace) (tool.Result, *tool.Failure) {
	c, with, failure := r.pool.hold(r.input.Client, r.input.Session)
	if failure != nil {
		return tool.Result{}, failure
	}
	defer r.pool.release(c)
	for sessions := 1; ; sessions++ {
		s, failure := c.acquire(ctx)
		if failure != nil {
			return tool.Result{}, failure
		}
		a := &attempt{
			ctx: ctx, peer: r.input.Peer, credentials: with, isWrite: r.tool.Effect != tool.Read,
			header: r.header(trace), rules: r.tool.Errors, arguments: r.input.Arguments,
		}
		c.used.Store(true)
		raw, err := r.sendOn(s, a, trace)
		s.release()
		if hungUp := errors.Is(context.Cause(ctx), context.Canceled) || errors.Is(context.Cause(ctx), tool.ErrCancelled); !hungUp && s.link.holdsState() {
			r.serial.Store(s.serial)
		}
		f, _ := errors.AsType[*failed](err)
		switch {
		case f == nil && r.method != mcpwire.CallTool:
			return tool.Result{Value: raw.JSON()}, nil
		case f == nil:
			result, failure := s.readResult(raw, a)
			return a.tellOfQuestion(result, failure, failure != nil && failure.Delivery == tool.Reported)
		case f.sessionLost && sessions < maxSessionsPerAttempt && (!a.isWrite || f.Delivery == tool.Unsent || f.Delivery == tool.Refused):
			continue
		case f.rpc != nil:
			s.passOnRefusal(a, f.rpc)
		case f.Type == tool.Server || f.Type == tool.Transient && (ctx.Err() == nil || upstream.TimedOut(ctx)):
			signal(s.stale) // see whether the server still answers
		}
		return a.tellOfQuestion(tool.Result{}, &f.Failure, f.rpc != nil)
	}
}

// sendOn returns the final result. Its error is always a *failed.
func (r *request) sendOn(s *session, a *attempt, trace tool.Trace) (_ mcpwire.Object, err error) {
	if s.child != nil {
		s.awaitCancellation()
	}
	s.attempts.begin(a)
	defer func() { s.attempts.end(a, err) }()

	// Progress restarts the timeout, so it is asked for even if nobody else listens.
	token, stop := s.progress.follow(a.ctx, r.input.Progress, a.credentials.redactor)
	defer stop()
	meta := mcpwire.Object{}
	if a.peer != nil {
		maps.Copy(meta, a.peer.Meta)
		s.setLogLevel(a.peer.LogLevel)
	}
	meta.Set("progressToken", token)
	if trace.Parent != "" {
		meta.Set("traceparent", trace.Parent)
	}
	if trace.State != "" {
		meta.Set("tracestate", trace.State)
	}
	params := maps.Clone(r.params).Set("_meta", meta)
	if r.method == mcpwire.CallTool && !s.sessionless() && s.client.list.Load().needsTask[r.tool.RemoteName] {
		params["task"], a.acceptsTask = mcpwire.Empty(), true
	}
	return s.converse(a, r.method, params)
}

func (r *request) header(trace tool.Trace) http.Header {
	header := http.Header{}
	if trace.Parent != "" {
		header.Set("Traceparent", trace.Parent)
	}
	if trace.State != "" {
		header.Set("Tracestate", trace.State)
	}
	if name := r.tool.IdempotencyHeader; name != "" && r.input.IdempotencyKey != "" {
		// Under its usual spelling, Idempotency-Key makes net/http resend a POST unasked.
		header[strings.ToLower(name)] = []string{r.input.IdempotencyKey}
	}
	return header
}
