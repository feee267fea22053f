package mcpclient

import (
	"context"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/classify"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// The first request of a session, and what the sessionless revision has in its place.
const (
	initialize = "initialize"
	discover   = "server/discover"
)

// Handshake is what a server said of itself.
type Handshake struct {
	Revision     string
	Info         jsontext.Value
	Capabilities mcpwire.Object
	Instructions string
}

// open makes the handshake, on the revision and the transport that the server takes.
func (c *Client) open() (*session, *failed) {
	if c.config.MCP.SSE {
		return c.openWith(initialize, true)
	}
	if c.pool.hasChild() {
		// Some children never answer the newest revision's first request, and others die of it.
		s, refusal := c.openWith(initialize, false)
		if refusal != nil && refusal.rpc != nil {
			if s, f := c.openWith(discover, false); f == nil {
				return s, nil
			}
		}
		return s, refusal
	}
	s, refusal := c.openWith(discover, false)
	if refusal != nil && refusal.code() == mcp.CodeUnsupportedProtocolVersion && hasSessionless(mcpwire.Parse(refusal.rpc.Data).Items("supported")) {
		s, refusal = c.openWith(discover, false) // replicas may differ while a server is being upgraded
	}
	if refusal == nil || refusal.Delivery == tool.Unsent || refusal.Rule == upstream.SignInRule {
		return s, refusal
	}
	s, refusal = c.openWith(initialize, false)
	// This is how a server of the HTTP+SSE transport meets a POST to its stream's URL.
	if refusal != nil && slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, refusal.Status) {
		if s, f := c.openWith(initialize, true); f == nil || f.Rule == upstream.SignInRule {
			return s, f
		}
	}
	return s, refusal
}

func (c *Client) openWith(method string, oldTransport bool) (*session, *failed) {
	s := newSession(c)
	f := s.connect(oldTransport)
	if f == nil {
		f = s.shakeHands(method)
	}
	if f != nil {
		s.close()
		return nil, s.explain(f)
	}
	switch web, isHTTP := s.link.(*httpLink); {
	case s.sessionless():
		s.listenForChanges()
	case isHTTP && !oldTransport:
		s.running.Go(func() { s.keepListening(web.listen) })
	}
	return s, nil
}

func (s *session) connect(oldTransport bool) (f *failed) {
	if s.client.pool.hasChild() {
		if s.child, f = startChild(s); f == nil {
			s.link = newStdio(s)
		}
		return f
	}
	web := newHTTPLink(s, oldTransport)
	if s.link = web; oldTransport {
		return web.openOldStream()
	}
	return nil
}

func (s *session) shakeHands(method string) *failed {
	timeout := s.client.timing.request
	if s.child != nil {
		timeout = s.client.timing.childStart
	}
	ctx, cancel := context.WithTimeout(s.alive, timeout)
	defer cancel()
	params := mcpwire.Object{}
	if method == discover {
		s.revision.Store(mcpwire.Sessionless)
	} else {
		info, capabilities := s.identity(nil)
		params.Set("clientInfo", info).Set("capabilities", capabilities).Set("protocolVersion", mcpwire.LastWithSessions)
		if s.peer != nil { // so that the server sends nothing that its one client is too old for
			params.Set("protocolVersion", min(s.peer.Revision, mcpwire.LastWithSessions))
		}
	}
	result, f := s.exchange(ctx, nil, method, params)
	if f != nil {
		return f
	}
	h := Handshake{result.Text("protocolVersion"), result["serverInfo"], result.Object("capabilities"), result.Text("instructions")}
	if method == discover && hasSessionless(result.Items("supportedVersions")) {
		h.Revision, h.Info = mcpwire.Sessionless, result.Object("_meta")[mcp.MetaKeyServerInfo]
	} else if method == discover || h.Revision == "" || h.Revision > mcpwire.Sessionless {
		f = fault("the MCP server speaks no revision that toolproxy does")
		f.Detail = s.detail(h.Revision)
		return f
	}
	s.handshake, s.keepsFiles = h, s.child != nil && keepsFiles.MatchString(mcpwire.Parse(h.Info).Text("name"))
	if s.revision.Store(h.Revision); method == initialize {
		s.link.tell(&jsonrpc.Request{Method: "notifications/initialized", Params: []byte("{}")})
	}
	return nil
}

func hasSessionless(revisions []jsontext.Value) bool {
	return slices.ContainsFunc(revisions, func(revision jsontext.Value) bool { return string(revision) == `"`+mcpwire.Sessionless+`"` })
}

// identity returns the client's name and capabilities as the server is told them,
// for a whole session or, if peer is not nil, for one request.
func (s *session) identity(peer *tool.Peer) (info jsontext.Value, capabilities mcpwire.Object) {
	info = mcpwire.Object{}.Set("name", "toolproxy").Set("version", s.client.options.Version).JSON()
	if peer == nil {
		peer = s.peer
	}
	if peer == nil {
		return info, mcpwire.Object{"elicitation": jsontext.Value(`{"form":{},"url":{}}`)}
	}
	capabilities = mcpwire.Parse(peer.Capabilities)
	if !s.client.isSingle() {
		shared := mcpwire.Object{}
		if capabilities.Has("elicitation") {
			shared["elicitation"] = capabilities["elicitation"]
		}
		return info, shared
	}
	if peer.Info.Kind() == '{' {
		info = peer.Info
	}
	return info, capabilities
}

// sessionlessMeta adds what each request must say when there is no handshake to say it.
func (s *session) sessionlessMeta(meta mcpwire.Object, a *attempt) mcpwire.Object {
	var peer *tool.Peer
	if a != nil {
		if peer = a.peer; peer == nil {
			peer = &tool.Peer{} // a caller over REST can answer nothing
		}
		if peer.LogLevel != "" {
			meta.Set(mcpwire.MetaKeyLogLevel, peer.LogLevel)
		}
	}
	info, capabilities := s.identity(peer)
	// A task makes a caller wait for the next poll, so it is offered only to a tool that needs one.
	extensions := capabilities.Object("extensions")
	delete(extensions, mcpwire.TasksExtension)
	if a == nil || a.acceptsTask {
		extensions[mcpwire.TasksExtension] = mcpwire.Empty()
	}
	if delete(capabilities, "extensions"); len(extensions) > 0 {
		capabilities.Set("extensions", extensions)
	}
	meta[mcp.MetaKeyClientInfo] = info
	return meta.Set(mcp.MetaKeyProtocolVersion, s.revision.Load()).Set(mcp.MetaKeyClientCapabilities, capabilities)
}

// explain adds a child's last lines to the failure of its start.
func (s *session) explain(f *failed) *failed {
	if s.child == nil {
		return f
	}
	f.Detail = classify.OneLine(f.Detail + " " + s.child.lastLines.text(s.client.redactor()))
	if s.client.config.ActsForUsers() { // as auth, it counts against no other user
		f.Type, f.Advice = tool.Auth, "Nothing was sent. The server was started with this user's credentials, which may be the cause. Tell the user."
	}
	return f
}
