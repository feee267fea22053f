package mcpclient

import (
	"context"
	"slices"
	"time"

	"toolproxy/internal/clock"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// Audience is the clients that listen for servers' changes.
type Audience interface {
	// Notify passes on that a list or a resource has changed. It must not block.
	Notify(Scope, tool.Message)
	// Subscriptions returns the URIs of the resources that they watch.
	Subscriptions(Scope) []string
}

// Scope is the callers of one connection to an upstream. With only its Upstream set, it is everyone.
type Scope struct {
	Upstream string
	pool     *Pool
	name     string
}

// Includes reports whether a caller gets this connection.
func (s Scope) Includes(caller *tool.Client, session string) bool {
	return s.pool == nil || s.pool.scopeOf(caller, session) == s.name
}

// SetAudience says who hears of the servers' changes.
func (s *Shared) SetAudience(a Audience) { s.audience.Store(&a) }

func (c *Client) announce(m tool.Message) {
	scope := Scope{c.config.Name, c.pool, c.currentScope()}
	if scope.name == everyone && !c.isSingle() {
		scope.pool = nil
	}
	if audience := c.pool.shared.audience.Load(); audience != nil {
		(*audience).Notify(scope, m)
	}
}

// keepListening reopens a stream of the server's notices until ctx ends. listen
// returns false if the server offers no such stream.
func (s *session) keepListening(ctx context.Context, listen func() bool) {
	for nextDelay := s.client.newBackoff(); ; {
		began := time.Now()
		if !s.client.credentials.Load().refused.Load() && !listen() {
			return
		}
		if s.listening.Swap(false) {
			signal(s.stale) // the server may be gone, or a notice may be missed
		}
		if !clock.Sleep(ctx, nextDelay(time.Since(began))) {
			return
		}
	}
}

func (s *session) startedListening() {
	s.listening.Store(true)
	signal(s.stale) // a change just before now was not announced
}

// listenForChanges asks a sessionless server to tell when its lists change.
func (s *session) listenForChanges() {
	wanted := mcpwire.Object{}
	for _, list := range mcpwire.Announced {
		if s.handshake.Capabilities.Object(list.Capability).IsTrue("listChanged") {
			wanted.Set(list.Capability+"ListChanged", true)
		}
	}
	if len(wanted) > 0 {
		s.running.Go(func() { s.listenFor(s.usable, wanted) })
	}
}

// listenFor keeps a subscriptions/listen open until ctx ends.
func (s *session) listenFor(ctx context.Context, wanted mcpwire.Object) {
	s.keepListening(ctx, func() bool {
		_, _ = s.exchange(ctx, nil, mcpwire.Listen, mcpwire.Object{}.Set("notifications", wanted)) // however it ends, it is opened again
		return ctx.Err() == nil
	})
}

// setLogLevel passes a caller's level on, unless other callers share the session.
func (s *session) setLogLevel(level string) {
	if level == "" || s.sessionless() || !s.handshake.Capabilities.Has("logging") || s.client.currentScope() == everyone {
		return
	}
	if s.logLevel.Swap(level) != level {
		ctx, cancel := context.WithTimeout(s.usable, s.client.timing.probe)
		defer cancel()
		_, _ = s.request(ctx, nil, mcpwire.SetLevel, mcpwire.Object{}.Set("level", level)) // the call matters more
	}
}

// notice acts on a server's notification. origin is the attempt on whose own stream it came, or nil.
func (s *session) notice(m *incoming, origin *attempt) {
	var reader *tool.Peer
	switch m.Method {
	case mcpwire.Progress:
		s.attempts.noteProgress(m.Params)
	case mcpwire.Tools.Changed():
		signal(s.stale)
	case mcpwire.Acknowledged:
		s.startedListening()
		signal(s.acknowledged)
	case mcpwire.Prompts.Changed(), mcpwire.Resources.Changed():
		s.client.keys.expire()
		s.client.announce(tool.Message{Method: m.Method})
	case mcpwire.ResourceUpdated:
		s.client.announce(tool.Message{Method: m.Method, Params: s.redact(m.Params)})
	case mcpwire.Cancelled:
		if cancel, ok := s.cancelRequest.Load(string(mcpwire.Parse(m.Params)["requestId"])); ok {
			cancel.(context.CancelFunc)()
		}
	case "notifications/tasks/status", "notifications/tasks": // its tasks are the proxy's, which polls them
	case "notifications/elicitation/complete":
		reader = s.noteSignIn(m.Params, nil)
	case mcpwire.LogMessage:
		reader = s.readerOfLog(origin)
	default:
		reader = s.peer
	}
	if reader != nil && reader.Notify != nil {
		reader.Notify(tool.Message{Method: m.Method, Params: s.redact(m.Params)})
	}
}

// readerOfLog returns the client that a log message is for, or nil.
func (s *session) readerOfLog(origin *attempt) *tool.Peer {
	switch {
	case origin != nil:
		return origin.input.Peer
	case s.peer != nil && s.peer.Revision < mcpwire.Sessionless: // a later client hears logs only within a request
		return s.peer
	case s.peer == nil && s.client.currentScope() == everyone: // the line may be about someone else's call
		return nil
	}
	running := s.attempts.candidates("")
	if len(running) == 0 || slices.ContainsFunc(running, running[0].isOfAnotherClient) {
		return nil
	}
	return running[0].input.Peer
}
