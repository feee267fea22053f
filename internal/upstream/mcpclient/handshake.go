package mcpclient

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/classify"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream"
)

// Handshake is what a server said of itself.
type Handshake struct {
	Revision     string
	Info         jsontext.Value
	Capabilities mcpwire.Object
	Instructions string

	keepsFiles bool // it is one of those whose state is known to be on disk
}

// open makes the handshake, on the revision and the transport that the server takes.
func (c *Client) open() (*session, *failed) {
	if c.config.MCP.SSE {
		return c.openWith(mcpwire.Initialize, true)
	}
	if c.pool.hasChild() {
		// Some children never answer the newest revision's first request, and others die of it.
		s, refusal := c.openWith(mcpwire.Initialize, false)
		if refusal != nil && refusal.rpc != nil {
			if s, f := c.openWith(mcpwire.Discover, false); f == nil {
				return s, nil
			}
		}
		return s, refusal
	}
	s, refusal := c.openWith(mcpwire.Discover, false)
	if refusal.code() == mcp.CodeUnsupportedProtocolVersion && hasSessionless(mcpwire.Parse(refusal.rpc.Data).Items("supported")) {
		s, refusal = c.openWith(mcpwire.Discover, false) // replicas may differ while a server is being upgraded
	}
	if refusal == nil || refusal.Delivery == tool.Unsent || refusal.Rule == upstream.SignInRule {
		return s, refusal
	}
	s, refusal = c.openWith(mcpwire.Initialize, false)
	// This is how a server of the HTTP+SSE transport meets a POST to its stream's URL.
	if refusal != nil && slices.Contains([]int{http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed}, refusal.Status) {
		if s, f := c.openWith(mcpwire.Initialize, true); f == nil || f.Rule == upstream.SignInRule {
			return s, f
		}
	}
	return s, refusal
}

func (c *Client) openWith(method string, oldTransport bool) (*session, *failed) {
	s := newSession(c)
	var f *failed
	if !c.pool.hasChild() {
		f = s.openHTTP(oldTransport)
	} else if f = s.startChild(); f != nil {
		s.end(f)
		return nil, f
	}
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
		s.running.Go(func() { s.keepListening(s.usable, web.listen) })
	}
	return s, nil
}

func (s *session) shakeHands(method string) *failed {
	timeout := s.client.timing.request
	if s.child != nil {
		timeout = s.client.timing.childStart
	}
	ctx, cancel := context.WithTimeout(s.alive, timeout)
	defer cancel()
	params := mcpwire.Object{}
	if method == mcpwire.Discover {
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
	h := Handshake{Revision: result.Text("protocolVersion"), Info: result["serverInfo"], Capabilities: result.Object("capabilities"), Instructions: result.Text("instructions")}
	if method == mcpwire.Discover && hasSessionless(result.Items("supportedVersions")) {
		h.Revision, h.Info = mcpwire.Sessionless, result.Object("_meta")[mcp.MetaKeyServerInfo]
	} else if method == mcpwire.Discover || h.Revision == "" || h.Revision > mcpwire.Sessionless {
		f = fault("the MCP server speaks no revision that toolproxy does")
		f.Detail = s.detail(h.Revision)
		return f
	}
	h.keepsFiles = keepsFiles.MatchString(mcpwire.Parse(h.Info).Text("name"))
	s.handshake = h
	if s.revision.Store(h.Revision); method == mcpwire.Initialize {
		s.link.tell(mcpwire.Request(nil, mcpwire.Initialized, mcpwire.Empty()))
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
		maps.DeleteFunc(capabilities, func(name string, _ jsontext.Value) bool { return name != "elicitation" || !capabilities.Has(name) })
	} else if peer.Info.Kind() == '{' {
		info = peer.Info
	}
	return info, capabilities
}

// sessionlessMeta adds what each request must say when there is no handshake to say it.
func (s *session) sessionlessMeta(meta mcpwire.Object, a *attempt) mcpwire.Object {
	var peer *tool.Peer
	if a != nil {
		if peer = a.input.Peer; peer == nil {
			peer = &tool.Peer{} // a caller over REST can answer nothing
		}
		if peer.LogLevel != "" {
			meta.Set(mcpwire.MetaKeyLogLevel, peer.LogLevel)
		}
	}
	info, capabilities := s.identity(peer)
	// A task makes a caller wait for the next poll, so it is offered only to a tool that needs one.
	extensions := capabilities.Object("extensions").Without(mcpwire.TasksExtension)
	if a == nil || a.acceptsTask {
		extensions[mcpwire.TasksExtension] = mcpwire.Empty()
	}
	capabilities.Put("extensions", extensions)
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
