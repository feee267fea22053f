package mcpclient

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"toolproxy/internal/catalog"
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
	*request
	ctx         context.Context
	trace       tool.Trace
	credentials *credentials
	connection  string // its MCP client's, or empty

	began    time.Time
	ended    chan struct{}
	finished bool // the server is done with it; read this only once it has ended

	token     string
	progress  chan tool.Progress // nil if notices only restart the timeout
	reporting sync.WaitGroup

	acceptsTask bool         // the server has said that it needs to start a task
	task        atomic.Value // a string: the id of the task that it started

	// These are a question's words, which are empty if it may be another call's.
	question   atomic.Pointer[string] // the one that its client is answering now
	unanswered atomic.Pointer[string] // the last that nobody could answer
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
		c.used.Store(true)
		a := &attempt{request: r, ctx: ctx, trace: trace, credentials: with}
		raw, f := s.call(a)
		s.calls.Done()
		if hungUp := errors.Is(context.Cause(ctx), context.Canceled) || errors.Is(context.Cause(ctx), tool.ErrCancelled); !hungUp && s.link.holdsState() {
			r.serial.Store(s.serial)
		}
		switch {
		case f == nil && r.method != mcpwire.CallTool:
			return tool.Result{Value: raw.JSON()}, nil
		case f == nil:
			result, failure := s.readResult(raw, a)
			return a.tellOfQuestion(result, failure, failure != nil && failure.Delivery == tool.Reported)
		case f.sessionLost && sessions < maxSessionsPerAttempt && (r.tool.Effect == tool.Read || f.Delivery == tool.Unsent || f.Delivery == tool.Refused):
			continue
		case f.rpc != nil:
			s.passOnRefusal(r.input.Peer, f.rpc)
		case f.Type == tool.Server || f.Type == tool.Transient && (ctx.Err() == nil || upstream.TimedOut(ctx)):
			signal(s.stale) // see whether the server still answers
		}
		return a.tellOfQuestion(tool.Result{}, &f.Failure, f.rpc != nil)
	}
}

// call runs an attempt to its final result.
func (s *session) call(a *attempt) (_ mcpwire.Object, f *failed) {
	meta := mcpwire.Object{}
	if peer := a.input.Peer; peer != nil {
		a.connection = peer.Connection
		maps.Copy(meta, peer.Meta)
		s.setLogLevel(peer.LogLevel)
	}
	if s.child != nil {
		s.awaitCancellation()
	}
	s.attempts.begin(a)
	defer func() { s.attempts.end(a, f) }()

	meta.Set("progressToken", a.token) // progress restarts the timeout, so it is asked for even if nobody else listens
	for name, value := range a.traceFields {
		meta.Set(name, value)
	}
	params := maps.Clone(a.params).Set("_meta", meta)
	if a.method == mcpwire.CallTool && !s.sessionless() && s.client.list.Load().needsTask[a.tool.RemoteName] {
		params["task"], a.acceptsTask = mcpwire.Empty(), true
	}
	return s.converse(a, params)
}

// traceFields yields the trace under the names that it has both in _meta and as headers.
func (a *attempt) traceFields(yield func(name, value string) bool) {
	if (a.trace.Parent == "" || yield("traceparent", a.trace.Parent)) && a.trace.State != "" {
		yield("tracestate", a.trace.State)
	}
}
