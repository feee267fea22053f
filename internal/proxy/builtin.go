package proxy

import (
	"context"

	"toolproxy/internal/arguments"
	"toolproxy/internal/tool"
)

// builtin is a tool that the proxy answers itself, with no upstream.
type builtin struct {
	tool.Tool
	// offered reports whether the client has a use for the tool. It replaces
	// the client's own list of tools, which would not name it.
	offered func(*snapshot, *tool.Client) bool
	// run answers a call whose arguments fit the schema, or names its mistake.
	run func(context.Context, *Proxy, *call) (tool.Outcome, *tool.Failure)
	// forwards means that run invokes another tool, whose call is the one that
	// metrics and logs show.
	forwards bool
	// lingers means that a call which works is answered even if the tool is no longer
	// offered, since a reload must not strand what an earlier reply pointed to.
	lingers bool

	schema *arguments.Schema
}

// builtins is filled by init functions, since a run function may refer back to Invoke.
var builtins []*builtin

func register(tools ...*builtin) {
	for _, b := range tools {
		b.schema = arguments.Lazy(b.InputSchema)
		builtins = append(builtins, b)
	}
}

// offers lets a configured tool keep a name that a built-in tool has too.
func (cat *snapshot) offers(b *builtin, client *tool.Client) bool {
	return cat.tools[b.Name] == nil && b.offered(cat, client)
}

// builtinsFor returns the built-in tools to list for a client.
func (cat *snapshot) builtinsFor(client *tool.Client) (tools []tool.Tool) {
	for _, b := range builtins {
		if cat.offers(b, client) {
			tools = append(tools, b.Tool)
		}
	}
	return tools
}

// invokeBuiltin answers a call of a built-in tool. A mistake in such a call
// becomes the request's Refusal, so that it goes on to be counted like any other.
func (p *Proxy) invokeBuiltin(ctx context.Context, request *tool.Call) (outcome tool.Outcome, answered bool) {
	for _, b := range builtins {
		current := p.catalog.Load()
		if b.Name != request.Tool || request.Refusal != "" || current.tools[b.Name] != nil {
			continue
		}
		offered := current.offers(b, request.Client)
		if !offered && !b.lingers {
			continue
		}
		outcome, mistake := p.runBuiltin(ctx, b, *request)
		if mistake != nil && offered {
			request.Refusal = mistake.Cause
		}
		return outcome, mistake == nil
	}
	return tool.Outcome{}, false
}

func (p *Proxy) runBuiltin(ctx context.Context, b *builtin, request tool.Call) (tool.Outcome, *tool.Failure) {
	c := p.begin(request) // it leaves no record unless it is ended
	var err error
	if c.arguments, c.fixes, err = arguments.Parse(c.Arguments, b.schema, c.catalog.config.Limits.MaxJSONDepth); err == nil {
		err = b.schema.Validate(c.arguments)
	}
	if err != nil {
		return tool.Outcome{}, tool.Invalid(err.Error())
	}
	outcome, mistake := b.run(ctx, p, c)
	if mistake != nil {
		return tool.Outcome{}, mistake
	}
	addNotice(&outcome, c.changes())
	if b.forwards {
		return outcome, nil
	}
	if outcome.ID == "" {
		outcome.ID, outcome.Tool, outcome.Fixes = c.id, b.Name, c.fixes
	}
	// The outcome may be that of an earlier call, which has its own record.
	c.telemetry.Label = b.Name
	c.end(&tool.Outcome{ID: outcome.ID, Status: tool.OK, Tool: b.Name, Fixes: c.fixes})
	return outcome, nil
}
