package mcpclient

import (
	"context"
	"errors"
	"strings"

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

func (v Server) own() *Client { return v.pool.own(v.caller, v.session) }

// withSession runs use on the caller's session, which it waits for, or says why there is none.
func (v Server) withSession(ctx context.Context, use func(*session)) *tool.Failure {
	c, _, failure := v.pool.hold(v.caller, v.session)
	if failure != nil {
		return failure
	}
	defer v.pool.release(c)
	s, failure := c.acquire(ctx)
	if failure == nil {
		defer s.calls.Done()
		use(s)
	}
	return failure
}

// Handshake returns what the server last said to this caller, or would say. It is empty if that is not known.
func (v Server) Handshake() Handshake {
	h := v.pool.handshake.Load()
	if c := v.own(); c != nil && c.handshake.Load() != nil {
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
		switch failure := v.withSession(ctx, func(*session) {}); {
		case failure == nil || failure.Rule == upstream.SignInRule:
			return nil
		case v.pool.hasChild() || failure.Type != tool.Transient && failure.Type != tool.Server || tries >= maxAttachTries || !clock.Sleep(ctx, v.pool.timing.minBackoff):
			return errors.New(describe(failure))
		}
	}
}

// Tell passes on a message of the single client's that concerns the whole
// session, such as that its roots have changed.
func (v Server) Tell(ctx context.Context, method string, params mcpwire.Object) {
	switch s := v.liveSession(); {
	case s == nil || s.sessionless():
	case strings.HasPrefix(method, "notifications/"):
		s.link.tell(mcpwire.Request(nil, method, params))
	default:
		_, _ = s.ownRequest(ctx, method, params) // the client has the proxy's answer
	}
}

// liveSession returns the caller's session without a hold on it, or nil.
func (v Server) liveSession() *session {
	if c := v.own(); c != nil {
		return c.liveSession()
	}
	return nil
}

// HasPageAtEmptyCursor reports whether the server means its empty cursor as one,
// and not as the end of the list.
func (v Server) HasPageAtEmptyCursor(ctx context.Context, list mcpwire.List) bool {
	s := v.liveSession()
	if s == nil {
		return false
	}
	page, f := s.ownRequest(ctx, list.Method, mcpwire.Object{}.Set("cursor", ""))
	if f != nil {
		return false
	}
	first, f := s.ownRequest(ctx, list.Method, mcpwire.Object{})
	return f == nil && len(page.Items(list.Field)) > 0 && !startAlike(page.Items(list.Field), first.Items(list.Field))
}
