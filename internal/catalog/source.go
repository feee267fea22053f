package catalog

import (
	"context"
	"net/http"
	"slices"
	"sync/atomic"

	"toolproxy/internal/catalog/openapi"
	"toolproxy/internal/config"
	"toolproxy/internal/tool"
)

// source holds the tools of one HTTP upstream. That of an MCP server stays empty.
type source struct {
	upstream *config.Upstream
	state    atomic.Pointer[sourceState]
	// firstFetch is set for a document at a URL, until loading has seen it succeed.
	firstFetch *fetch
	// tried ends when firstFetch has failed, or its tools have joined.
	tried     context.Context
	markTried context.CancelFunc
	// passthrough is built on first use.
	passthrough atomic.Pointer[Passthrough]
}

// sourceState never changes: a document that joins late swaps in another.
type sourceState struct {
	tools []*Tool
	// complete says that tools is the whole of the upstream's list.
	complete bool
	// late says that the tools came after loading, so no name was kept for them.
	late     bool
	document *openapi.Document // kept for a reload while its URL is down, and for passthrough
	problem  string
}

// openSource builds the tools that need no network, or starts to fetch the document.
func (l Loader) openSource(ctx context.Context, c *Catalog, u *config.Upstream, found *Findings) *source {
	s, state := &source{upstream: u}, &sourceState{}
	s.state.Store(state)
	switch document := u.OpenAPI; {
	case u.MCP != nil:
		for _, e := range u.Tools { // find now what can be found without the server
			_, built := build(Tool{}, e)
			found.add(Findings{Mistakes: append(built.Mistakes, e.CheckEffect(e.Effect)...)})
		}
	case document == nil:
		state.tools, state.complete = handWritten(u, found), !u.Faulty
	case document.Path != "":
		imported, err := openapi.ImportFile(document.Path, u.Reserved())
		if err != nil {
			found.fail(document.Origin, "%.200q: %v", document.Written, err)
			break
		}
		tools, more := l.importDocument(u, imported)
		found.add(more)
		state.tools, state.complete, c.Files = tools, true, append(c.Files, imported.Files...)
		if u.Passthrough {
			state.document = imported
		}
	case document.URL != nil && !u.Faulty:
		s.firstFetch = startFetch(ctx, u, c.Secrets)
		s.tried, s.markTried = context.WithCancel(context.Background())
	}
	return s
}

func handWritten(u *config.Upstream, found *Findings) (tools []*Tool) {
	for _, e := range u.Tools {
		t, built := build(Tool{Tool: tool.Tool{Name: e.Name, Upstream: u.Name}, Route: e.Route}, e)
		found.add(built)
		found.Mistakes = append(found.Mistakes, e.CheckEffect(t.Effect)...)
		tools = append(tools, t)
	}
	warnOfInheritedReads(u, tools, found)
	return tools
}

// warnOfInheritedReads catches an `effect: read` that was meant for a search by
// POST, and also makes a DELETE a call to cache and to send twice.
func warnOfInheritedReads(u *config.Upstream, tools []*Tool, found *Findings) {
	i := slices.IndexFunc(tools, func(t *Tool) bool {
		return t.Effect == tool.Read && t.Route != nil && !t.entry.States("effect") &&
			slices.Contains([]string{http.MethodPut, http.MethodPatch, http.MethodDelete}, t.Route.Method)
	})
	if i >= 0 {
		found.warn(u.Origin, "%s is a %s, and inherits effect: read; give each tool that changes something its own effect", tools[i].Name, tools[i].Route.Method)
	}
}
