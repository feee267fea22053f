package mcp

import (
	"cmp"
	"slices"
	"strings"

	"github.com/yosida95/uritemplate/v3"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

// mayRead reports whether a client gets resources and prompts. They can hold
// anything that any tool could fetch, so a key that is limited to some tools gets none.
func mayRead(client *tool.Client) bool {
	return client.Tools == nil || slices.Contains(client.Tools, "*")
}

// upstreamSession is the session that a request's calls carry, which under
// isolate: session decides their connection.
func (r *request) upstreamSession() string {
	return cmp.Or(r.meta.Text("toolproxy/session"), r.session, r.connectionID)
}

func (s *Server) serversFor(r *request) []mcpclient.Server {
	return s.backend.MCPServers(r.client, r.upstreamSession())
}

func (s *Server) toolsFor(r *request) []tool.Tool {
	return s.backend.Tools(r.client, r.upstreamSession())
}

// offering returns the servers that have a capability, as far as this client may know.
func (s *Server) offering(r *request, capability string) []mcpclient.Server {
	return slices.DeleteFunc(s.serversFor(r), func(server mcpclient.Server) bool {
		return !mayRead(r.client) || !server.Handshake().Capabilities.Has(capability)
	})
}

// ownersOfURI returns the first server that lists a resource, or a template for
// it. A tool's result may link to one that none lists, and then any may have it:
// those that use its scheme, if some do.
func (s *Server) ownersOfURI(r *request, uri string) []mcpclient.Server {
	servers := s.offering(r, "resources")
	if len(servers) < 2 {
		return servers
	}
	having := func(list mcpwire.List, matches func(key string) bool) func(mcpclient.Server) bool {
		return func(server mcpclient.Server) bool { return slices.ContainsFunc(server.Keys(list), matches) }
	}
	fitsTemplate := func(text string) bool {
		template, err := uritemplate.New(text)
		return text == uri || err == nil && template.Regexp().MatchString(uri)
	}
	for _, owns := range []func(mcpclient.Server) bool{
		having(mcpwire.Resources, func(key string) bool { return key == uri }), having(mcpwire.Templates, fitsTemplate),
	} {
		if i := slices.IndexFunc(servers, owns); i >= 0 {
			return servers[i : i+1]
		}
	}
	scheme, _, _ := strings.Cut(uri, ":")
	hasScheme := func(key string) bool { return strings.HasPrefix(key, scheme+":") }
	likely := slices.DeleteFunc(slices.Clone(servers), func(server mcpclient.Server) bool {
		return !having(mcpwire.Resources, hasScheme)(server) && !having(mcpwire.Templates, hasScheme)(server)
	})
	if len(likely) > 0 {
		return likely
	}
	return servers
}

// promptName is what clients call a prompt of the i-th server. It has that
// server's prefix, or the server's name too if an earlier one has taken that.
func promptName(servers []mcpclient.Server, i int, own string) string {
	name := servers[i].Prefix + own
	for _, earlier := range servers[:i] {
		if rest, ok := strings.CutPrefix(name, earlier.Prefix); ok && slices.Contains(earlier.Keys(mcpwire.Prompts), rest) {
			return servers[i].Name + "_" + name
		}
	}
	return name
}

// ownerOfPrompt returns a prompt's server, and that server's own name for it.
func (s *Server) ownerOfPrompt(r *request, name string) (mcpclient.Server, string, error) {
	servers := s.offering(r, "prompts")
	if len(servers) == 0 {
		return mcpclient.Server{}, "", notOffered(r.method)
	}
	if own, ok := strings.CutPrefix(name, servers[0].Prefix); ok && len(servers) == 1 {
		return servers[0], own, nil
	}
	for i, server := range servers {
		for _, own := range server.Keys(mcpwire.Prompts) {
			if strings.HasSuffix(name, own) && promptName(servers, i, own) == name {
				return server, own, nil
			}
		}
	}
	return mcpclient.Server{}, "", badParams("there is no prompt %.200q", name)
}
