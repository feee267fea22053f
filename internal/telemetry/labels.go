package telemetry

import (
	"strings"
	"sync"
)

// None of these labels can be a tool's name.
const (
	// UnknownTool labels the calls of tools that do not exist.
	UnknownTool = "(unknown)"
	// OtherTools labels local tools beyond limits.max_local_tools.
	OtherTools = "(other)"
	// PassedRequests labels the requests to /v1/http that match no tool.
	PassedRequests = "(passthrough)"
)

// boundedNames lets the first names that callers send be labels, and no more.
type boundedNames struct {
	mu    sync.Mutex
	limit int
	known map[string]bool
}

// LocalLabel returns the label for a local tool. One that the config names
// always has its own.
func (t *Telemetry) LocalLabel(name string, configured bool) string {
	name = strings.ToValidUTF8(t.Redactor.String(name), "\uFFFD")
	if configured {
		return name
	}
	names := &t.localNames
	names.mu.Lock()
	defer names.mu.Unlock()
	if names.known[name] {
		return name
	}
	if len(names.known) >= names.limit {
		return OtherTools
	}
	if names.known == nil {
		names.known = map[string]bool{}
	}
	names.known[name] = true
	return name
}
