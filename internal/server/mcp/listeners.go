package mcp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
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
	client *tool.Client
	stream *stream                 // nil while it has none
	uris   map[string]subscription // the resources that it watches
	lapse  *time.Timer
}

// stream is where a listener's notifications go.
type stream struct {
	session string // as upstreamSession gives it
	out     *outbox
	// id and lists are those of a subscriptions/listen. A client of an older revision hears of every list.
	id    jsontext.Value
	lists map[string]bool
}

// Notify tells each client that may know, and has asked.
func (t *listeners) Notify(from mcpclient.Scope, m tool.Message) {
	params := mcpwire.Parse(m.Params)
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range t.all {
		if l.stream == nil || !l.wants(from, m.Method, params.Text("uri")) {
			continue
		}
		meta := params.Object("_meta").Without(sdk.MetaKeySubscriptionID)
		if l.stream.id != nil {
			meta[sdk.MetaKeySubscriptionID] = l.stream.id
		}
		l.stream.out.postOnce(mcpwire.Request(nil, m.Method, params.Put("_meta", meta)))
	}
}

func (l *listener) wants(from mcpclient.Scope, method, uri string) bool {
	if method == mcpwire.ResourceUpdated {
		return slices.ContainsFunc(l.watchedOn(from), func(watched string) bool { return isWithin(uri, watched) })
	}
	return (l.stream.lists == nil || l.stream.lists[method]) && (method == mcpwire.Tools.Changed() || mayRead(l.client)) &&
		from.Includes(l.client, l.stream.session)
}

// send writes to a connection's notification stream.
func (t *listeners) send(connection string, message []byte) error {
	var to *stream
	t.mu.Lock()
	if l := t.all[connection]; l != nil {
		to = l.stream
	}
	t.mu.Unlock()
	if to == nil {
		return tool.ErrUnreachable
	}
	return to.out.send(message)
}

// editListener changes a connection's listener, which it makes if need be. One
// with no stream is dropped: at once, or after a while if it has subscriptions.
func (s *Server) editListener(connection string, edit func(*listener)) {
	t := &s.listeners
	t.mu.Lock()
	defer t.mu.Unlock()
	l := cmp.Or(t.all[connection], &listener{uris: map[string]subscription{}})
	t.subscriptions -= len(l.uris)
	edit(l)
	t.subscriptions += len(l.uris)
	if t.all[connection] = l; l.lapse != nil {
		l.lapse.Stop()
	}
	if l.stream == nil && len(l.uris) == 0 {
		delete(t.all, connection)
	} else if l.stream == nil {
		l.lapse = time.AfterFunc(subscriptionGrace, func() { s.dropListener(connection) })
	}
}

// attachListener gives a caller's connection its stream, until detach.
func (s *Server) attachListener(from *caller, to *stream) (detach func()) {
	s.editListener(from.connection, func(l *listener) { l.client, l.stream = from.client, to })
	return func() {
		s.editListener(from.connection, func(l *listener) {
			if l.stream == to { // unless a newer one has replaced it
				l.stream = nil
			}
		})
	}
}

func (s *Server) dropListener(connection string) {
	s.editListener(connection, func(l *listener) {
		s.renewSubscriptions(l)
		l.stream, l.uris = nil, nil
	})
}

// listen is the sessionless revision's stream of notifications.
func (s *Server) listen(ctx context.Context, r *request) (mcpwire.Object, error) {
	if !r.params.Has("notifications") {
		return nil, badParams("the request must say which notifications it wants")
	}
	ctx, cancel, err := s.openStream(ctx)
	if err != nil {
		return nil, err
	}
	defer cancel()
	name, wanted, offered := rand.Text(), r.params.Object("notifications"), s.capabilities(r)
	defer s.dropListener(name)
	agreed, lists := mcpwire.Object{}, map[string]bool{}
	for _, list := range mcpwire.Announced {
		if member := list.Capability + "ListChanged"; wanted.IsTrue(member) && offered.Has(list.Capability) {
			agreed.Set(member, true)
			lists[list.Changed()] = true
		}
	}
	// The acknowledgement must come first, so until then nothing is sent.
	acknowledged := make(chan struct{})
	out := &outbox{send: func(message []byte) error { <-acknowledged; return r.out.send(message) }}
	s.attachListener(&caller{client: r.client, connection: name}, &stream{r.upstreamSession(), out, r.id, lists})
	var uris []string
	for _, item := range wanted.Items("resourceSubscriptions") {
		if uri := mcpwire.Text(item); s.watch(ctx, r, name, uri) == nil {
			uris = append(uris, uri)
		}
	}
	if len(uris) > 0 {
		agreed.Set("resourceSubscriptions", uris)
	}
	meta := mcpwire.Object{sdk.MetaKeySubscriptionID: r.id}
	err = r.out.send(mcpwire.Request(nil, mcpwire.Acknowledged, mcpwire.Object{}.Set("notifications", agreed).Set("_meta", meta)))
	if close(acknowledged); err != nil {
		return nil, invalid("%s needs a client that accepts %s", mcpwire.Listen, mcpwire.EventStream)
	}
	if len(agreed) > 0 {
		<-ctx.Done()
	}
	return mcpwire.Object{}.Set("_meta", meta), nil
}

// openStream admits a notification stream, and returns a context that Close ends.
// Streams last as long as their clients, so they get at most half of the
// connections, and calls can always get in.
func (s *Server) openStream(ctx context.Context) (context.Context, context.CancelFunc, error) {
	limits := s.limits()
	if s.streams.Add(1) > int64(min(limits.MaxSessions, (limits.MaxConnections+1)/2)) {
		s.streams.Add(-1)
		return nil, nil, errors.New("too many notification streams are open (limits.max_sessions, or half of limits.max_connections)")
	}
	ctx, cancel := until(ctx, s.closed)
	return ctx, sync.OnceFunc(func() { cancel(); s.streams.Add(-1) }), nil
}

// ToolsChanged tells every listening client to fetch its tools again, and its
// prompts and resources if a server of those has come or gone. It does not block.
func (s *Server) ToolsChanged() {
	now := s.backend.MCPServers(tool.Anonymous, "")
	before := *s.upstreams.Swap(&now)
	cameOrWent := slices.DeleteFunc(slices.Concat(before, now), func(server mcpclient.Server) bool {
		return slices.Contains(before, server) && slices.Contains(now, server)
	})
	for _, list := range mcpwire.Announced {
		hasList := func(server mcpclient.Server) bool { return server.Handshake().Capabilities.Has(list.Capability) }
		if list == mcpwire.Tools || slices.ContainsFunc(cameOrWent, hasList) {
			s.listeners.Notify(mcpclient.Scope{}, tool.Message{Method: list.Changed()})
		}
	}
	if len(cameOrWent) > 0 {
		s.listeners.mu.Lock()
		defer s.listeners.mu.Unlock()
		for _, l := range s.listeners.all {
			s.renewSubscriptions(l)
		}
	}
}
