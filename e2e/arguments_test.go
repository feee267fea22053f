package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/tool"
)

// startLenientServer serves a tool that takes more than its schema says, and
// echoes its arguments unless they hold "bad".
func startLenientServer(t *testing.T) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "lenient", Version: "1"}, nil)
	const schema = `{"type":"object","additionalProperties":false,"properties":{"page":{"type":"string"},"size":{"type":"integer"},"tenant_id":{}}}`
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: json.RawMessage(schema)}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if text := string(request.Params.Arguments); !strings.Contains(text, "bad") {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "got " + text}}}, nil
		}
		return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: "Invalid input"}}}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(func() {
		web.CloseClientConnections()
		web.Close()
	})
	return web.URL
}

func TestAnMCPServerJudgesItsOwnArguments(t *testing.T) {
	p := startProxy(t, fmt.Sprintf(`
upstreams:
  a: {mcp: {url: %[1]q}, tools: {echo: {fixed_arguments: {tenant_id: acme}}}}
  b: {mcp: {url: %[1]q}, prefix: strict_, validate: strict}
`, startLenientServer(t)))
	for _, c := range []struct {
		tool, arguments string
		attempts        int
		want            string
	}{
		{"echo", `{"page":{"id":1},"size":"2","tenant_id":"mine"}`, 1, `got {\"page\":{\"id\":1},\"size\":2,\"tenant_id\":\"acme\"}`},
		{"echo", `{"Size":1,"page":null}`, 1, `got {\"Size\":1,\"page\":null,`},
		{"echo", `{"tenant_id":"mine"}`, 1, "the values given were not used: tenant_id"},
		{"echo", `{"size":"bad"}`, 1, "size: must be an integer, not a string; the tool reported an error"},
		{"echo", `{"TenantID":"mine"}`, 0, "TenantID: is not a known field"},
		{"strict_echo", `{"page":{"id":1}}`, 0, "page: must be a string, not an object"},
	} {
		if o := p.invoke(`{"tool":"` + c.tool + `","arguments":` + c.arguments + `}`); o.Attempts != c.attempts || !strings.Contains(o.Text, c.want) {
			t.Errorf("%s %s: got %s, want %s", c.tool, c.arguments, o, c.want)
		}
	}
}

func TestSlipsOnAnImportedTool(t *testing.T) {
	api := startAPI(t, func(_ int, w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"state":"open"}`) })
	document := writeFile(t, filepath.Join(t.TempDir(), "api.yaml"), `
openapi: 3.0.3
paths:
  /issues:
    patch:
      operationId: edit
      parameters: [{name: limit, in: query, schema: {type: integer}}, {name: sort, in: query, schema: {enum: [new, old]}}]
      requestBody: {content: {application/json: {schema: {properties: {state: {type: string}, labels: {type: array, items: {type: string}}}}}}}
`)
	p := startProxy(t, fmt.Sprintf("upstreams: {api: {url: %q, openapi: %q}}", api.URL, document))
	o := p.invoke(`{"tool":"edit","arguments":{"limit":20.0,"sort":"","labels":"bug","status":"closed"}}`)
	if o.Status != tool.OK || len(o.Fixes) != 3 || !strings.Contains(o.Notice, "status (did you mean state?)") {
		t.Fatalf("got %s", o)
	}
	if sent := api.Requests()[0]; sent.URI != "/issues?limit=20" || sent.Body != `{"labels":["bug"],"status":"closed"}` {
		t.Errorf("sent %s %s", sent.URI, sent.Body)
	}
}

func TestOneSchemaServesTheCheckAndTheLists(t *testing.T) {
	api := startAPI(t, func(_ int, w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{}`) })
	p := startProxy(t, fmt.Sprintf(`
upstreams:
  api:
    url: %q
    tools:
      pay:
        method: POST
        effect: write
        path: /pay
        fixed_arguments: {kind: card}
        input_schema:
          oneOf:
            - {required: [kind], properties: {kind: {const: card}, number: {type: string, required: true}}}
            - {required: [kind, iban], properties: {kind: {const: bank}}}
`, api.URL))
	if o := p.invoke(`{"tool":"pay","arguments":{"number":"1"}}`); o.Status != tool.OK || api.Requests()[0].Body != `{"number":"1","kind":"card"}` {
		t.Errorf("got %s", o)
	}
	if o := p.invoke(`{"tool":"pay","arguments":{"iban":"1"}}`); !strings.Contains(o.Message, "number: is required") {
		t.Errorf("got %s", o)
	}
	for _, format := range []string{"openai", "openai-responses", "anthropic", "gemini"} {
		if list := p.do("GET", "/v1/tools?format="+format, "").Text; !strings.Contains(list, `"required":["number"]`) || strings.Contains(list, "kind") {
			t.Errorf("%s: %s", format, list)
		}
	}
	again := p.do("POST", "/v1/tool-calls?format=gemini", `{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`).Text
	if !strings.Contains(again, `"parts":[{"text":`) || !strings.Contains(again, "try it again") {
		t.Errorf("a call that Gemini withheld got %s", again)
	}
}

func TestAChangedCallIsToldOnEveryRoute(t *testing.T) {
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gone" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, `{"state":"open"}`)
	})
	p := startProxy(t, fmt.Sprintf(`
defaults: {repair: off}
upstreams:
  api:
    url: %q
    tools:
      edit_task: {method: PATCH, effect: write, path: "/{task_id}", input_schema: {properties: {due: {type: string}}}}
`, api.URL))
	for _, id := range []string{"there", "gone"} {
		arguments := `{"taskId":"` + id + `","due":null}`
		for path, body := range map[string]string{
			"/v1/invoke":                             `{"tool":"Edit-Task","arguments":` + arguments + `}`,
			"/mcp":                                   `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"editTask","arguments":` + arguments + `}}`,
			"/v1/tool-calls?format=openai":           fmt.Sprintf(`[{"id":"a","type":"function","function":{"name":"edit-task","arguments":%q}}]`, arguments),
			"/v1/tool-calls?format=openai-responses": fmt.Sprintf(`[{"call_id":"a","type":"function_call","name":"edit-task","arguments":%q}]`, arguments),
			"/v1/tool-calls?format=anthropic":        `[{"id":"a","type":"tool_use","name":"edit-task","input":` + arguments + `}]`,
			"/v1/tool-calls?format=gemini":           `[{"functionCall":{"name":"edit-task","args":` + arguments + `}}]`,
		} {
			var reply struct {
				Notice           string
				Messages, Result json.RawMessage
			}
			text := p.do("POST", path, body, "Accept", "application/json, text/event-stream").Text
			json.Unmarshal([]byte(strings.TrimPrefix(text, "event: message\ndata: ")), &reply)
			var result struct{ Content json.RawMessage }
			json.Unmarshal(reply.Result, &result)
			forModel := reply.Notice + string(reply.Messages) + string(result.Content)
			for _, want := range []string{"the call went to edit_task", "due: dropped a null", "taskId: read the name as task_id"} {
				if strings.Count(forModel, want) != 1 {
					t.Errorf("%s: want %q once in %s", path, want, text)
				}
			}
		}
	}
	if got := p.metric(`toolproxy_rescued_calls_total{by="mend",tool="edit_task"}`); got != 6 {
		t.Errorf("%v calls were rescued", got)
	}
}

func TestANameThatFitsTwoToolsRunsNeither(t *testing.T) {
	api := startAPI(t, func(_ int, w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{}`) })
	p := startProxy(t, fmt.Sprintf(`
clients: {all: {key: key-for-all-tools}, one: {key: key-for-one-tool, tools: [get_user]}}
upstreams: {api: {url: %q, tools: {get_user: {path: /a}, getUser: {path: /b}, drop_user: {path: /c}}}}
`, api.URL))
	for _, c := range [][3]string{{"key-for-all-tools", "get-user", "error"}, {"key-for-one-tool", "drop-user", "error"}, {"key-for-one-tool", "get-user", "ok"}} {
		if o := p.as(c[0]).invoke(`{"tool":"` + c[1] + `"}`); string(o.Status) != c[2] {
			t.Errorf("%q: got %s", c, o)
		}
	}
	if sent := api.Requests(); len(sent) != 1 || sent[0].URI != "/a" {
		t.Errorf("sent %+v", sent)
	}
}

func TestAToolOfAServerThatWillNotStartIsDown(t *testing.T) {
	p := startProxy(t, "upstreams: {notes: {mcp: {command: no-such-program-anywhere}, prefix: notes_}}")
	o := p.invoke(`{"tool":"notes_search"}`)
	if o.Type != tool.Transient || !strings.Contains(o.Message, "is down") || !strings.Contains(o.Message, "no-such-program-anywhere") {
		t.Errorf("got %s", o)
	}
	if o := p.invoke(`{"tool":"search"}`); !strings.Contains(o.Message, "no such tool") {
		t.Errorf("got %s", o)
	}
}

func TestADocumentsVersionHeaderIsSent(t *testing.T) {
	api := startAPI(t, func(_ int, w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "%q", r.Header.Get("Api-Version")) })
	document := writeFile(t, filepath.Join(t.TempDir(), "api.yaml"), `
openapi: 3.0.3
paths: {/a: {get: {operationId: get, parameters: [{name: Api-Version, in: header, required: true, schema: {type: string, default: v2}}]}}}
`)
	p := startProxy(t, fmt.Sprintf("upstreams: {api: {url: %q, openapi: %q}}", api.URL, document))
	for arguments, want := range map[string]string{`{}`: `v2`, `{"Api-Version":"v3"}`: `v3`} {
		if o := p.invoke(`{"tool":"get","arguments":` + arguments + `}`); !strings.Contains(string(o.Result), want) || o.Status != tool.OK {
			t.Errorf("%s: got %s", arguments, o)
		}
	}
}
