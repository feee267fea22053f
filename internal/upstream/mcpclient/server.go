package mcpclient

import (
	"context"
	"errors"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"toolproxy/internal/clock"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// maxAttachTries rides out a blip of a remote server, since a client whose handshake fails does not ask again.
const maxAttachTries = 3

// Server is an MCP upstream as one caller sees it, under the config in force.
type Server struct {
	Name, Prefix string
	SingleClient bool

	pool    *Pool
	caller  *tool.Client
	session string
	scope   string
}

// For returns a caller's view of the upstream. It starts nothing.
func (p *Pool) For(caller *tool.Client, session, prefix string) Server {
	scope := p.scopeOf(caller, session)
	return Server{
		Name: p.config.Name, Prefix: prefix, SingleClient: p.config.MCP.SingleClient && scope == everyone,
		pool: p, caller: caller, session: session, scope: scope,
	}
}

// Handshake returns what the server last said to this caller, or would say. It is empty if that is not known.
func (v Server) Handshake() Handshake {
	h := v.pool.handshake.Load()
	if c := v.pool.own(v.caller, v.session); c != nil && c.handshake.Load() != nil {
		h = c.handshake.Load()
	}
	if h == nil {
		return Handshake{}
	}
	return *h
}

// Attach names the one client of a SingleClient server, and waits for the
// handshake in that client's name. Servers offer more to clients that can do more.
// A server that waits for a sign-in joins later.
func (v Server) Attach(ctx context.Context, peer *tool.Peer) error {
	if c := v.pool.find(v.scope); c != nil {
		c.peer.Store(peer)
		signal(c.attached)
	}
	for tries := 1; ; tries++ {
		switch failure := v.pool.withSession(ctx, v.caller, v.session, func(*session) {}); {
		case failure == nil || failure.Rule == upstream.SignInRule:
			return nil
		case v.pool.hasChild() || failure.Type != tool.Transient && failure.Type != tool.Server || tries >= maxAttachTries || !clock.Sleep(ctx, v.pool.timing.minBackoff):
			return errors.New(describe(failure))
		}
	}
}

// Tell passes on a message of the single client's that concerns the whole
// session, such as that its roots have changed.
func (v Server) Tell(ctx context.Context, m tool.Message) {
	switch s := v.liveSession(); {
	case s == nil || s.sessionless():
	case strings.HasPrefix(m.Method, "notifications/"):
		s.link.tell(&jsonrpc.Request{Method: m.Method, Params: []byte(m.Params)})
	default:
		_, _ = s.ownRequest(ctx, m.Method, mcpwire.Parse(m.Params)) // the client has the proxy's answer
	}
}

// liveSession returns the caller's session without a hold on it, or nil.
func (v Server) liveSession() *session {
	if c := v.pool.own(v.caller, v.session); c != nil {
		return c.liveSession()
	}
	return nil
}

// SyncSubscriptions makes the subscriptions on the caller's connection those of the
// audience. It returns the server's refusal of the URI that has just been added, if any.
func (v Server) SyncSubscriptions(ctx context.Context, added string) error {
	c := v.pool.find(v.scope)
	if added != "" || c == nil && len(v.pool.subscriptions(v.scope)) > 0 {
		failure := v.pool.withSession(ctx, v.caller, v.session, func(*session) {})
		// On a connection that is down, the next session starts with them.
		if c = v.pool.own(v.caller, v.session); c == nil {
			return errors.New(describe(failure))
		}
	}
	if c == nil {
		return nil
	}
	return c.syncSubscriptions(ctx, added)
}

// HasPageAtEmptyCursor reports whether the server means its empty cursor as one,
// and not as the end of the list.
func (v Server) HasPageAtEmptyCursor(ctx context.Context, list mcpwire.List) bool {
	s := v.liveSession()
	if s == nil {
		return false
	}
	page, err := s.ownRequest(ctx, list.Method, mcpwire.Object{}.Set("cursor", ""))
	if err != nil {
		return false
	}
	first, err := s.ownRequest(ctx, list.Method, mcpwire.Object{})
	return err == nil && len(page.Items(list.Field)) > 0 && !startAlike(page.Items(list.Field), first.Items(list.Field))
}
