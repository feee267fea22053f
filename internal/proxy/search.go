package proxy

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/catalog/search"
	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

const (
	defaultSearchLimit = 5
	maxSearchLimit     = 20
	// maxSearchSchemaBytes bounds the schemas in one search's result, after the first.
	maxSearchSchemaBytes = 32 << 10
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
		return u.MCP != nil && len(u.CallerHeaders) > 0 && (u.ToolSearch || slices.ContainsFunc(u.Tools, func(e *config.ToolEntry) bool { return e.Unlisted }))
	})
}

// foundTool is an item of toolproxy_search's result.
type foundTool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Effect      tool.Effect    `json:"effect"`
	InputSchema jsontext.Value `json:"input_schema,omitzero"`
}

func runSearch(ctx context.Context, p *Proxy, c *call) (tool.Outcome, *tool.Failure) {
	var asked struct {
		Query string  `json:"query"`
		Limit float64 `json:"limit"`
	}
	if err := json.Unmarshal(c.arguments.JSON(), &asked); err != nil {
		return tool.Outcome{}, tool.Invalid(err.Error())
	}
	p.OpenMCP(ctx, c.Client, c.Session)
	o := tool.Outcome{Status: tool.OK}
	found, schemaBytes := []foundTool{}, 0
	for i, t := range p.Search(c.Client, c.Session, asked.Query, int(min(cmp.Or(asked.Limit, defaultSearchLimit), maxSearchLimit))) {
		if i > 0 && schemaBytes+len(t.InputSchema) > maxSearchSchemaBytes {
			t.InputSchema, o.Notice = nil, "Some schemas were left out for their size. To get one, search for that tool's name."
		} else if i > 0 {
			schemaBytes += len(t.InputSchema)
		}
		found = append(found, foundTool{t.Name, t.Description, t.Effect, t.InputSchema})
	}
	if len(found) == 0 {
		o.Notice = "No tool matches. Search again in other words."
	}
	var err error
	if o.Result, err = json.Marshal(found, tool.ResultOptions); err != nil {
		return tool.Outcome{}, tool.Invalid(err.Error())
	}
	o.Count = new(len(found))
	return o, nil
}

// forwardedCall is the arguments of toolproxy_call.
type forwardedCall struct {
	Name      string         `json:"name"`
	Arguments jsontext.Value `json:"arguments"`
}

// runCall makes the named tool's call, with the same session, key and deadline.
func runCall(ctx context.Context, p *Proxy, c *call) (tool.Outcome, *tool.Failure) {
	var asked forwardedCall
	if err := json.Unmarshal(c.arguments.JSON(), &asked, tool.ResultOptions); err != nil {
		return tool.Outcome{}, tool.Invalid(err.Error())
	}
	if asked.Name == search.CallTool.Name {
		return tool.Outcome{}, tool.Invalid("name must be that of a tool that toolproxy_search found")
	}
	request := c.Call
	request.Tool, request.Arguments = asked.Name[:min(len(asked.Name), c.catalog.config.Limits.MaxIDBytes)], asked.Arguments
	o := p.Invoke(ctx, request)
	o.Fixes = append(c.fixes, o.Fixes...)
	return o, nil
}

// isRead reports whether a call certainly changes nothing, looking through toolproxy_call.
func (p *Proxy) isRead(request tool.Call) bool {
	tools, name := p.view(request.Client, request.Session).tools, request.Tool
	if name == search.CallTool.Name && tools[name] == nil {
		var asked forwardedCall
		if json.Unmarshal(request.Arguments, &asked) != nil {
			return false
		}
		name = asked.Name
	}
	if t := tools[name]; t != nil {
		return t.Effect == tool.Read
	}
	return name == search.SearchTool.Name
}
