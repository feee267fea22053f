package mcp

import (
	"context"
	"crypto/sha256"
	"sync"

	"toolproxy/internal/tool"
)

// sessions holds the little that a connection needs. An Mcp-Session-Id says all
// that must be known of its client, so it costs nothing, works on every replica
// and survives a restart. What is kept is the requests that can be cancelled, and
// what a client has changed since its handshake.
type sessions struct {
	mu      sync.Mutex
	running map[requestKey]*context.CancelFunc
	// Two generations bound the changes: when one fills, the older is forgotten.
	changed, changedEarlier map[string]sessionState
}

type sessionState struct {
	ended    bool
	logLevel string
}

// requestKey names a request by its JSON-RPC id, which is unique only within its connection.
type requestKey struct{ connection, id string }

// connectionOf keeps one owner's Mcp-Session-Id apart from another's. It is a
// hash, so that a long id costs no more than a short one.
func connectionOf(client *tool.Client, id string) string {
	sum := sha256.Sum256([]byte(client.Owner() + "\x00" + id))
	return string(sum[:16])
}

// begin makes a request cancellable until done is called.
func (s *sessions) begin(key requestKey, cancel context.CancelFunc) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		s.running = map[requestKey]*context.CancelFunc{}
	}
	s.running[key] = &cancel
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.running[key] == &cancel { // unless a later request has taken the id
			delete(s.running, key)
		}
	}
}

func (s *sessions) isRunning(key requestKey) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.running[key] != nil
}

func (s *sessions) cancel(key requestKey) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.running[key]; cancel != nil {
		(*cancel)()
	}
}

// change remembers a connection's state, among at most limit others.
func (s *sessions) change(connection string, state sessionState, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.changed == nil || len(s.changed) >= limit/2 {
		s.changed, s.changedEarlier = map[string]sessionState{}, s.changed
	}
	s.changed[connection] = state
}

func (s *sessions) state(connection string) sessionState {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state, ok := s.changed[connection]; ok {
		return state
	}
	return s.changedEarlier[connection]
}
