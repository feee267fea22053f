package mcp

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// caller is what a transport knows of a request. The SDK gives a handler nothing
// of ours but the context, so that is how it travels.
type caller struct {
	client *tool.Client
	// connection is unique to a stdio client or an Mcp-Session-Id, and otherwise empty.
	connection string
	// connectionID is the connection as its client knows it. It stands in for a session that nobody has named.
	connectionID string
	session      string
	step         string
	header       http.Header
	waiting      context.Context // ends when the caller hangs up or cancels

	paramsOf func(jsonrpc.ID) jsontext.Value
	// declared returns what the client said of itself, on the revisions that say so once.
	declared func() tool.Peer
	out      *outbox
}

type callerKey struct{}

// request is one request, as its client wrote it.
type request struct {
	*caller
	id           jsonrpc.ID
	method       string
	params, meta mcpwire.Object
	peer         tool.Peer // without its functions
}

func newRequest(from *caller, method string, checked sdk.Request) *request {
	r := &request{caller: from, id: checked.GetID(), method: method, params: mcpwire.Parse(from.paramsOf(checked.GetID()))}
	r.meta = r.params.Object("_meta")
	if r.peer = peerInMeta(r.meta); r.peer.Revision < mcpwire.Sessionless {
		r.peer = from.declared()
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

// peerInMeta reads what a client of the sessionless revision says in each request.
func peerInMeta(meta mcpwire.Object) tool.Peer {
	return tool.Peer{
		Revision: meta.Text(sdk.MetaKeyProtocolVersion), LogLevel: meta.Text(mcpwire.MetaKeyLogLevel),
		Info: meta[sdk.MetaKeyClientInfo], Capabilities: meta[sdk.MetaKeyClientCapabilities],
	}
}

func (r *request) sessionless() bool { return r.peer.Revision >= mcpwire.Sessionless }

// rawResult is a result that is JSON already.
type rawResult struct {
	sdk.ResultBase
	encoded jsontext.Value
}

func (r *rawResult) MarshalJSON() ([]byte, error) { return r.encoded, nil }

// fitRevision gives a result the members of the client's revision, whichever the upstream speaks.
func (s *Server) fitRevision(r *request, result mcpwire.Object) mcpwire.Object {
	if !r.sessionless() {
		delete(result, "resultType")
		delete(result, "ttlMs")
		delete(result, "cacheScope")
		return result
	}
	kind := cmp.Or(result.Text("resultType"), "complete")
	if kind == "complete" && (strings.HasSuffix(r.method, "/list") || r.method == "resources/read" || r.method == "server/discover") {
		if result.Set("cacheScope", "private"); !result.Has("ttlMs") { // what a client sees depends on its key
			result.Set("ttlMs", 0)
		}
	}
	return result.Set("resultType", kind).Set("_meta", result.Object("_meta").Set(sdk.MetaKeyServerInfo, s.serverInfo()))
}

// encode returns a notification or, if id is not empty, a request.
func encode(id string, m tool.Message) []byte {
	return mcpwire.Encode(struct {
		Version string `json:"jsonrpc"`
		ID      string `json:"id,omitzero"`
		tool.Message
	}{"2.0", id, m})
}

// registry holds what waits for a client's next message, by the id that the client was given.
type registry[T any] struct {
	mu      sync.Mutex
	entries map[string]T
}

// add reports whether there was room.
func (r *registry[T]) add(id string, entry T, limit int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.entries) >= limit {
		return false
	}
	if r.entries == nil {
		r.entries = map[string]T{}
	}
	r.entries[id] = entry
	return true
}

func (r *registry[T]) get(id string) T {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.entries[id]
}

// remove reports whether the entry was still there.
func (r *registry[T]) remove(id string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, found := r.entries[id]
	delete(r.entries, id)
	return found
}
