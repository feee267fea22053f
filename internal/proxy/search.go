package proxy

import (
	"context"
	"slices"
	"sync"

	"toolproxy/internal/catalog/search"
	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

func init() {
	register(
		&builtin{Tool: search.SearchTool, offered: (*snapshot).hasUnlisted, run: runSearch},
		&builtin{Tool: search.CallTool, offered: (*snapshot).hasUnlisted, run: runCall, forwards: true},
	)
}

// toolSearch is a snapshot's search index, which is built when it is first used.
type toolSearch struct {
	once  sync.Once
	index *search.Index
}

// Search returns up to limit of a client's tools, listed or not, that match a query, best first.
func (p *Proxy) Search(client *tool.Client, session, query string, limit int) []tool.Tool {
	s := p.view(client, session)
	s.search.once.Do(func() { s.search.index = search.NewIndex(s.listed) })
	return s.search.index.Search(query, limit, client.May)
}

func (s *snapshot) hasUnlisted(client *tool.Client) bool {
	for name, t := range s.tools {
		if t.Unlisted && client.May(name) {
			return true
		}
	}
	// The tools of a server that acts for users are not known until it has been asked.
	return client.User != "" && slices.ContainsFunc(s.config.Upstreams, func(u *config.Upstream) bool {
		return u.MCP != nil && u.ActsForUsers() && (u.ToolSearch || slices.ContainsFunc(u.Tools, func(e *config.ToolEntry) bool { return e.Unlisted }))
	})
}

func runSearch(ctx context.Context, p *Proxy, c *call) (tool.Outcome, *tool.Failure) {
	p.OpenMCP(ctx, c.Client, c.Session)
	o, err := search.Answer(c.arguments.JSON(), func(query string, limit int) []tool.Tool { return p.Search(c.Client, c.Session, query, limit) })
	if err != nil {
		return tool.Outcome{}, tool.Invalid(err.Error())
	}
	return o, nil
}

// runCall makes the named tool's call, with the same session, key and deadline.
func runCall(ctx context.Context, p *Proxy, c *call) (tool.Outcome, *tool.Failure) {
	name, arguments, err := search.Forwarded(c.arguments.JSON())
	if err != nil {
		return tool.Outcome{}, tool.Invalid(err.Error())
	}
	request := c.Call
	request.Tool, request.Arguments = name[:min(len(name), c.catalog.config.Limits.MaxIDBytes)], arguments
	o := p.Invoke(ctx, request)
	o.Fixes = append(c.fixes, o.Fixes...)
	return o, nil
}

// isRead reports whether a call certainly changes nothing, looking through toolproxy_call.
func (p *Proxy) isRead(request tool.Call) bool {
	tools, name := p.view(request.Client, request.Session).tools, request.Tool
	if name == search.CallTool.Name && tools[name] == nil {
		var err error
		if name, _, err = search.Forwarded(request.Arguments); err != nil {
			return false
		}
	}
	if t := tools[name]; t != nil {
		return t.Effect == tool.Read
	}
	return name == search.SearchTool.Name
}
