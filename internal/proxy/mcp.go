package proxy

import (
	"context"
	"slices"

	"toolproxy/internal/catalog"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/throttle"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
	"toolproxy/internal/upstream/mcpclient"
)

// MCPServers returns the MCP upstreams as one caller sees them, in the config's order.
func (p *Proxy) MCPServers(client *tool.Client, session string) (servers []mcpclient.Server) {
	current := p.catalog.Load()
	for i, state := range current.upstreams {
		if state.mcp != nil {
			servers = append(servers, state.mcp.For(client, session, current.config.Upstreams[i].Prefix))
		}
	}
	return servers
}

// SetAudience says who hears of the MCP upstreams' changes.
func (p *Proxy) SetAudience(a mcpclient.Audience) { p.mcp.SetAudience(a) }

// EndMCPSession ends the connections and children that a session had to itself.
func (p *Proxy) EndMCPSession(client *tool.Client, session string) {
	for _, state := range p.catalog.Load().upstreams {
		if state.mcp != nil {
			state.mcp.EndSession(client, session)
		}
	}
}

// ReadMCP sends an MCP upstream a request that changes nothing, such as
// resources/read. It gets the upstream's timeout, retries and breaker, and shows
// in logs and metrics as a call of a tool that is named after its method.
func (p *Proxy) ReadMCP(ctx context.Context, name string, request tool.Call, params mcpwire.Object) (mcpwire.Object, *tool.Failure) {
	request.IdempotencyKey = ""
	c := p.begin(request)
	c.telemetry.Label = c.Tool
	read, a := &wholeRead{}, unsent(&tool.Failure{Type: tool.Transient, Delivery: tool.Unsent, Cause: "a reload has just replaced the upstream"})
	i := slices.IndexFunc(c.catalog.upstreams, func(state *upstreamState) bool { return state.name == name && state.mcp != nil })
	if i >= 0 && c.catalog.upstreams[i].hold() {
		t := &catalog.Tool{Tool: tool.Tool{Name: c.Tool, Effect: tool.Read, Upstream: name}}
		t.Policy = c.catalog.config.Upstreams[i].Defaults.Policy(t.Tool)
		t.HedgeAfter, t.Fallback, t.Errors = 0, "", nil
		c.entry = &entry{Tool: t, upstream: c.catalog.upstreams[i], load: &throttle.Load{}}
		defer c.releaseTool()
		in := upstream.Input{Client: c.Client, Session: c.Session, Redactor: c.redactor, Progress: c.Progress, Peer: c.Peer}
		var refusal *tool.Failure
		if read.Request, refusal = c.entry.upstream.mcp.PrepareRequest(t, c.Tool, params, in); refusal != nil {
			a = unsent(refusal)
		} else {
			c.request, c.deadline = read, c.telemetry.Start.Add(t.Deadline)
			a = c.send(ctx)
		}
	}
	outcome := c.outcome(a)
	c.end(&outcome)
	p.upstreamOptions.Replies.Keep(ctx, len(read.result.Value))
	return mcpwire.Parse(read.result.Value), a.failure
}

// wholeRead keeps a result from being cut: its client, not a model, decides what to do with it.
type wholeRead struct {
	upstream.Request
	result tool.Result
}

func (r *wholeRead) Send(ctx context.Context, trace tool.Trace) (_ tool.Result, failure *tool.Failure) {
	r.result, failure = r.Request.Send(ctx, trace)
	return tool.Result{Value: mcpwire.Empty()}, failure
}
