package mcp

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// keptAfterEnd is how long the result of a call that has ended, as at its
// deadline, waits for a client that has yet to come back with its answer.
const keptAfterEnd = 15 * time.Minute

// dialog is what passes between a running call and its client before the result.
//
// The sessionless revision has no requests from server to client. There a
// question ends the request as input_required, the call goes on waiting in this
// replica, and the client sends the request again with its answer.
type dialog struct {
	server  *Server
	first   *request
	current atomic.Pointer[request] // the one that is open, or nil
	refusal atomic.Pointer[jsonrpc.Error]

	questions chan *question
	done      chan struct{} // the call has returned, with these:
	result    mcpwire.Object
	err       error
	cancel    context.CancelCauseFunc
	isTask    bool
	over      context.Context // ends when nobody will come for another question
	setOver   context.CancelFunc

	mu       sync.Mutex
	open     *question
	progress float64
}

// question is a server's requests, which a client may answer a few at a time.
type question struct {
	ctx      context.Context
	waiting  map[string]tool.Message
	answers  map[string]jsontext.Value
	answered chan struct{}
}

// converse runs a call for a request, or goes on with the one that the request answers.
func (s *Server) converse(ctx context.Context, r *request, run func(context.Context, *dialog) (mcpwire.Object, error)) (mcpwire.Object, error) {
	if r.sessionless() && r.params.Has("requestState") {
		key := r.dialogKey(r.params.Text("requestState"))
		d := s.dialogs.get(key)
		if !s.dialogs.remove(key, d) {
			return nil, badParams("this requestState is unknown or has expired; with several replicas, it must reach the one that gave it")
		}
		d.current.Store(r)
		d.answer(r.params.Object("inputResponses"))
		return d.await(ctx, nil)
	}
	d := &dialog{server: s, first: r, progress: math.Inf(-1)}
	d.current.Store(r)
	if capabilities := mcpwire.Parse(r.peer.Capabilities); !r.sessionless() || !slices.ContainsFunc([]string{"elicitation", "sampling", "roots"}, capabilities.Has) {
		defer d.current.Store(nil)
		return run(ctx, d)
	}
	d.questions, d.done = make(chan *question), make(chan struct{})
	d.over, d.setOver = context.WithCancel(context.Background())
	var running context.Context
	running, d.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		defer close(d.done)
		defer s.recoverAs(&d.err, r.method)
		if d.result, d.err = run(running, d); !d.isTask {
			d.setOver()
		}
	}()
	return d.await(ctx, r.params.Object("inputResponses"))
}

// dialogKey makes a requestState good only for the same owner's repeat of the same request.
func (r *request) dialogKey(state string) requestKey {
	return requestKey{strings.Join([]string{r.client.Owner(), r.method, r.params.Text("name"), r.params.Text("uri")}, "\n"), state}
}

// await returns the call's result, or what the client has yet to answer.
// responses are any that it has sent ahead of the first question.
func (d *dialog) await(ctx context.Context, responses mcpwire.Object) (mcpwire.Object, error) {
	defer d.current.Store(nil)
	for {
		switch waiting := d.waiting(); {
		case len(waiting) > 0 && len(responses) > 0:
			d.answer(responses)
			responses = nil
			continue
		case len(waiting) > 0:
			return d.park(waiting)
		}
		select {
		case q := <-d.questions:
			d.mu.Lock()
			d.open = q
			d.mu.Unlock()
		case <-d.done:
			context.AfterFunc(ctx, func() { d.cancel(nil) }) // a large result counts as held until it is written
			return d.result, d.err
		case <-ctx.Done():
			d.cancel(context.Cause(ctx))
			return nil, ctx.Err()
		}
	}
}

// park ends a request as input_required, and keeps its call for the next one.
func (d *dialog) park(waiting map[string]tool.Message) (mcpwire.Object, error) {
	s, key := d.server, d.first.dialogKey(rand.Text())
	if !s.dialogs.add(key, d, s.limits().MaxConnections) {
		d.cancel(nil)
		return nil, errors.New("too many calls are waiting for input (limits.max_connections)")
	}
	context.AfterFunc(d.over, func() {
		time.AfterFunc(keptAfterEnd, func() {
			if s.dialogs.remove(key, d) {
				d.cancel(nil)
			}
		})
	})
	return mcpwire.Object{}.Set("resultType", "input_required").Set("inputRequests", waiting).Set("requestState", key.id), nil
}

// waiting returns the requests that the client has yet to answer.
func (d *dialog) waiting() map[string]tool.Message {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open == nil || d.open.ctx.Err() != nil {
		select {
		case d.open = <-d.questions:
		default:
			return nil
		}
	}
	return maps.Clone(d.open.waiting)
}

func (d *dialog) answer(responses mcpwire.Object) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open == nil {
		return
	}
	for key := range d.open.waiting {
		if responses[key].Kind() == '{' {
			d.open.answers[key] = responses[key]
			delete(d.open.waiting, key)
		}
	}
	if len(d.open.waiting) == 0 {
		close(d.open.answered)
		d.open = nil
	}
}

// join returns the call with the means to reach its client.
func (d *dialog) join(call tool.Call) tool.Call {
	peer := d.first.peer
	peer.Ask, peer.Notify = d.ask, d.notify
	peer.Refused = func(err error) { d.refusal.Store(mcpwire.AsRPCError(err)) }
	if call.Peer = &peer; d.first.meta.Has("progressToken") {
		call.Progress = d.reportProgress
	}
	return call
}

func (d *dialog) ask(ctx context.Context, requests map[string]tool.Message) (map[string]jsontext.Value, error) {
	if !d.first.sessionless() {
		return d.server.ask(ctx, d.first.caller, requests)
	}
	q := &question{ctx, maps.Clone(requests), map[string]jsontext.Value{}, make(chan struct{})}
	if d.questions == nil {
		return nil, tool.ErrUnreachable
	}
	for put, over := d.questions, d.over.Done(); ; {
		select {
		case put <- q:
			put, over = nil, nil // the answer may come even after the call was answered as pending
		case <-q.answered:
			return q.answers, nil
		case <-over:
			return nil, tool.ErrUnreachable
		case <-d.server.closed.Done():
			return nil, tool.ErrUnreachable
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (d *dialog) notify(m tool.Message) {
	r := d.current.Load()
	if !d.first.sessionless() {
		r = d.first // its connection outlasts the request
	}
	if r != nil && !isMuted(m, r.peer.LogLevel) {
		r.out.post(mcpwire.Request(nil, m.Method, m.Params))
	}
}

func (d *dialog) reportProgress(p tool.Progress) {
	d.mu.Lock()
	defer d.mu.Unlock()
	// MCP wants progress to grow, but a retry starts again from zero.
	r := d.current.Load()
	if r == nil || !r.meta.Has("progressToken") || p.Done <= d.progress {
		return
	}
	d.progress = p.Done
	params := mcpwire.Object{"progressToken": r.meta["progressToken"]}.Set("progress", p.Done)
	if p.Total != 0 {
		params.Set("total", p.Total)
	}
	if p.Message != "" {
		params.Set("message", p.Message)
	}
	r.out.post(mcpwire.Request(nil, mcpwire.Progress, params))
}
