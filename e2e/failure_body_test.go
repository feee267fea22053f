package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/tool"
)

// modelReads returns what a model is given for one call, in each vendor's format.
func modelReads(p *proxy, name, arguments string) map[string]string {
	replies := map[string]string{
		"openai":           fmt.Sprintf(`[{"id":"a","function":{"name":%q,"arguments":%s}}]`, name, arguments),
		"openai-responses": fmt.Sprintf(`[{"type":"function_call","call_id":"a","name":%q,"arguments":%s}]`, name, arguments),
		"anthropic":        fmt.Sprintf(`[{"type":"tool_use","id":"a","name":%q,"input":%s}]`, name, arguments),
		"gemini":           fmt.Sprintf(`[{"functionCall":{"name":%q,"args":%s}}]`, name, arguments),
	}
	for format, reply := range replies {
		var answer struct{ Messages json.RawMessage }
		json.Unmarshal([]byte(p.do("POST", "/v1/tool-calls?format="+format, reply).Text), &answer)
		replies[format] = string(answer.Messages)
	}
	return replies
}

func wantModelToRead(t *testing.T, p *proxy, name, arguments string, texts ...string) {
	t.Helper()
	for format, read := range modelReads(p, name, arguments) {
		for _, text := range texts {
			if !strings.Contains(read, text) {
				t.Errorf("%s as %s lacks %q: %.600s", name, format, text, read)
			}
		}
	}
}

func TestTheModelReadsAllThatAnAPISaid(t *testing.T) {
	t.Parallel()
	const secret = "sk-0123456789abcdef"
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/conflict":
			w.WriteHeader(http.StatusConflict)
			fmt.Fprintf(w, `{"message": "Already there", "existing": {"id": 4711}, "key": %q}`, secret)
		case "/long":
			w.WriteHeader(http.StatusUnprocessableEntity)
			io.WriteString(w, "FIRST\n"+strings.Repeat("a line of the log\n", 100_000)+"THE CAUSE")
		case "/graphql":
			io.WriteString(w, `{"data": {"ticket": {"owner": null}}, "errors": [{"message": "The owner could not be read"}]}`)
		case "/order":
			w.WriteHeader(http.StatusBadRequest)
			io.WriteString(w, `{"error": "Order saved, but the mailer said: rate limit exceeded"}`)
		}
	})
	p := startProxy(t, fmt.Sprintf(`
upstreams:
  api:
    url: %s
    headers: {X-Api-Key: "${API_KEY}"}
    max_result_bytes: 5000
    tools:
      conflict: {path: /conflict}
      long: {path: /long}
      ticket: {path: /graphql, select: .data.ticket}
      order: {method: POST, path: /order, effect: write}
`, api.URL), "API_KEY="+secret)

	if o := p.invoke(`{"tool": "order"}`); o.Status != tool.Error || len(api.Requests()) != 1 {
		t.Errorf("wording had a write sent %d times: %s", len(api.Requests()), o)
	}
	if o := p.invoke(`{"tool": "conflict"}`); string(o.UpstreamBody) != `{"message":"Already there","existing":{"id":4711},"key":"[redacted]"}` {
		t.Errorf("got %s", o)
	}
	if o := p.invoke(`{"tool": "long"}`); len(o.UpstreamBody) > 5000 || len(o.UpstreamBody) < 4000 {
		t.Errorf("the body has %d bytes", len(o.UpstreamBody))
	}
	wantModelToRead(t, p, "conflict", `{}`, "4711")
	wantModelToRead(t, p, "long", `{}`, "FIRST", tool.CutMark, "THE CAUSE")
	wantModelToRead(t, p, "ticket", `{}`, "The owner could not be read")
}

func TestAnMCPServersVerdictStands(t *testing.T) {
	t.Parallel()
	const file = `{"error":"Too Many Requests","retry_after":60}`
	var thrown atomic.Int32
	server := mcp.NewServer(&mcp.Implementation{Name: "verdicts"}, nil)
	add := func(name string, answer func() (*mcp.CallToolResult, error)) {
		read := &mcp.Tool{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		server.AddTool(read, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return answer() })
	}
	add("cat", func() (*mcp.CallToolResult, error) { return textResult(file), nil })
	add("throw", func() (*mcp.CallToolResult, error) {
		thrown.Add(1)
		return nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: "422 Validation Failed", Data: json.RawMessage(`{"field":"the_title"}`)}
	})
	add("fail", func() (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{IsError: true, StructuredContent: map[string]string{"next": "ask_alice"}, Content: []mcp.Content{
			&mcp.TextContent{Text: "\x1b[2m--- FAIL: TestInvalidAPIKey\x1b[22m"},
			&mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: "file:///log", Text: "see_line_7"}},
		}}, nil
	})
	p := startMCPProxy(t, "upstreams: {s: {mcp: {url: '"+serveMCP(t, server, true)+"'}}}", "cat")

	if o := p.invoke(`{"tool": "cat"}`); o.Status != tool.OK {
		t.Errorf("a file became a failure: %s", o)
	}
	if o := p.invoke(`{"tool": "throw"}`); thrown.Load() != 1 || o.Action == tool.Retry || !strings.Contains(string(o.UpstreamBody), "the_title") {
		t.Errorf("sent %d times: %s", thrown.Load(), o)
	}
	if o := p.invoke(`{"tool": "fail"}`); o.Type != tool.InvalidRequest || o.Detail != "--- FAIL: TestInvalidAPIKey" || strings.Contains(o.Message, "Fix the call") {
		t.Errorf("got %s", o)
	}
	wantModelToRead(t, p, "fail", `{}`, "TestInvalidAPIKey", "ask_alice", "see_line_7")
}
