package mcpclient

import (
	"context"
	"net/http"
	"regexp"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

var (
	// aboutSession matches the many ways in which servers ask for a new handshake.
	aboutSession = regexp.MustCompile(`(?i)session|initiali[sz]|protocol.?version`)
	// noSuchSession matches a message that says nothing else.
	noSuchSession = regexp.MustCompile(`(?i)^(bad request: )?((no valid|invalid|unknown|missing) session|session not found|server not initialized)`)
)

// sessionRefusals are the codes under which servers turn away a request of a session that they do not know.
var sessionRefusals = []int64{jsonrpc.CodeInvalidRequest, jsonrpc.CodeInvalidParams, -32001, -32002}

// checkIfLost gives the session up if a failure shows that the server has lost it.
// The specification asks for a 404, but servers use any status or error, and a tool's
// own error can look the same. So a doubtful failure is checked by listing the tools.
func (s *session) checkIfLost(ctx context.Context, f *failed) *failed {
	if !s.mayBeLost(f) {
		return f
	}
	isPlain := f.Status == http.StatusNotFound || f.Status == http.StatusGone || f.Status == http.StatusBadRequest && noSuchSession.MatchString(f.words)
	if !isPlain {
		ctx, cancel := context.WithTimeout(ctx, s.client.timing.probe)
		defer cancel()
		_, again := s.exchange(ctx, nil, mcpwire.Tools.Method, mcpwire.Object{})
		if again == nil || !s.mayBeLost(again) {
			return f
		}
		if f.Status < 500 && f.code() == again.code() && (f.unaddressed || slices.Contains(sessionRefusals, f.code())) {
			f.Delivery = tool.Refused
		}
	}
	lost := fault("the MCP server lost the session (" + f.Cause + ")")
	lost.Status, lost.Detail, lost.sessionLost = f.Status, f.Detail, true
	if f.Delivery == tool.Refused {
		lost.Delivery = tool.Refused
	}
	s.lost.Store(true)
	s.giveUp(new(*lost))
	return lost
}

func (s *session) mayBeLost(f *failed) bool {
	hasID := s.child == nil && s.link.holdsState()
	switch {
	case f.rpc == nil && f.Status < 400, f.Status == http.StatusTooManyRequests, f.code() == jsonrpc.CodeMethodNotFound:
		return false
	case f.Status == http.StatusNotFound, f.Status == http.StatusGone:
		return hasID && (f.code() != jsonrpc.CodeInvalidParams || aboutSession.MatchString(f.words))
	case aboutSession.MatchString(f.words):
		return true
	}
	return hasID && f.Status/100 == 4 && f.Type == tool.InvalidRequest && f.code() != jsonrpc.CodeInvalidParams
}
