package mcp

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

// startWait is for clients that ask once only, and would miss an upstream that is still starting.
const startWait = 3 * time.Second

func (s *Server) awaitUpstreams(ctx context.Context, r *request) {
	starting, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	s.backend.AwaitUpstreams(starting)
	s.backend.OpenMCP(ctx, r.client, r.upstreamSession())
}

// wrapped returns the server in whose place the proxy stands, under wrap.
func (s *Server) wrapped() (mcpclient.Server, bool) {
	if servers := s.backend.MCPServers(tool.Anonymous, ""); len(servers) == 1 && servers[0].SingleClient {
		return servers[0], true
	}
	return mcpclient.Server{}, false
}

// awaitsWrapped reports whether the wrapped server has yet to say what it offers,
// as while its user signs in. A client asks once, so meanwhile every list is offered, empty.
func (s *Server) awaitsWrapped() bool {
	server, ok := s.wrapped()
	return ok && server.Handshake().Info == nil && len(server.Handshake().Capabilities) == 0
}

func (s *Server) serverInfo() jsontext.Value {
	if server, ok := s.wrapped(); ok && server.Handshake().Info.Kind() == '{' {
		return server.Handshake().Info
	}
	return mcpwire.Object{}.Set("name", "toolproxy").Set("version", s.version).JSON()
}

// agreedRevision is the one that an initialize request asks for, or else the newest that it could have.
func (r *request) agreedRevision() string {
	if asked := r.params.Text("protocolVersion"); hasHandshake(asked) {
		return asked
	}
	return mcpwire.LastWithSessions
}

func (s *Server) initialize(ctx context.Context, r *request) (mcpwire.Object, error) {
	return s.introduce(ctx, r).Set("protocolVersion", r.agreedRevision()).Set("serverInfo", s.serverInfo()), nil
}

func (s *Server) discover(ctx context.Context, r *request) (mcpwire.Object, error) {
	return s.introduce(ctx, r).Set("supportedVersions", revisions), nil
}

func (*Server) ping(context.Context, *request) (mcpwire.Object, error) { return mcpwire.Object{}, nil }

// introduce returns what the upstreams offer this client.
func (s *Server) introduce(ctx context.Context, r *request) mcpwire.Object {
	s.awaitUpstreams(ctx, r)
	result := mcpwire.Object{}.Set("capabilities", s.capabilities(r))
	if instructions := s.instructions(r); instructions != "" {
		result.Set("instructions", instructions)
	}
	return result
}

func (s *Server) capabilities(r *request) mcpwire.Object {
	offered := mcpwire.Object{}
	if server, ok := s.wrapped(); ok {
		maps.Copy(offered, server.Handshake().Capabilities)
	}
	changing := func() mcpwire.Object { return mcpwire.Object{}.Set("listChanged", true) }
	offered.Set("tools", changing())
	offered["logging"] = mcpwire.Empty() // nothing else reaches the user's eyes alone
	if len(s.offering(r, "prompts")) > 0 || s.awaitsWrapped() {
		offered.Set("prompts", changing())
	}
	if servers := s.offering(r, "resources"); slices.ContainsFunc(servers, takesSubscriptions) {
		offered.Set("resources", changing().Set("subscribe", true))
	} else if len(servers) > 0 || s.awaitsWrapped() {
		offered.Set("resources", changing())
	}
	if len(s.offering(r, "completions")) > 0 {
		offered["completions"] = mcpwire.Empty()
	}
	if delete(offered, "tasks"); r.sessionless() {
		return offered.Set("extensions", offered.Object("extensions").Set(mcpwire.TasksExtension, mcpwire.Empty()))
	}
	offered["tasks"] = jsontext.Value(`{"cancel":{},"requests":{"tools":{"call":{}}}}`)
	return offered
}

// instructions are those of each server whose tools the client may use, under a heading if there are several.
func (s *Server) instructions(r *request) string {
	var texts, sections []string
	for _, server := range s.serversFor(r) {
		text := server.Handshake().Instructions
		isItsTool := func(t tool.Tool) bool { return t.Upstream == server.Name }
		if text == "" || !mayRead(r.client) && !slices.ContainsFunc(s.toolsFor(r), isItsTool) {
			continue
		}
		heading := "# " + server.Name
		if server.Prefix != "" {
			heading += " (its tools' names start with " + server.Prefix + ")"
		}
		if sections = append(sections, heading+"\n\n"+text); server.Prefix == "" {
			texts = append(texts, text)
		}
	}
	if len(sections) == 1 && len(texts) == 1 {
		return texts[0]
	}
	return strings.Join(sections, "\n\n")
}
