package proxy

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"toolproxy/internal/catalog/search"
	"toolproxy/internal/classify"
	"toolproxy/internal/suggest"
	"toolproxy/internal/telemetry"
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
	var unasked *tool.Failure
	if c.catalog, c.entry = p.acquire(c.Client, c.Session, c.Tool); c.entry == nil {
		unasked = cmp.Or(p.acquireMissing(ctx, c), c.missingDocument())
	}
	if c.entry == nil && unasked == nil { // else an upstream that is down may have a tool of this very name
		p.acquireRespelt(c)
	}
	if c.entry == nil {
		return c.catalog.noSuchTool(c.Client, c.Tool, unasked)
	}
	c.telemetry.Label = c.label()
	c.setDeadline()
	return nil
}

// label is the tool's name in metrics. Every client may read those, so a tool
// that only this caller's own MCP connection lists is not named.
func (c *call) label() string {
	switch common := c.proxy.catalog.Load(); {
	case c.HTTP != nil:
		return c.telemetry.Label
	case c.catalog != common && common.tools[c.entry.Name] == nil:
		return telemetry.PrivateTools
	default:
		return c.entry.Name
	}
}

func (c *call) setDeadline() {
	allowed := c.entry.Deadline
	if c.callerDeadline = c.Deadline > 0 && c.Deadline < allowed; c.callerDeadline {
		allowed = c.Deadline
	}
	c.deadline = c.telemetry.Start.Add(allowed)
}

// missingDocument is the failure of a call whose tool may be in an OpenAPI document that has not come.
func (c *call) missingDocument() *tool.Failure {
	for _, u := range c.catalog.config.Upstreams {
		if problem := c.catalog.config.Problem(u.Name); problem != "" && hasPrefixOf(u, c.Tool) && c.Client.May(c.Tool) {
			cause := "it may be a tool of " + u.Name + ", whose OpenAPI document has not come"
			return &tool.Failure{Type: tool.Transient, Delivery: tool.Unsent, Cause: cause, Detail: classify.Detail(c.redactor.String(problem))}
		}
	}
	return nil
}

// acquireRespelt gives a call the one tool, if there is just one, whose name
// differs from the call's only in letter case and punctuation.
func (p *Proxy) acquireRespelt(c *call) {
	var meant []string
	bare := bareName(c.Tool)
	for _, t := range c.catalog.listed {
		if bare != "" && bareName(t.Name) == bare && c.Client.May(t.Name) {
			meant = append(meant, t.Name)
		}
	}
	if len(meant) != 1 {
		return
	}
	if c.catalog, c.entry = p.acquire(c.Client, c.Session, meant[0]); c.entry != nil {
		c.askedFor, c.Tool = c.Tool, meant[0]
	}
}

func bareName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}

// noSuchTool blames a server that could not be asked for its tools, if there is
// one, unless the name looks like a misspelling of a known one.
func (s *snapshot) noSuchTool(client *tool.Client, name string, unasked *tool.Failure) *tool.Failure {
	var names []string
	for _, t := range slices.Concat(s.listed, s.builtinsFor(client)) {
		if s.tools[t.Name] == nil || client.May(t.Name) {
			names = append(names, t.Name)
		}
	}
	if unasked != nil && !s.isMisspelling(name, names) {
		return unasked
	}
	cause := "there is no such tool"
	if nearest := suggest.Nearest(name, names); len(nearest) > 0 {
		cause += "; the nearest names are " + strings.Join(nearest, ", ")
	}
	if s.hasUnlisted(client) {
		cause += "; toolproxy_search finds tools by what they do"
	}
	if unasked != nil {
		cause += "; also, " + unasked.Cause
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
func (p *Proxy) Tools(client *tool.Client, session string) []tool.Tool {
	tools := []tool.Tool{}
	current := p.view(client, session)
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
