package mcp

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

// No request is the proxy's own fault.
func FuzzRequestOverHTTP(f *testing.F) {
	const newest = `"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}`
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{"roots":{}},"clientInfo":{}}}`, "", false)
	f.Add(`[{"jsonrpc":"2.0","id":"a","method":"tools/list","params":{"cursor":"t"}},{"jsonrpc":"2.0","id":2,"result":{}}]`, "mcp-a.fu", false)
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","task":{},"_meta":{"traceparent":"00-1"}}}`, "a", false)
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"t","requestState":"a","_meta":{`+newest+`}}}`, "", true)
	f.Add(`{"jsonrpc":"2.0","id":1,"method":"completion/complete","params":{"ref":{"type":"ref/prompt","name":"p"},"argument":{}}}`, "", false)
	door := newFixture(manyTools(2))
	f.Cleanup(door.Close)
	door.Server.backend = instantBackend{door.backend}
	f.Fuzz(func(t *testing.T, body, session string, sessionless bool) {
		if strings.Contains(body, "tasks") {
			t.Skip("this backend has no pending calls")
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second) // a stream lasts as long as its client
		defer cancel()
		request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/mcp", strings.NewReader(body))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}, mcpwire.SessionHeader: {session}}
		if sessionless {
			message := mcpwire.Parse([]byte(body))
			request.Header.Set("Mcp-Protocol-Version", mcpwire.Sessionless)
			request.Header.Set("Mcp-Method", message.Text("method"))
			request.Header.Set("Mcp-Name", message.Object("params").Text("name"))
		}
		reply := httptest.NewRecorder()
		door.ServeHTTP(reply, request, tool.Anonymous, "")
		if reply.Code >= 500 || strings.Contains(reply.Body.String(), "see the proxy's log") {
			t.Fatalf("HTTP %d: %s", reply.Code, reply.Body)
		}
	})
}

// A result that is still to come fits any output schema that is listed.
func FuzzOutputSchema(f *testing.F) {
	f.Add([]byte(`{"type":"object","properties":{"a":{"$ref":"#/$defs/a"}},"$defs":{"a":{}},"required":["a"],"additionalProperties":false}`))
	f.Fuzz(func(t *testing.T, output []byte) {
		if listed := withRoomForNotice(output); listed != nil && !conforms(jsontext.Value(`{"`+noticeMember+`":"Wait."}`), listed) {
			t.Fatalf("a notice alone does not fit %s", listed)
		}
	})
}
