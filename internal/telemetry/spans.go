package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"toolproxy/internal/tool"
)

// Spans hold names, counts and types, and never arguments, results or an
// upstream's text. The gen_ai names are OpenTelemetry's for running a tool.

func (c *Call) startSpan(caller tool.Trace) {
	if c.t.tracer == nil && caller.Parent == "" {
		return
	}
	// Reading and rewriting the caller's context drops one that is malformed.
	carrier := propagation.MapCarrier{"traceparent": caller.Parent, "tracestate": caller.State}
	ctx := propagation.TraceContext{}.Extract(context.Background(), carrier)
	if c.t.tracer != nil {
		ctx, c.span = c.t.tracer.Start(ctx, "execute_tool", trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("gen_ai.operation.name", "execute_tool")))
	}
	c.trace = traceOf(ctx)
}

func traceOf(ctx context.Context) tool.Trace {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return tool.Trace{Parent: carrier["traceparent"], State: carrier["tracestate"]}
}

// traceID is the second part of a traceparent, or empty.
func (c *Call) traceID() string {
	const start, end = len("00-"), len("00-") + 32
	if len(c.trace.Parent) < end {
		return ""
	}
	return c.trace.Parent[start:end]
}

func (c *Call) endSpan(r *CallRecord) {
	if c.span == nil {
		return
	}
	name := c.Label
	if name == PrivateTools { // a trace is the operator's alone
		name = r.Tool
	}
	name = c.t.masked(name)
	c.span.SetName("execute_tool " + name)
	c.span.SetAttributes(
		attribute.String("gen_ai.tool.name", name),
		attribute.String("gen_ai.tool.call.id", r.ID),
		attribute.Int("toolproxy.attempts", r.Attempts))
	for key, value := range map[string]string{
		"gen_ai.conversation.id": c.t.masked(r.Session),
		"user.id":                c.t.masked(r.User),
		"toolproxy.client":       r.Client,
		"toolproxy.rescued":      string(r.Rescued),
		"toolproxy.action":       string(r.Action),
		"toolproxy.executed":     string(r.Executed),
		"toolproxy.repair.state": string(r.Repair),
		"toolproxy.source":       string(r.Source),
		"error.type":             string(r.Type),
	} {
		if value != "" {
			c.span.SetAttributes(attribute.String(key, value))
		}
	}
	if r.Status == tool.Error {
		c.span.SetStatus(codes.Error, string(r.Type))
	}
	c.span.End()
}

func (a *Attempt) startSpan(call trace.Span, number int) {
	if call == nil {
		return
	}
	ctx := trace.ContextWithSpan(context.Background(), call)
	ctx, a.span = a.t.tracer.Start(ctx, "attempt "+a.upstream, trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("toolproxy.upstream", a.upstream), attribute.Int("toolproxy.attempt", number)))
	a.Trace = traceOf(ctx)
}

func (a *Attempt) endSpan(failure *tool.Failure, outcome string) {
	if a.span == nil {
		return
	}
	if failure != nil {
		a.span.SetAttributes(attribute.String("error.type", outcome))
		a.span.SetStatus(codes.Error, outcome)
		if failure.Status != 0 {
			a.span.SetAttributes(attribute.Int("http.response.status_code", failure.Status))
		}
	}
	a.span.End()
}
