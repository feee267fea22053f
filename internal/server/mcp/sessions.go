package mcp

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// sessionState is what a client has changed since its handshake. An Mcp-Session-Id
// says all else that must be known of it, so a session costs nothing, works on
// every replica and survives a restart.
type sessionState struct {
	ended    bool
	logLevel string
}

func (s *Server) changeSession(connection string, state sessionState) {
	s.sessions.Update(connection, s.limits().MaxSessions, func(sessionState) sessionState { return state })
}

// connectionOf keeps one owner's Mcp-Session-Id apart from another's. It is a
// hash, so that a long id costs no more than a short one.
func connectionOf(client *tool.Client, id string) string {
	sum := sha256.Sum256([]byte(client.Owner() + "\x00" + id))
	return string(sum[:16])
}

// cancellable lets a request be cancelled until done is called. Each transport has bounded their number.
func (s *Server) cancellable(key requestKey, cancel context.CancelFunc) (done func()) {
	s.running.add(key, &cancel, math.MaxInt)
	return func() { s.running.remove(key, &cancel) }
}

func (s *Server) cancel(key requestKey) {
	if cancel := s.running.get(key); cancel != nil {
		(*cancel)()
	}
}

// sessionFlags are the requests that a client may take. An Mcp-Session-Id ends
// in the letters of those that its client does, so that every replica knows.
var sessionFlags = []struct {
	letter     string
	request    tool.Message
	capability string
	mode       string
}{
	{"f", tool.Message{Method: mcpwire.Elicit}, "elicitation", "form"},
	{"u", tool.Message{Method: mcpwire.Elicit, Params: jsontext.Value(`{"mode":"url"}`)}, "elicitation", "url"},
	{"s", tool.Message{Method: "sampling/createMessage"}, "sampling", ""},
	{"r", tool.Message{Method: "roots/list"}, "roots", ""},
}

func newSessionID(capabilities jsontext.Value) string {
	id := "mcp-" + rand.Text() + "."
	for _, flag := range sessionFlags {
		if mcpwire.Supports(capabilities, flag.request) {
			id += flag.letter
		}
	}
	return strings.TrimSuffix(id, ".")
}

func capabilitiesIn(sessionID string) jsontext.Value {
	_, letters, found := strings.Cut(sessionID, ".")
	if !found || !strings.HasPrefix(sessionID, "mcp-") {
		return nil
	}
	capabilities := mcpwire.Object{}
	for _, flag := range sessionFlags {
		modes := capabilities.Object(flag.capability)
		if flag.mode != "" {
			modes[flag.mode] = mcpwire.Empty()
		}
		if strings.Contains(letters, flag.letter) {
			capabilities.Set(flag.capability, modes)
		}
	}
	return capabilities.JSON()
}
