package mcp

import (
	"context"
	"slices"
	"strings"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// defaultLogLevel is for a client of an older revision, until it sets one.
const defaultLogLevel = "info"

func (s *Server) setLogLevel(_ context.Context, r *request) (mcpwire.Object, error) {
	level := r.params.Text("level")
	if !slices.Contains(logLevels, level) {
		return nil, badParams("the level must be one of %s", strings.Join(logLevels, ", "))
	}
	if r.connection != "" { // otherwise nothing ties a later request to this one
		s.changeSession(r.connection, sessionState{logLevel: level})
	}
	return mcpwire.Object{}, nil
}

// isMuted reports whether m is a log message that a client at this level has not asked for.
func isMuted(m tool.Message, level string) bool {
	if m.Method != mcpwire.LogMessage {
		return false
	}
	return level == "" || slices.Index(logLevels, mcpwire.Parse(m.Params).Text("level")) < slices.Index(logLevels, level)
}
