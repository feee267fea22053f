package mcpclient

import (
	"context"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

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

func (p *Pool) subscriptions(scope string) []string {
	if audience := p.shared.audience.Load(); audience != nil {
		return (*audience).Subscriptions(Scope{p.config.Name, p, scope})
	}
	return nil
}

// keepListening reopens a stream of the server's notices. listen returns false
// if the server offers no such stream.
func (s *session) keepListening(listen func() bool) {
	for delays := s.client.newBackoff(); s.client.credentials.Load().refused.Load() || listen(); {
		if s.listening.Swap(false) {
			signal(s.stale) // the server may be gone, or a notice may be missed
		}
		if !clock.Sleep(s.usable, delays.NextBackOff()) {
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
	for _, list := range []mcpwire.List{mcpwire.Tools, mcpwire.Prompts, mcpwire.Resources} {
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
	s.keepListening(func() bool {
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
		_, _ = s.request(ctx, nil, "logging/setLevel", mcpwire.Object{}.Set("level", level)) // the call matters more
	}
}

// notice acts on a server's notification. origin is the attempt on whose own stream it came, or nil.
func (s *session) notice(n *jsonrpc.Request, origin *attempt) {
	message := func() tool.Message { return tool.Message{Method: n.Method, Params: s.redact(n.Params)} }
	listener := s.peer
	switch n.Method {
	case "notifications/progress":
		s.progress.deliver(n.Params)
		return
	case mcpwire.Tools.Changed():
		signal(s.stale)
		return
	case mcpwire.Acknowledged:
		s.startedListening()
		signal(s.acknowledged)
		return
	case mcpwire.Prompts.Changed(), mcpwire.Resources.Changed():
		s.client.keys.expire()
		s.client.announce(tool.Message{Method: n.Method})
		return
	case mcpwire.ResourceUpdated:
		s.client.announce(message())
		return
	case mcpwire.Cancelled:
		if cancel, ok := s.cancelRequest.Load(mcpwire.ID(mcpwire.Parse(n.Params)["requestId"])); ok {
			cancel.(context.CancelFunc)()
		}
		return
	case "notifications/tasks/status", "notifications/tasks": // its tasks are the proxy's, which polls them
		return
	case "notifications/elicitation/complete":
		listener = s.signIns.take(mcpwire.Parse(n.Params))
	case mcpwire.LogMessage:
		listener = s.readerOfLog(origin)
	}
	if listener != nil && listener.Notify != nil {
		listener.Notify(message())
	}
}

// readerOfLog returns the client that a log message is for, or nil.
func (s *session) readerOfLog(origin *attempt) *tool.Peer {
	switch {
	case origin != nil:
		return origin.peer
	case s.peer != nil && s.peer.Revision < mcpwire.Sessionless: // a later client hears logs only within a request
		return s.peer
	case s.peer == nil && s.client.currentScope() == everyone: // the line may be about someone else's call
		return nil
	}
	running := s.attempts.candidates("")
	if len(running) == 0 || slices.ContainsFunc(running, running[0].isOfAnotherClient) {
		return nil
	}
	return running[0].peer
}

// signIns remembers who was sent to each URL, to tell them when that is complete.
type signIns struct {
	mu    sync.Mutex
	peers map[string]*tool.Peer
}

func (t *signIns) add(elicitation mcpwire.Object, peer *tool.Peer) {
	id := elicitation.Text("elicitationId")
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.peers == nil || len(t.peers) >= maxServerRequests {
		t.peers = map[string]*tool.Peer{} // the notice is optional, so a client copes without it
	}
	if id != "" {
		t.peers[id] = peer
	}
}

func (t *signIns) take(notice mcpwire.Object) *tool.Peer {
	id := notice.Text("elicitationId")
	t.mu.Lock()
	defer t.mu.Unlock()
	defer delete(t.peers, id)
	return t.peers[id]
}

func (c *Client) syncSubscriptions(ctx context.Context, added string) (refusal error) {
	c.subscribing.Lock()
	defer c.subscribing.Unlock()
	s, uris := c.liveSession(), c.pool.subscriptions(c.currentScope())
	if c.watched.Store(len(uris) > 0); s == nil {
		return nil // the next session starts with them
	}
	wanted := map[string]bool{}
	for _, uri := range uris {
		if wanted[uri] = true; s.subscribed[uri] != nil {
			continue
		}
		if unsubscribe, err := s.subscribe(ctx, uri); err == nil {
			s.subscribed[uri] = unsubscribe
		} else if uri == added {
			refusal = s.asRPCError(err)
		}
	}
	for uri, unsubscribe := range s.subscribed {
		if !wanted[uri] {
			delete(s.subscribed, uri)
			unsubscribe()
		}
	}
	return refusal
}

func (s *session) subscribe(ctx context.Context, uri string) (unsubscribe func(), err error) {
	if !s.sessionless() {
		_, err := s.ownRequest(ctx, "resources/subscribe", mcpwire.Object{}.Set("uri", uri))
		return func() { _, _ = s.ownRequest(s.usable, "resources/unsubscribe", mcpwire.Object{}.Set("uri", uri)) }, err
	}
	drain(s.acknowledged)
	listening, unsubscribe := context.WithCancel(s.usable)
	go s.listenFor(listening, mcpwire.Object{}.Set("resourceSubscriptions", []string{uri}))
	ctx, cancel := context.WithTimeout(ctx, s.client.timing.grace)
	defer cancel()
	select {
	case <-s.acknowledged:
	case <-ctx.Done():
	}
	return unsubscribe, nil
}
