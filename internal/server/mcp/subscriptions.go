package mcp

import (
	"context"
	"maps"
	"slices"
	"strings"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

const maxURIBytes = 8 << 10

// subscription says which upstream connection a resource is watched on.
type subscription struct{ upstream, session string }

// Subscriptions returns the URIs that anyone watches on an upstream connection.
func (t *listeners) Subscriptions(scope mcpclient.Scope) (uris []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.all {
		uris = append(uris, l.watchedOn(scope)...)
	}
	return uris
}

func (l *listener) watchedOn(scope mcpclient.Scope) (uris []string) {
	for uri, on := range l.uris {
		if on.upstream == scope.Upstream && scope.Includes(l.client, on.session) {
			uris = append(uris, uri)
		}
	}
	return uris
}

// isWithin allows for a server that names only the part of a resource that has changed.
func isWithin(uri, watched string) bool {
	return uri == watched || strings.HasPrefix(uri, strings.TrimSuffix(watched, "/")+"/")
}

// renewSubscriptions brings a listener's upstream connections up to date, once the listeners' lock is free.
func (s *Server) renewSubscriptions(l *listener) {
	if len(l.uris) > 0 {
		go s.syncSubscriptions(s.closed, l.client, slices.Collect(maps.Values(l.uris))...)
	}
}

func (s *Server) syncSubscriptions(ctx context.Context, client *tool.Client, changed ...subscription) {
	for _, on := range slices.Compact(changed) {
		for _, server := range s.backend.MCPServers(client, on.session) {
			if server.Name == on.upstream {
				_ = server.SyncSubscriptions(ctx, "") // none was added, so none is refused
			}
		}
	}
}

func takesSubscriptions(server mcpclient.Server) bool {
	return server.Handshake().Capabilities.Object("resources").IsTrue("subscribe")
}

func (s *Server) subscribe(ctx context.Context, r *request) (mcpwire.Object, error) {
	if r.connection == "" {
		return nil, invalid("a subscription needs an %s", mcpwire.SessionHeader)
	}
	return mcpwire.Object{}, s.watch(ctx, r, r.connection, r.params.Text("uri"))
}

func (s *Server) unsubscribe(ctx context.Context, r *request) (mcpwire.Object, error) {
	s.unwatch(ctx, r, r.connection, r.params.Text("uri"))
	return mcpwire.Object{}, nil
}

// watch subscribes a connection to a resource.
func (s *Server) watch(ctx context.Context, r *request, connection, uri string) error {
	s.awaitUpstreams(ctx, r)
	servers := slices.DeleteFunc(s.ownersOfURI(r, uri), func(server mcpclient.Server) bool { return !takesSubscriptions(server) })
	if len(servers) == 0 {
		return notOffered("resources/subscribe")
	}
	var fits bool
	s.editListener(connection, func(l *listener) {
		if fits = len(uri) <= maxURIBytes && s.listeners.subscriptions+len(l.uris) < s.limits().MaxSessions; fits {
			l.client, l.uris[uri] = r.client, subscription{servers[0].Name, r.upstreamSession()}
		}
	})
	if !fits {
		return badParams("the URI is too long, or there are too many subscriptions (limits.max_sessions)")
	}
	err := servers[0].SyncSubscriptions(ctx, uri)
	if err != nil { // a connection that counts as watched never ends
		s.unwatch(ctx, r, connection, uri)
	}
	return err
}

func (s *Server) unwatch(ctx context.Context, r *request, connection, uri string) {
	var on subscription
	s.editListener(connection, func(l *listener) {
		on = l.uris[uri]
		delete(l.uris, uri)
	})
	s.syncSubscriptions(ctx, r.client, on)
}
