package proxy

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"toolproxy/internal/catalog/search"
	"toolproxy/internal/suggest"
	"toolproxy/internal/tool"
)

// findTool gives the call its tool, which it must release, and its deadline.
func (p *Proxy) findTool(ctx context.Context, c *call) *tool.Failure {
	if c.HTTP != nil {
		return p.findRoute(c)
	}
	if !p.Ready() && c.catalog.tools[c.Tool] == nil {
		// It may be an MCP tool that is about to be listed.
		ctx, cancel := context.WithTimeout(ctx, cmp.Or(c.Deadline, startGrace))
		defer cancel()
		p.AwaitUpstreams(ctx)
	}
	c.catalog, c.entry = p.acquire(c.Client, c.Tool)
	if c.entry == nil {
		return p.noSuchTool(c.Client, c.Tool)
	}
	c.telemetry.Label = c.entry.Name
	c.setDeadline()
	return nil
}

func (c *call) setDeadline() {
	allowed := c.entry.Deadline
	if c.callerDeadline = c.Deadline > 0 && c.Deadline < allowed; c.callerDeadline {
		allowed = c.Deadline
	}
	c.deadline = c.telemetry.Start.Add(allowed)
}

func (p *Proxy) noSuchTool(client *tool.Client, name string) *tool.Failure {
	var names []string
	current := p.catalog.Load()
	for _, t := range slices.Concat(current.listed, current.builtinsFor(client)) {
		if current.tools[t.Name] == nil || client.May(t.Name) {
			names = append(names, t.Name)
		}
	}
	cause := "there is no such tool"
	if nearest := suggest.Nearest(name, names); len(nearest) > 0 {
		cause += "; the nearest names are " + strings.Join(nearest, ", ")
	}
	if current.hasUnlisted(client) {
		cause += "; toolproxy_search finds tools by what they do"
	}
	return tool.Invalid(cause)
}

func (c *call) releaseTool() {
	if c.entry != nil {
		c.entry.upstream.release()
	}
}

// Tools returns the list that a client's model sees, in the config's order,
// and then the built-in tools. The client may also call its unlisted tools.
func (p *Proxy) Tools(client *tool.Client) []tool.Tool {
	tools := []tool.Tool{}
	current := p.catalog.Load()
	var unlisted []tool.Tool
	for _, t := range current.listed {
		switch {
		case !client.May(t.Name):
		case current.tools[t.Name].Unlisted:
			unlisted = append(unlisted, t)
		default:
			tools = append(tools, t)
		}
	}
	for _, t := range current.builtinsFor(client) {
		if t.Name == search.SearchTool.Name {
			t = search.SearchToolFor(unlisted)
		}
		tools = append(tools, t)
	}
	return tools
}
