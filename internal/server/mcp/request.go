package mcp

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// revisions are those that the proxy serves, newest first.
var revisions = []string{mcpwire.Sessionless, mcpwire.LastWithSessions, firstWithoutBatches, firstStreamable, "2024-11-05"}

// caller is what a transport knows of whoever sent a message.
type caller struct {
	client *tool.Client
	// connection is unique to a stdio client or an Mcp-Session-Id, and otherwise empty.
	connection string
	// connectionID is the connection as its client knows it. It stands in for a session that nobody has named.
	connectionID string
	session      string
	step         string
	header       http.Header
	out          *outbox
}

// request is one request, as its client wrote it.
type request struct {
	*caller
	id           jsontext.Value
	method       string
	params, meta mcpwire.Object
	peer         tool.Peer // without its functions
	// cancelled ends when the client cancels the request, which it may do after it has hung up.
	cancelled context.Context
}

// newRequest takes what the client declared in its handshake, on the revisions that have one.
func (s *Server) newRequest(from *caller, m *message, declared tool.Peer) *request {
	r := &request{caller: from, id: m.ID, method: m.Method, params: m.Params, meta: m.Params.Object("_meta"), peer: declared, cancelled: context.Background()}
	r.peer.LogLevel = cmp.Or(s.sessions.Get(from.connection).logLevel, defaultLogLevel)
	if revision := r.meta.Text(sdk.MetaKeyProtocolVersion); revision != "" && !hasHandshake(revision) {
		r.peer = tool.Peer{
			Revision: revision, LogLevel: r.meta.Text(mcpwire.MetaKeyLogLevel),
			Info: r.meta[sdk.MetaKeyClientInfo], Capabilities: r.meta[sdk.MetaKeyClientCapabilities],
		}
	}
	r.peer.Connection = from.connection
	r.peer.Meta = maps.Clone(r.meta)
	maps.DeleteFunc(r.peer.Meta, func(key string, _ jsontext.Value) bool {
		return strings.HasPrefix(key, "toolproxy/") || hopByHopMeta[key]
	})
	return r
}

// hopByHopMeta are the keys of _meta that describe one hop, and do not go on to the next.
var hopByHopMeta = map[string]bool{
	"progressToken": true, "traceparent": true, "tracestate": true, mcpwire.RelatedTask: true,
	sdk.MetaKeyProtocolVersion: true, sdk.MetaKeyClientInfo: true, sdk.MetaKeyClientCapabilities: true, mcpwire.MetaKeyLogLevel: true,
}

func hasHandshake(revision string) bool {
	return revision < mcpwire.Sessionless && slices.Contains(revisions, revision)
}

func (r *request) key() requestKey { return requestKey{r.connection, string(r.id)} }

func (r *request) sessionless() bool { return r.peer.Revision >= mcpwire.Sessionless }

// check returns what is wrong with a request, whatever its method does.
func (r *request) check() error {
	m := methods[r.method]
	switch {
	case r.peer.Revision != "" && !slices.Contains(revisions, r.peer.Revision):
		data := mcpwire.Object{}.Set("supported", revisions).Set("requested", r.peer.Revision)
		return &jsonrpc.Error{Code: sdk.CodeUnsupportedProtocolVersion, Message: "unsupported protocol version", Data: []byte(data.JSON())}
	case r.params.Has("_meta") && r.params["_meta"].Kind() != '{':
		return badParams("_meta must be an object")
	case r.sessionless() && r.peer.Capabilities.Kind() != '{':
		return badParams("_meta[%q] must be an object", sdk.MetaKeyClientCapabilities)
	case r.sessionless() && r.peer.Info != nil && r.peer.Info.Kind() != '{':
		return badParams("_meta[%q] must be an object", sdk.MetaKeyClientInfo)
	case m.handle == nil, m.in == withSessions && r.sessionless(), m.in == sessionless && !r.sessionless():
		return notOffered(r.method)
	case m.subject != "" && r.params[m.subject].Kind() != '"':
		return badParams("%s needs %q, a string", r.method, m.subject)
	}
	return nil
}

// fitRevision gives a result the members of the client's revision, whichever the upstream speaks.
func (s *Server) fitRevision(r *request, result mcpwire.Object) mcpwire.Object {
	if !r.sessionless() {
		return result.Without("resultType", "ttlMs", "cacheScope")
	}
	kind := cmp.Or(result.Text("resultType"), "complete")
	if kind == "complete" && (strings.HasSuffix(r.method, "/list") || r.method == "resources/read" || r.method == mcpwire.Discover) {
		if result.Set("cacheScope", "private"); !result.Has("ttlMs") { // what a client sees depends on its key
			result.Set("ttlMs", 0)
		}
	}
	return result.Set("resultType", kind).Set("_meta", result.Object("_meta").Set(sdk.MetaKeyServerInfo, s.serverInfo()))
}
