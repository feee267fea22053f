package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

// subscriptionGrace is how long a session's subscriptions outlast its stream.
const subscriptionGrace = 5 * time.Minute

// listeners are the clients that hear of changes, by connection. They are each upstream's Audience.
type listeners struct {
	mu            sync.Mutex
	all           map[string]*listener
	subscriptions int
}

type listener struct {
	client  *tool.Client
	session string  // as upstreamSession gives it
	out     *outbox // nil while it has no stream
	// id and lists are those of a subscriptions/listen. A client of an older revision hears of every list.
	id    jsontext.Value
	lists map[string]bool
	uris  map[string]subscription // the resources that it watches
	lapse *time.Timer
}

// subscription says which connection a resource is watched on.
type subscription struct{ upstream, session string }

// Notify tells each client that may know, and has asked.
func (t *listeners) Notify(from mcpclient.Scope, m tool.Message) {
	params := mcpwire.Parse(m.Params)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.all {
		if l.out == nil || !l.wants(from, m.Method, params.Text("uri")) {
			continue
		}
		meta := params.Object("_meta")
		if delete(meta, sdk.MetaKeySubscriptionID); l.id != nil {
			meta[sdk.MetaKeySubscriptionID] = l.id
		}
		if delete(params, "_meta"); len(meta) > 0 {
			params.Set("_meta", meta)
		}
		l.out.postOnce(encode("", tool.Message{Method: m.Method, Params: params.JSON()}))
	}
}

func (l *listener) wants(from mcpclient.Scope, method, uri string) bool {
	if method != mcpwire.ResourceUpdated {
		return (l.lists == nil || l.lists[method]) && (method == mcpwire.Tools.Changed() || mayRead(l.client)) && from.Includes(l.client, l.session)
	}
	for watched, on := range l.uris { // a server may name a part of what is watched
		if l.watchesOn(from, on) && (uri == watched || strings.HasPrefix(uri, strings.TrimSuffix(watched, "/")+"/")) {
			return true
		}
	}
	return false
}

func (l *listener) watchesOn(scope mcpclient.Scope, on subscription) bool {
	return on.upstream == scope.Upstream && scope.Includes(l.client, on.session)
}

// Subscriptions returns the URIs that anyone watches on a connection.
func (t *listeners) Subscriptions(scope mcpclient.Scope) (uris []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.all {
		for uri, on := range l.uris {
			if l.watchesOn(scope, on) {
				uris = append(uris, uri)
			}
		}
	}
	return uris
}

// send writes to a connection's notification stream.
func (t *listeners) send(connection string, message []byte) error {
	var out *outbox
	t.mu.Lock()
	if l := t.all[connection]; l != nil {
		out = l.out
	}
	t.mu.Unlock()
	if out == nil {
		return tool.ErrUnreachable
	}
	return out.send(message)
}

// editListener changes a connection's listener, which it makes if need be. One
// with no stream is dropped: at once, or after a while if it has subscriptions.
func (s *Server) editListener(connection string, edit func(*listener)) {
	t := &s.listeners
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.all == nil {
		t.all = map[string]*listener{}
	}
	l := cmp.Or(t.all[connection], &listener{uris: map[string]subscription{}})
	t.subscriptions -= len(l.uris)
	edit(l)
	t.subscriptions += len(l.uris)
	if t.all[connection] = l; l.lapse != nil {
		l.lapse.Stop()
	}
	if l.out == nil && len(l.uris) == 0 {
		delete(t.all, connection)
	} else if l.out == nil {
		l.lapse = time.AfterFunc(subscriptionGrace, func() { s.dropListener(connection) })
	}
}

// attachListener gives a connection its stream, until detach.
func (s *Server) attachListener(connection string, stream listener) (detach func()) {
	s.editListener(connection, func(l *listener) {
		l.client, l.session, l.out, l.id, l.lists = stream.client, stream.session, stream.out, stream.id, stream.lists
	})
	return func() {
		s.editListener(connection, func(l *listener) {
			if l.out == stream.out { // unless a newer stream has replaced it
				l.out = nil
			}
		})
	}
}

func (s *Server) dropListener(connection string) {
	s.editListener(connection, func(l *listener) {
		s.renewSubscriptions(l)
		l.out, l.uris = nil, nil
	})
}

// renewSubscriptions brings a listener's connections up to date, once the listeners' lock is free.
func (s *Server) renewSubscriptions(l *listener) {
	if len(l.uris) > 0 {
		go s.syncSubscriptions(s.closed, l.client, slices.Collect(maps.Values(l.uris)))
	}
}

func (s *Server) syncSubscriptions(ctx context.Context, client *tool.Client, changed []subscription) {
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

// watch subscribes a connection to a resource.
func (s *Server) watch(ctx context.Context, r *request, connection, uri string) (err error) {
	const maxURIBytes = 8 << 10
	s.awaitUpstreams(ctx, r)
	servers := slices.DeleteFunc(s.ownersOfURI(r, uri), func(server mcpclient.Server) bool { return !takesSubscriptions(server) })
	if len(servers) == 0 {
		return notOffered("resources/subscribe")
	}
	s.editListener(connection, func(l *listener) {
		if len(uri) > maxURIBytes || s.listeners.subscriptions+len(l.uris) >= s.limits().MaxSessions {
			err = badParams("the URI is too long, or there are too many subscriptions (limits.max_sessions)")
			return
		}
		l.client, l.uris[uri] = r.client, subscription{servers[0].Name, r.upstreamSession()}
	})
	if err = cmp.Or(err, servers[0].SyncSubscriptions(ctx, uri)); err != nil {
		s.editListener(connection, func(l *listener) { delete(l.uris, uri) })
	}
	return err
}

func (s *Server) subscribe(ctx context.Context, r *request) (mcpwire.Object, error) {
	if r.connection == "" {
		return nil, invalid("a subscription needs an %s", sessionHeader)
	}
	return mcpwire.Object{}, s.watch(ctx, r, r.connection, r.params.Text("uri"))
}

func (s *Server) unsubscribe(ctx context.Context, r *request) (mcpwire.Object, error) {
	uri := r.params.Text("uri")
	var on subscription
	s.editListener(r.connection, func(l *listener) {
		on = l.uris[uri]
		delete(l.uris, uri)
	})
	s.syncSubscriptions(ctx, r.client, []subscription{on})
	return mcpwire.Object{}, nil
}

// listen is the sessionless revision's stream of notifications.
func (s *Server) listen(ctx context.Context, r *request) (mcpwire.Object, error) {
	if !r.params.Has("notifications") {
		return nil, badParams("the request must say which notifications it wants")
	}
	ctx, closeStream, err := s.openStream(ctx)
	if err != nil {
		return nil, err
	}
	defer closeStream()
	name, wanted, offered := rand.Text(), r.params.Object("notifications"), s.capabilities(r)
	defer s.dropListener(name)
	agreed, lists := mcpwire.Object{}, map[string]bool{}
	for _, list := range []mcpwire.List{mcpwire.Tools, mcpwire.Prompts, mcpwire.Resources} {
		if member := list.Capability + "ListChanged"; wanted.IsTrue(member) && offered.Has(list.Capability) {
			agreed.Set(member, true)
			lists[list.Changed()] = true
		}
	}
	// The acknowledgement must come first, so until then nothing is sent.
	acknowledged := make(chan struct{})
	out := &outbox{send: func(message []byte) error { <-acknowledged; return r.out.send(message) }}
	id := r.id
	s.attachListener(name, listener{client: r.client, session: r.upstreamSession(), out: out, id: id, lists: lists})
	var uris []string
	for _, item := range wanted.Items("resourceSubscriptions") {
		if uri := (mcpwire.Object{"uri": item}).Text("uri"); s.watch(ctx, r, name, uri) == nil {
			uris = append(uris, uri)
		}
	}
	if len(uris) > 0 {
		agreed.Set("resourceSubscriptions", uris)
	}
	meta := mcpwire.Object{sdk.MetaKeySubscriptionID: id}
	err = r.out.send(encode("", tool.Message{Method: mcpwire.Acknowledged, Params: mcpwire.Object{}.Set("notifications", agreed).Set("_meta", meta).JSON()}))
	if close(acknowledged); err != nil {
		return nil, invalid("%s needs a client that accepts %s", mcpwire.Listen, eventStream)
	}
	if len(agreed) > 0 {
		<-ctx.Done()
	}
	return mcpwire.Object{}.Set("_meta", meta), nil
}

// openStream admits a notification stream, and returns a context that Close ends.
// Streams last as long as their clients, so they get at most half of the
// connections, and calls can always get in.
func (s *Server) openStream(ctx context.Context) (context.Context, func(), error) {
	limits := s.limits()
	if s.streams.Add(1) > int64(min(limits.MaxSessions, (limits.MaxConnections+1)/2)) {
		s.streams.Add(-1)
		return nil, nil, &jsonrpc.Error{
			Code:    jsonrpc.CodeInternalError,
			Message: "too many notification streams are open (limits.max_sessions, or half of limits.max_connections)",
		}
	}
	ctx, release := until(ctx, s.closed)
	return ctx, func() { release(); s.streams.Add(-1) }, nil
}

// ToolsChanged tells every listening client to fetch its tools again, and its
// prompts and resources if a server of those has come or gone. It does not block.
func (s *Server) ToolsChanged() {
	now := s.backend.MCPServers(tool.Anonymous, "")
	before := *s.upstreams.Swap(&now)
	s.listeners.Notify(mcpclient.Scope{}, tool.Message{Method: mcpwire.Tools.Changed()})
	if slices.Equal(before, now) {
		return
	}
	for _, server := range slices.Concat(before, now) {
		for _, list := range []mcpwire.List{mcpwire.Prompts, mcpwire.Resources} {
			if slices.Contains(before, server) != slices.Contains(now, server) && server.Handshake().Capabilities.Has(list.Capability) {
				s.listeners.Notify(mcpclient.Scope{}, tool.Message{Method: list.Changed()})
			}
		}
	}
	s.listeners.mu.Lock()
	defer s.listeners.mu.Unlock()
	for _, l := range s.listeners.all {
		s.renewSubscriptions(l)
	}
}
