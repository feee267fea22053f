// Package mcp is the front door for MCP clients, over streamable HTTP and
// over standard input and output. Messages stay raw JSON, so that nothing of an
// upstream's is lost.
package mcp

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"toolproxy/internal/buffer"
	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

// Backend runs the calls.
type Backend interface {
	Tools(client *tool.Client, session string) []tool.Tool
	Invoke(context.Context, tool.Call) tool.Outcome
	// Await and Cancel are for a call that was answered as pending.
	Await(ctx context.Context, client *tool.Client, id string, wait time.Duration) (tool.Outcome, error)
	Cancel(ctx context.Context, client *tool.Client, id string) (tool.Outcome, error)
	// AwaitUpstreams waits, just after the start, for those that have yet to list their tools.
	AwaitUpstreams(context.Context)

	// OpenMCP connects to the servers that must be asked for this caller's tools.
	OpenMCP(ctx context.Context, client *tool.Client, session string)
	EndMCPSession(client *tool.Client, session string)
	MCPServers(client *tool.Client, session string) []mcpclient.Server
	SetAudience(mcpclient.Audience)
	// ReadMCP sends a request that changes nothing, whose method is the call's Tool.
	ReadMCP(ctx context.Context, upstream string, call tool.Call, params mcpwire.Object) (mcpwire.Object, *tool.Failure)
}

// Server serves a Backend to any number of MCP clients.
type Server struct {
	// Requests is the memory for large HTTP bodies. Replace it before serving, to share another door's.
	Requests *buffer.Allowance

	backend Backend
	version string
	limits  func() config.Limits
	log     *zap.Logger

	sessions  mcpwire.Recent[string, sessionState] // by connection
	listeners listeners
	running   registry[*context.CancelFunc] // the requests that can be cancelled
	questions registry[chan *message]       // sent to a client of an older revision
	dialogs   registry[*dialog]             // the calls that wait for a sessionless client's answer

	upstreams atomic.Pointer[[]mcpclient.Server] // as ToolsChanged last saw them
	streams   atomic.Int64                       // open notification streams
	closed    context.Context
	close     context.CancelFunc
}

// method is a kind of request that the proxy answers.
type method struct {
	handle func(*Server, context.Context, *request) (mcpwire.Object, error)
	// subject is the parameter that says what the request is about, if it must have one.
	subject string
	in      era
}

// era is the revisions that have a method.
type era int

const (
	everyRevision era = iota
	withSessions
	sessionless
)

var methods = map[string]method{
	mcpwire.Initialize:       {(*Server).initialize, "", withSessions},
	mcpwire.Discover:         {(*Server).discover, "", sessionless},
	"ping":                   {(*Server).ping, "", withSessions},
	mcpwire.SetLevel:         {(*Server).setLogLevel, "level", withSessions},
	mcpwire.Tools.Method:     {(*Server).listTools, "", everyRevision},
	mcpwire.CallTool:         {(*Server).callTool, "name", everyRevision},
	mcpwire.Prompts.Method:   {pageOf(mcpwire.Prompts), "", everyRevision},
	mcpwire.Resources.Method: {pageOf(mcpwire.Resources), "", everyRevision},
	mcpwire.Templates.Method: {pageOf(mcpwire.Templates), "", everyRevision},
	"prompts/get":            {(*Server).getPrompt, "name", everyRevision},
	"resources/read":         {(*Server).readResource, "uri", everyRevision},
	"completion/complete":    {(*Server).complete, "", everyRevision},
	"resources/subscribe":    {(*Server).subscribe, "uri", withSessions},
	"resources/unsubscribe":  {(*Server).unsubscribe, "uri", withSessions},
	mcpwire.Listen:           {(*Server).listen, "", everyRevision},
	"tasks/get":              {(*Server).getTask, "taskId", everyRevision},
	"tasks/result":           {(*Server).taskResult, "taskId", withSessions},
	"tasks/update":           {(*Server).updateTask, "taskId", sessionless},
	"tasks/cancel":           {(*Server).cancelTask, "taskId", everyRevision},
}

// New returns a Server. It asks for the limits at each request, so a reload applies at once.
func New(b Backend, version string, limits func() config.Limits, log *zap.Logger) *Server {
	s := &Server{Requests: buffer.NewAllowance(limits().MaxBufferedBytes / 2), backend: b, version: version, limits: limits, log: log}
	s.closed, s.close = context.WithCancel(context.Background())
	s.listeners.all = map[string]*listener{}
	s.upstreams.Store(new([]mcpclient.Server))
	b.SetAudience(&s.listeners)
	s.ToolsChanged()
	return s
}

// lateCancellation is how long a request can still be cancelled after its client
// has hung up. Clients do both at once, and either may arrive first.
const lateCancellation = 5 * time.Second

// accept makes a request cancellable, and returns what runs it. That takes a context
// that ends when the client hangs up, and at the latest once the response has
// been written. Until then, a large result counts as held.
func (s *Server) accept(r *request) (run func(context.Context) (mcpwire.Object, error)) {
	if r.connection == "" { // without one, the ids of different callers clash
		return func(ctx context.Context) (mcpwire.Object, error) { return s.handle(ctx, r) }
	}
	cancelled, cancel := context.WithCancel(context.Background())
	r.cancelled = cancelled
	done := s.cancellable(r.key(), cancel)
	return func(waiting context.Context) (mcpwire.Object, error) {
		ctx, end := context.WithCancelCause(waiting)
		context.AfterFunc(cancelled, func() { end(tool.ErrCancelled) })
		result, err := s.handle(ctx, r)
		if waiting.Err() != nil {
			time.AfterFunc(lateCancellation, done)
		} else {
			done()
		}
		return result, err
	}
}

func (s *Server) handle(ctx context.Context, r *request) (result mcpwire.Object, err error) {
	defer s.recoverAs(&err, r.method)
	if err := r.check(); err != nil {
		return nil, err
	}
	result, err = methods[r.method].handle(s, ctx, r)
	if r.method != mcpwire.Initialize { // nothing may come before that one's response
		r.out.flush()
	}
	if err != nil {
		return nil, err
	}
	return s.fitRevision(r, result), nil
}

// hear acts on a message that gets no response: a notification, or the answer to a question.
func (s *Server) hear(from *caller, m *message) error {
	switch {
	case m.Method == "":
		return s.deliverAnswer(from, m)
	case m.Method == mcpwire.Cancelled:
		s.cancel(requestKey{from.connection, string(m.Params["requestId"])})
	case methods[m.Method].handle != nil:
		return invalid("%s is a request, and needs an id", m.Method)
	}
	return nil
}

// recoverAs is deferred on goroutines where a panic would end the process.
func (s *Server) recoverAs(err *error, method string) {
	if cause := recover(); cause != nil {
		s.log.Error("panic in an MCP request", zap.String("method", method), zap.Any("cause", cause), zap.Stack("stack"))
		*err = errors.New("internal error; see the proxy's log")
	}
}

// until returns a child of ctx that also ends when other does.
func until(ctx, other context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(other, cancel)
	return ctx, func() { stop(); cancel() }
}

// Close ends the notification streams and the waits for answers, which would
// otherwise hold up a shutdown. Running calls finish.
func (s *Server) Close() { s.close() }
