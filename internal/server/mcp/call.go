package mcp

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

func (s *Server) callTool(ctx context.Context, r *request) (mcpwire.Object, error) {
	call, err := s.readCall(r)
	if err != nil {
		return nil, err
	}
	call.Tool, call.Arguments = r.params.Text("name"), r.params["arguments"]
	if call.AsTask = !r.sessionless() && r.params.Has("task"); r.takesTasks() {
		call.RespondWithin = taskAfter
	}
	return s.converse(ctx, r, func(ctx context.Context, d *dialog) (mcpwire.Object, error) {
		outcome := s.backend.Invoke(ctx, d.join(call))
		if ctx.Err() != nil && outcome.Executed == tool.MaybeExecuted {
			// The client has hung up on a write that goes on. Its cancellation may be on the way.
			context.AfterFunc(r.cancelled, func() { _, _ = s.backend.Cancel(s.closed, r.client, outcome.ID) })
		}
		if outcome.UserMessage != "" {
			// A log message is what MCP has for the user's eyes and not the model's.
			// It is in the result's _meta too, so a failed send loses nothing.
			params := mcpwire.Object{}.Set("level", "error").Set("logger", "toolproxy").Set("data", outcome.UserMessage)
			d.notify(tool.Message{Method: mcpwire.LogMessage, Params: params.JSON()})
		}
		switch refusal := d.refusal.Load(); {
		case outcome.Status == tool.Pending && (call.AsTask || r.takesTasks()):
			return s.createTask(r, d, outcome), nil
		case outcome.Status == tool.Error && call.AsTask: // the client can read only a task or an error
			return nil, errors.New(outcome.Message)
		case outcome.Status == tool.Error && refusal != nil && r.actsOn(refusal):
			return nil, refusal
		}
		return s.toResult(r, outcome), nil
	})
}

// actsOn reports whether a server's error is one that the client itself, and not its model, can put right.
func (r *request) actsOn(refusal *jsonrpc.Error) bool {
	if r.sessionless() {
		return refusal.Code == sdk.CodeMissingRequiredClientCapabilities
	}
	return refusal.Code == sdk.CodeURLElicitationRequired && mcpwire.Parse(r.peer.Capabilities).Object("elicitation").Has("url")
}

// readCall returns what any request says of the call that it is.
func (s *Server) readCall(r *request) (tool.Call, error) {
	call := tool.Call{Client: r.client, Trace: readTrace(r), GuardWithoutSession: true}
	limit := s.limits().MaxIDBytes
	for _, id := range []struct {
		name, otherwise string
		into            *string
	}{
		{"toolproxy/session", r.session, &call.Session},
		{"toolproxy/step", r.step, &call.Step},
		{"toolproxy/idempotency_key", r.header.Get("Idempotency-Key"), &call.IdempotencyKey},
	} {
		if r.meta.Has(id.name) && r.meta[id.name].Kind() != '"' {
			return call, badParams("_meta[%q] must be a string", id.name)
		}
		if *id.into = cmp.Or(r.meta.Text(id.name), id.otherwise); len(*id.into) > limit {
			return call, badParams("%s is over %d bytes (limits.max_id_bytes)", id.name, limit)
		}
	}
	if call.Session == "" && r.connectionID != "" {
		call.Session, call.SessionIsConnection = r.connectionID, true
	}
	return call, nil
}

// readTrace prefers _meta, which belongs to this call, to the header, which may
// belong to whatever carried it.
func readTrace(r *request) tool.Trace {
	parent, state := r.meta.Text("traceparent"), r.meta.Text("tracestate")
	if !fitsHeader(parent) || parent == "" {
		return tool.Trace{Parent: r.header.Get("Traceparent"), State: r.header.Get("Tracestate")}
	}
	if !fitsHeader(state) {
		state = ""
	}
	return tool.Trace{Parent: parent, State: state}
}

// fitsHeader holds text from _meta to what a trace header may be, since it goes upstream as one.
func fitsHeader(value string) bool {
	return len(value) <= 512 && !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' })
}
