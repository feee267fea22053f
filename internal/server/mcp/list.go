package mcp

import (
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/server/vendors"
	"toolproxy/internal/tool"
)

// pageBytes is large because many clients read only the first page, and bounded
// because the SDKs refuse a message of much more.
const pageBytes = 3 << 20

// listTools pages by name, not by position, so that a reload between two pages
// neither repeats nor skips a tool.
func (s *Server) listTools(ctx context.Context, r *request) (mcpwire.Object, error) {
	s.awaitUpstreams(ctx, r)
	tools := s.toolsFor(r)
	if cursor := r.params.Text("cursor"); cursor != "" {
		start := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == cursor })
		if start < 0 {
			return nil, unknownCursor()
		}
		tools = tools[start:]
	}
	page, entries, size := mcpwire.Object{}, []jsontext.Value{}, 0
	for _, t := range tools {
		if size >= pageBytes {
			page.Set("nextCursor", t.Name)
			break
		}
		entry := describe(t, r.peer.Revision).JSON()
		entries, size = append(entries, entry), size+len(entry)
	}
	return page.Set("tools", entries), nil
}

func unknownCursor() error { return badParams("unknown cursor: read the list from its start") }

// describe returns a tool's entry: its server's own, if it has one, with what the config has changed.
func describe(t tool.Tool, revision string) mcpwire.Object {
	entry := mcpwire.Parse(t.Definition).Set("name", t.Name)
	if t.Description != "" || entry["description"].Kind() != '"' {
		delete(entry, "description")
	}
	if t.Description != "" {
		entry.Set("description", t.Description)
	}
	if entry["inputSchema"] = t.PublishedSchema; t.PublishedSchema == nil {
		entry["inputSchema"] = t.InputSchema
	}
	entry["inputSchema"] = vendors.MCPSchema(entry["inputSchema"])
	if delete(entry, "outputSchema"); t.OutputSchema != nil {
		if widened := withRoomForNotice(t.OutputSchema); widened != nil {
			entry["outputSchema"] = widened
		}
	}
	dropMalformed(entry)
	if hints := entry.Object("annotations"); t.Definition == nil || mcpwire.EffectOf(hints) != t.Effect {
		entry.Set("annotations", hints.Set("readOnlyHint", t.Effect == tool.Read).Set("idempotentHint", t.Effect != tool.Write))
	}
	// The proxy runs the task, so no tool needs a client that can. A client may ask for one only where this says so.
	execution := entry.Object("execution")
	if support := execution.Text("taskSupport"); support == "required" || support == "" && revision == mcpwire.LastWithSessions {
		entry.Set("execution", execution.Set("taskSupport", "optional"))
	}
	return entry
}

// memberKinds are the JSON kinds of an entry's members, and of its annotations'.
// Clients refuse a whole list, with every other server's tools, for one that is wrong.
var memberKinds = map[string]jsontext.Kind{
	"title": '"', "icons": '[', "annotations": '{', "execution": '{', "_meta": '{',
	"readOnlyHint": 't', "destructiveHint": 't', "idempotentHint": 't', "openWorldHint": 't',
}

func dropMalformed(entry mcpwire.Object) {
	for name, value := range entry {
		switch kind, known := memberKinds[name]; {
		case known && value.Kind() != kind && (kind != 't' || value.Kind() != 'f'):
			delete(entry, name)
		case name == "annotations":
			hints := mcpwire.Parse(value)
			dropMalformed(hints)
			entry.Set(name, hints)
		}
	}
}
