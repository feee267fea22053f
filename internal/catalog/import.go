package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"toolproxy/internal/catalog/openapi"
	"toolproxy/internal/config"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// importDocument returns the tools that an upstream takes from its OpenAPI document.
func (l Loader) importDocument(u *config.Upstream, document *openapi.Document) ([]*Tool, Findings) {
	var found Findings
	at := u.OpenAPI.Origin
	offered := make([]Tool, len(document.Operations))
	for i, op := range document.Operations {
		offered[i] = Tool{
			Tool: tool.Tool{Description: op.Description, InputSchema: op.InputSchema, Effect: op.Effect}, RemoteName: op.Name,
			Route: op.Route, DefaultArguments: op.Defaults, PromisesJSON: op.PromisesJSON,
		}
		if takes(u, op.Name) {
			for _, warning := range op.Warnings {
				found.warn(at, "%s: %s", op.Name, warning)
			}
		}
	}
	for _, skipped := range document.Skipped {
		if skipped.Name == "" || takes(u, skipped.Name) {
			found.warn(at, "skipped %s: %s", skipped.Operation, skipped.Reason)
		}
	}
	for _, warning := range document.Warnings {
		found.warn(at, "%s", warning)
	}
	if u.URL != nil && u.URL.Path == "" && document.BasePath != "" {
		found.warn(at, "the document puts its paths under %.200q, and url has no path; add it to url if calls get 404", document.BasePath)
	}
	tools, more := importTools(u, offered)
	found.add(more)
	warnOfInheritedReads(u, tools, &found)
	if askedForNone := u.Include != nil && len(u.Include) == 0; len(tools) == 0 && !askedForNone {
		// It comes first, as a log shows only the first warnings. The others say why.
		found.Warnings = slices.Insert(found.Warnings, 0, u.Origin.Mistake("the document gives no tools"))
		if l.Strict {
			found = Findings{Mistakes: append(found.Warnings, found.Mistakes...)}
		}
	}
	return tools, found
}

// importMCP returns the tools that an upstream takes from its MCP server's list.
func importMCP(u *config.Upstream, list []tool.Tool) ([]*Tool, Findings) {
	offered := make([]Tool, len(list))
	for i, t := range list {
		t.Effect = cmp.Or(t.Effect, tool.Write)
		offered[i] = Tool{Tool: t, RemoteName: t.Name, AssumedWrite: t.Effect == tool.Write && !hintsAtEffect(t)}
	}
	tools, found := importTools(u, offered)
	for _, t := range tools {
		// Clients refuse a result that misses the output schema, as a selected one would.
		if !u.MCP.Transparent || t.Select != nil || t.Fallback != "" {
			t.OutputSchema = nil
		}
	}
	return tools, found
}

// hintsAtEffect reports whether an MCP tool's annotations say what running it does.
func hintsAtEffect(t tool.Tool) bool {
	hints := mcpwire.Parse(t.Definition).Object("annotations")
	return slices.ContainsFunc([]string{"readOnlyHint", "destructiveHint", "idempotentHint"}, func(name string) bool {
		return hints[name].Kind() == 't' || hints[name].Kind() == 'f'
	})
}

// importTools picks, names and builds the tools that a source offers. One that
// is of no use is left out, and never stops the rest.
func importTools(u *config.Upstream, offered []Tool) (tools []*Tool, found Findings) {
	entries := map[string]*config.ToolEntry{}
	for _, e := range u.Tools {
		entries[e.Name] = e
	}
	found.Warnings = idleSelections(u, offered)
	offered = slices.DeleteFunc(offered, func(t Tool) bool { return !takes(u, t.RemoteName) })
	names := nameTools(u, offered, &found)
	for _, draft := range offered {
		if draft.Name == "" {
			continue
		}
		e := cmp.Or(entries[draft.Name], u.Defaults)
		t, built := build(draft, e)
		switch {
		case len(built.Mistakes) == 0:
			tools = append(tools, t)
		case e == u.Defaults:
			found.warn(u.Origin, "skipped %.200q: its input schema is not that of an object", t.RemoteName)
			built.Mistakes = nil
		}
		found.add(built)
		found.Mistakes = append(found.Mistakes, e.CheckEffect(t.Effect)...)
	}
	for _, e := range u.Tools {
		if _, imported := names[e.Name]; imported {
			continue
		}
		hint := config.DidYouMean(e.Name, slices.Sorted(maps.Keys(names)))
		if final := config.FitName(u.Prefix + e.Name); names[final] != nil {
			hint = fmt.Sprintf("; an override goes by the final name, %q", final)
		}
		found.fail(e.Origin, "the upstream imports no tool of this name%s", hint)
	}
	return tools, found
}

// nameTools gives each tool its final name, and returns the tools by those. Of
// two that would get the same, the later is numbered. A repeat gets no name.
func nameTools(u *config.Upstream, tools []Tool, found *Findings) map[string]*Tool {
	names := map[string]*Tool{}
	var clashing []*Tool
	for i := range tools {
		t := &tools[i]
		t.Name, t.Upstream = config.FitName(u.Prefix+t.RemoteName), u.Name
		if u.MCP != nil && u.MCP.SingleClient {
			t.Name = t.RemoteName // the client would have seen this name without the proxy
		}
		switch first := names[t.Name]; {
		case first == nil:
			names[t.Name] = t
		case first.RemoteName == t.RemoteName:
			found.warn(u.Origin, "%.200q is listed twice; the first is used", t.RemoteName)
			t.Name = ""
		default:
			clashing = append(clashing, t)
		}
	}
	lastNumber := map[string]int{}
	for _, t := range clashing {
		first := names[t.Name]
		for names[t.Name] != nil {
			lastNumber[first.Name]++
			t.Name = config.FitName(fmt.Sprint(first.Name, "_", lastNumber[first.Name]+1))
		}
		names[t.Name] = t
		found.warn(u.Origin, "%.200q and %.200q clash, as both would be the tool %q; the second is %q", first.RemoteName, t.RemoteName, first.Name, t.Name)
	}
	return names
}

func takes(u *config.Upstream, name string) bool {
	return (u.Include == nil || matches(u.Include, name)) && !matches(u.Exclude, name)
}

// matches tries the source's own name, and that name as it is fitted.
func matches(globs []string, name string) bool {
	return len(globs) > 0 && (tool.MatchesAny(globs, name) || tool.MatchesAny(globs, config.Underscored(name)) || tool.MatchesAny(globs, config.FitName(name)))
}

// idleSelections warns of globs that match nothing: a misspelt exclude would
// otherwise expose a tool in silence.
func idleSelections(u *config.Upstream, offered []Tool) (warnings config.Mistakes) {
	for _, glob := range slices.Concat(u.Include, u.Exclude) {
		if slices.ContainsFunc(offered, func(t Tool) bool { return matches([]string{glob}, t.RemoteName) }) {
			continue
		}
		warning := u.Origin.Mistake("%q in include or exclude matches no tool", glob)
		if u.Prefix != "" && strings.HasPrefix(glob, u.Prefix) {
			warning.Text += "; globs match the name before the prefix"
		}
		warnings = append(warnings, warning)
	}
	return warnings
}
