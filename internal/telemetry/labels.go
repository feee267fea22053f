package telemetry

import "strings"

// These stand in the tool label where a name would be unbounded or private. None can be a tool's name.
const (
	// UnknownTool labels the calls of tools that do not exist.
	UnknownTool = "(unknown)"
	// PrivateTools labels the tools that only a caller's own MCP connection lists, as any client can read the metrics.
	PrivateTools = "(private)"
	// PassedRequests labels the requests to /v1/http that match no tool.
	PassedRequests = "(passthrough)"
	// otherTools labels local tools beyond limits.max_local_tools.
	otherTools = "(other)"
)

// LocalLabel returns the label for a local tool. The first names that callers
// send have their own, and so does any that the config names.
func (t *Telemetry) LocalLabel(name string, configured bool) string {
	if name = t.masked(name); configured {
		return name
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.localTools[name] && len(t.localTools) >= t.maxLocalTools {
		return otherTools
	}
	t.localTools[name] = true
	return name
}

// masked makes a caller's own text fit for a label or a span, which must be UTF-8.
func (t *Telemetry) masked(text string) string {
	return strings.ToValidUTF8(t.Redactor.String(text), "\uFFFD")
}
